"""A smoothed model whose kind of context is chosen by minimum description length."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grammarevo.models.contexts import (
    Contexts,
    TooManyRulesError,
    no_context,
    parent_rules,
    split,
    unit_slots,
)
from grammarevo.programs.arrays import Flags, Floats, Integers, group_sums
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

MOST_RULES = 30_000  # in one kind of context, since every estimate passes over all of them
DEPTHS = 16  # the last stands for all that are deeper
BACK_OFF = 2.0  # how many observations a coarser distribution counts for
FLOOR = 0.05  # the share of every distribution that stays the grammar's own


class Estimate(NamedTuple):
    """A model, the contexts that it is over, and how often each state was used."""

    contexts: Contexts
    model: Model
    uses: Integers


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Programs to learn from, the kind of context to use, and the cost of the best of them."""

    programs: Population
    kind: int = 0
    cost: float = math.inf

    def estimate(self, base: Model) -> Estimate:
        """The model, which is worked out once."""
        if "model" not in vars(self):
            vars(self)["model"] = estimate(base, self.kind, self.programs)
        return vars(self)["model"]


@lru_cache(maxsize=4)
def kinds_of_context(base: Model) -> list[Contexts]:
    """None; the parent rule; and mixtures of depth with the slots of one or two ancestors.

    A slot is a parent rule and a child position, so two of them are a fragment three levels deep.
    Kinds that would be too large for this grammar are left out.
    """
    kinds = [no_context(base)]
    with suppress(TooManyRulesError):
        kinds.append(parent_rules(base, True, MOST_RULES))
    for depths, ancestors in ((DEPTHS, 0), (1, 1), (DEPTHS, 1), (1, 2)):
        with suppress(TooManyRulesError):
            kinds.append(_by_path(base, depths, ancestors))
    return kinds


def _by_path(base: Model, depths: int, ancestors: int) -> Contexts:
    layout = base.layout
    passes, radix = unit_slots(layout), len(layout.slot_symbol) + 1

    def child_context(contexts: Integers, slots: Integers) -> Integers:
        path, depth = np.divmod(contexts, depths)
        longer = (path * radix + slots + 1) % radix**ancestors
        return np.where(passes[slots], path, longer) * depths + np.minimum(depth + 1, depths - 1)

    def label(context: int) -> str:
        path, depth = divmod(context, depths)
        words = ["at the root"] if ancestors and not path else []
        while path:
            path, slot = path // radix, path % radix - 1
            production = layout.slot_production[slot]
            position = slot - layout.first_slot[production] + 1
            place = f"as child {position} of" if layout.arity[production] > 1 else "in"
            words.append(f"{place} {layout.text_of(production)}")
        if depths > 1:
            words.append(f"at depth {depth}" + " or more" * (depth == depths - 1))
        return ", ".join(words)

    return split(base, child_context, label, MOST_RULES)


def best_kind(base: Model, programs: Population) -> int:
    """The kind of context that describes these programs most briefly."""
    overall = _overall(base, programs)
    savings = [
        _savings(contexts, contexts.count(contexts.rules_used(programs)), overall).clip(0).sum()
        for contexts in kinds_of_context(base)
    ]
    return int(np.argmax(savings))


def estimate(base: Model, kind: int, programs: Population) -> Estimate:
    """The model. A state has its own distribution only if that shortens the description."""
    contexts, overall = kinds_of_context(base)[kind], _overall(base, programs)
    rules = contexts.rules_used(programs)
    counts = contexts.count(rules)
    own: Flags = (_savings(contexts, counts, overall) > 0)[contexts.state]
    uses = contexts.totals(counts)
    coarse = overall[contexts.prior.states.production]
    fine = (counts * own + BACK_OFF * coarse) / (uses[contexts.state] * own + BACK_OFF)
    probability = (1 - FLOOR) * fine + FLOOR * contexts.prior.probability
    return Estimate(contexts, contexts.with_probabilities(probability, programs, rules), uses)


def _overall(base: Model, programs: Population) -> Floats:
    """Each production's smoothed frequency, whatever its context."""
    layout = base.layout
    counts = np.bincount(programs.productions, minlength=len(layout.symbol))
    totals = np.add.reduceat(counts, layout.first[:-1])[layout.symbol]
    return (counts + BACK_OFF * layout.probability) / (totals + BACK_OFF)


def _savings(contexts: Contexts, counts: Integers, overall: Floats) -> Floats:
    """By state: the nats saved by a distribution of its own, less the cost of stating it."""
    seen = counts.nonzero()[0]
    state, states = contexts.state[seen], len(contexts.symbol)
    uses = contexts.totals(counts)[state]
    ratio = counts[seen] / uses / overall[contexts.prior.states.production[seen]]
    parameters = np.log(uses) / 2 + np.log(contexts.prior.layout.choices[contexts.symbol[state]])
    return group_sums(state, counts[seen] * np.log(ratio) - parameters, states)
