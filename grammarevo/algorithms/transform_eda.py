"""The EDA with grammar transformations of Bosman and de Jong (2004)."""

from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Setup
from grammarevo.algorithms.pmbge import HalfReplacement
from grammarevo.errors import InputError, one_of, real_number, suggest
from grammarevo.models.depths import depth_model, depth_tables
from grammarevo.models.description_length import FittedRules
from grammarevo.models.expansions import Expansions
from grammarevo.models.learned import ProbabilityTable
from grammarevo.models.transforms import learn
from grammarevo.programs.arrays import Flags
from grammarevo.programs.layout import Layout
from grammarevo.programs.limits import ENDLESS, Limits
from grammarevo.programs.mapper import grow, whole_programs
from grammarevo.programs.model import Model, require_room
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

DEEPEST_DERIVED = 32  # each level adds a column to every table
HEADROOM = 2  # levels beyond the least that uses every production, so that rules can nest


class TransformEda(HalfReplacement):
    """Learn expansion trees and their probabilities by depth anew each generation; sample them."""

    defaults: ClassVar[dict[str, Any]] = {"greedy": "full", "recombination": 1.0}
    saved = (*HalfReplacement.saved, "learning_seed")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.greedy = one_of("greedy", self.options["greedy"], ("full", "one-rule"))
        self.recombination = real_number("recombination", self.options["recombination"], 0, 1)
        max_size, max_depth = self.base.limits
        if max_depth == ENDLESS:
            max_depth = int(setup.initial.shape.depth.max(initial=derived_depth(self.base)))
        max_depth, layout = min(max_depth, max_size - 1), self.base.layout
        require_room(max_depth, len(layout.symbol) + len(layout.slot_symbol))
        self.base = self.base.within(Limits(max_size, max_depth))
        self.rules = Expansions(layout, _leaves(layout, setup.inputs))
        self.learning_seed = 0

    def ask(self) -> Population:
        if not len(self.programs):
            return self.first_programs(self.size, "probabilities")
        count = self.vacancies()
        sampled = self.rng.binomial(count, self.recombination)
        model = depth_model(self.fit(), self.base.limits.max_size)
        copies = self.rng.integers(0, len(self.programs), count - sampled)
        offspring = grow(model, whole_programs(model, sampled), self.rng)
        return Population.join([offspring, self.programs.take(copies)])

    def tell(self, programs: Population, scores: Scores) -> None:
        super().tell(programs, scores)
        self.learning_seed = int(self.rng.integers(1 << 62))

    def fit(self) -> FittedRules:
        """The transformed grammar for the survivors."""
        rng = np.random.default_rng(self.learning_seed) if self.greedy == "one-rule" else None
        return learn(self.rules, self.programs, self.base.limits.max_depth, rng)

    def learned(self) -> tuple[Model, list[ProbabilityTable]]:
        fit = self.fit()
        return depth_model(fit, self.base.limits.max_size), depth_tables(fit)


def derived_depth(base: Model) -> int:
    """A depth limit for a problem that sets none.

    It leaves room to use every production, and goes on, to 32, while no tree can exceed `max_size`.
    """
    layout, max_size = base.layout, base.limits.max_size
    reach = {0: 0}
    for symbol in (queue := [0]):
        slots = slice(*layout.first_slot[layout.first[symbol : symbol + 2]])
        for child in set(layout.slot_symbol[slots].tolist()) - reach.keys():
            reach[child] = reach[symbol] + 1
            queue.append(child)
    deepest = np.maximum.reduceat(layout.production_depth, layout.first[:-1])
    depth = HEADROOM + max(above + int(deepest[symbol]) for symbol, above in reach.items())

    largest = np.full(len(layout.choices), -np.inf)
    for limit in range(DEEPEST_DERIVED + 1):
        sizes = 1 + np.bincount(
            layout.slot_production, largest[layout.slot_symbol], len(layout.symbol)
        )
        before, largest = (
            largest,
            np.minimum(np.maximum.reduceat(sizes, layout.first[:-1]), ENDLESS),
        )
        if largest[0] > max_size or (largest == before).all():
            break
        depth = max(depth, limit)
    require_room(depth, len(layout.symbol) + len(layout.slot_symbol))
    while base.within(Limits(max_size, depth)).bounds.smallest[-1, 0] > max_size:
        depth *= 2
    return depth


def _leaves(layout: Layout, inputs: Any) -> Flags:
    """Which symbols are constants or inputs."""
    names = [inputs] if isinstance(inputs, str) else inputs
    if not isinstance(names, list | tuple | set) or not all(
        isinstance(name, str) for name in names
    ):
        raise InputError('inputs must be a list of rule names, such as ["var"].')
    leaves = np.arange(len(layout.choices)) >= len(layout.names)
    for name in (each.strip("<>") for each in names):
        if name not in layout.names:
            raise InputError(
                f"inputs names <{name}>, which is no rule.{suggest(name, layout.names)}"
            )
        leaves[layout.names.index(name)] = True
    return leaves
