"""Models in which a state is a symbol in some context, and has all of that symbol's productions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from grammarevo.errors import InputError
from grammarevo.models.constants import fit_normals
from grammarevo.programs.arrays import Flags, Floats, Integers, offsets_of, ranges
from grammarevo.programs.kernels import allocating
from grammarevo.programs.layout import Layout
from grammarevo.programs.model import Bounds, Model, States
from grammarevo.programs.population import Population

MOST_RULES = 20_000_000  # a model of so many takes about a gigabyte

ChildContext = Callable[[Integers, Integers], Integers]
"""From parents' contexts and the slots that their children fill, to the children's contexts."""


@dataclass(frozen=True, eq=False)
class Contexts:
    """The states that a kind of context gives a grammar, before anything is learned."""

    prior: Model  # every state has the grammar's own probabilities
    symbol: Integers  # per state
    context: Integers  # per state; the root's is 0
    state: Integers  # per rule

    def rules_used(self, population: Population) -> Integers:
        """The refined rule that derives each node."""
        layout = population.layout
        shift = self.prior.states.first[:-1] - layout.first[self.symbol]
        _, _, first_child, children = self.prior.states
        return _trace(shift, first_child, children, population.productions)

    def count(self, rules: Integers) -> Integers:
        """How often each refined rule is among these."""
        return np.bincount(rules, minlength=len(self.state))

    def totals(self, counts: Integers) -> Integers:
        """Counts of rules, added up by state."""
        return np.add.reduceat(counts, self.prior.states.first[:-1])

    def estimate(self, population: Population) -> tuple[Model, Integers]:
        """Rule frequencies in each state (Kim's eq. 1), and how often each state was used.

        A state that no program uses keeps the grammar's own probabilities.
        """
        rules = self.rules_used(population)
        counts = self.count(rules)
        uses = self.totals(counts)
        totals = uses[self.state]
        frequency = np.where(totals, counts / np.maximum(totals, 1), self.prior.probability)
        return self.with_probabilities(frequency, population, rules), uses

    def with_probabilities(self, probability: Floats, data: Population, rules: Integers) -> Model:
        """A model over these states, with its constants fitted to programs and their rules."""
        mean, sd = self.prior.mean, self.prior.sd
        if data.layout.constants:
            nodes = data.constant_nodes()
            groups, fitted = fit_normals(data, nodes, rules[nodes])
            mean, sd = mean.copy(), sd.copy()
            mean[groups], sd[groups] = fitted
        return replace(self.prior, probability=probability, mean=mean, sd=sd)


class TooManyRulesError(InputError):
    """A kind of context would give this grammar more refined rules than were allowed."""


def split(
    base: Model,
    child_context: ChildContext,
    label: Callable[[int], str],
    most_rules: int = MOST_RULES,
) -> Contexts:
    """Split the grammar's symbols into every context that can be reached. `label` names one."""
    layout, width = base.layout, len(base.layout.choices)
    numbers = {0: 0}  # from context * width + symbol, to state
    productions, children, total = [], [], 0
    frontier = np.zeros(1, np.int64)
    while len(frontier):
        done = len(numbers)
        contexts, symbols = np.divmod(frontier, width)
        if (total := total + layout.choices[symbols].sum()) > most_rules:
            raise TooManyRulesError(
                f"With these contexts the model would have more than {most_rules:,} "
                "probabilities. Use auto or umbge on this grammar."
            )
        rules = ranges(layout.first[symbols], layout.choices[symbols])
        arity = layout.arity[rules]
        slots = ranges(layout.first_slot[rules], arity)
        above = np.repeat(np.repeat(contexts, layout.choices[symbols]), arity)
        keys = child_context(above, slots) * width + layout.slot_symbol[slots]
        distinct, which = np.unique(keys, return_inverse=True)
        found = [numbers.setdefault(key, len(numbers)) for key in distinct.tolist()]
        states = np.array(found, np.int64)
        productions.append(rules)
        children.append(states[which])
        frontier = distinct[states >= done]

    context, symbol = np.divmod(np.fromiter(numbers, np.int64), width)
    production, choices = np.concatenate(productions), layout.choices[symbol]
    prior = Model(
        layout,
        base.limits,
        States(
            offsets_of(choices),
            production,
            offsets_of(layout.arity[production]),
            np.concatenate(children),
        ),
        Bounds(np.take(base.bounds.smallest, symbol, axis=1), base.bounds.largest[symbol]),
        base.probability[production],
        base.mean[production],
        base.sd[production],
        lambda state: label(int(context[state])),
    )
    return Contexts(prior, symbol, context, np.repeat(np.arange(len(symbol)), choices))


def no_context(base: Model) -> Contexts:
    """One state per symbol: UMBGE's model."""
    return split(base, lambda contexts, _: contexts, lambda _: "")


def unit_slots(layout: Layout) -> Flags:
    """Which slots are all that their production has: it neither writes text nor branches."""
    alone = np.array([len(production.symbols) == 1 for production in layout.alternatives])
    return alone[layout.slot_production]


def parent_rules(base: Model, through_units: bool, most_rules: int = MOST_RULES) -> Contexts:
    """One state per symbol and parent rule: cdPMBGE's conditional dependency tree.

    A unit rule such as `<tree> ::= <intnode>` says nothing about its child, so `through_units`
    hands the child the unit rule's own context.
    """
    layout = base.layout
    passes = unit_slots(layout) & through_units
    return split(
        base,
        lambda contexts, slots: np.where(
            passes[slots], contexts, layout.slot_production[slots] + 1
        ),
        lambda context: f"in {layout.text_of(context - 1)}" if context else "at the root",
        most_rules,
    )


@allocating
def _trace(
    shift: Integers, first_child: Integers, children: Integers, productions: Integers
) -> Integers:
    rules, stack = np.empty(len(productions), np.int64), np.empty(len(productions), np.int64)
    top = 0
    for node in range(len(productions)):
        state = 0  # with no symbol open, the next program begins
        if top:
            top -= 1
            state = stack[np.uint64(top)]
        rules[node] = rule = shift[np.uint64(state)] + productions[node]
        last, first = first_child[np.uint64(rule + 1)] - 1, first_child[np.uint64(rule)]
        for child in range(last, first - 1, -1):
            stack[np.uint64(top)] = children[np.uint64(child)]
            top += 1
    return rules
