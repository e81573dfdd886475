"""The best programs of a run. A front never changes; adding to it gives another."""

import math
from dataclasses import dataclass

import numpy as np

from grammarevo.operators.selection import pareto_order
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.kernels import allocating
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

MOST_TRADE_OFFS = 200


@dataclass(frozen=True, eq=False)
class Front:
    """The trade-offs: of fitness against size, or among the objectives. The best comes last."""

    programs: Population
    scores: Scores  # with a column for each objective, and none for test cases
    crowded_out: Floats  # the objectives of programs that were dropped only for lack of room
    exact: int | None = None  # the last program's cost, if it is an integer that floats round

    @classmethod
    def empty(cls, like: Population, objectives: int) -> "Front":
        """No programs, of the same grammar as these."""
        rows = np.empty((0, objectives))
        return cls(like.none(), Scores(np.empty(0), rows), rows)

    def __len__(self) -> int:
        return len(self.programs)

    @property
    def cost(self) -> float:
        """The best program's cost."""
        return float(self.scores.costs[-1]) if self.exact is None else self.exact

    def fitness(self, sign: float) -> float:
        """The same in the user's sign. It stays an integer where a float would round it."""
        rounded = float(self.scores.costs[-1] * sign + 0.0)
        return self.exact * int(sign) if self.exact and math.isfinite(rounded) else rounded

    def emptied(self) -> "Front":
        """A front of the same kind, with no programs."""
        return Front.empty(self.programs, self.crowded_out.shape[1])

    def best(self) -> "Front":
        """The best program alone, or none."""
        last = np.arange(len(self))[-1:]
        return Front(
            self.programs.take(last), self.scores.take(last), self.crowded_out[:0], self.exact
        )

    def add(self, programs: Population, scores: Scores) -> "Front":
        """Take in the scores of the first of these programs."""
        costs, objectives = scores.costs, self.crowded_out.shape[1]
        if objectives or not len(self):
            hopeful = ~np.isnan(costs)
        else:
            smaller = self.programs.sizes.searchsorted(programs.sizes[: len(costs)], "right") - 1
            hopeful = (costs < self.scores.costs[smaller]) | ((smaller < 0) & (costs == costs))
        new = hopeful.nonzero()[0]
        if not len(new):
            return self
        programs = Population.join([self.programs, programs.take(new)])
        scores = Scores.join([self.scores, Scores(costs[new], scores.errors[new, :objectives])])
        if objectives:
            kept, crowded_out = self._undominated(programs.sizes, scores.errors)
        else:
            kept, crowded_out = size_front(programs.sizes, scores.costs), self.crowded_out
        return Front(programs.take(kept), scores.take(kept), crowded_out)

    def _undominated(self, sizes: Integers, rows: Floats) -> tuple[Integers, Floats]:
        """Which to keep of the members and the newcomers after them, and all that lacks room."""
        by_size = np.argsort(sizes, kind="stable")
        order, count = pareto_order(rows[by_size], len(rows))
        kept, others = by_size[order[:count]], self.crowded_out
        if len(others):
            outdone = kept >= len(self)
            outdone[outdone] = _dominated(rows[kept[outdone]], others)
            kept = kept[~outdone]
        if len(kept) > MOST_TRADE_OFFS:
            others = np.concatenate([others, rows[kept[MOST_TRADE_OFFS:]]])
            others = others[np.argsort(others[:, 0], kind="stable")]
        kept = kept[:MOST_TRADE_OFFS]
        return kept[np.lexsort(rows[kept].T[::-1])[::-1]], others


def size_front(sizes: Integers, costs: Floats) -> Integers:
    """The programs that beat every smaller one, smallest first. Of equals, the first stays."""
    order = np.lexsort((costs, sizes))
    ordered = costs[order]
    better = np.ones(len(order), np.bool_)
    better[1:] = ordered[1:] < np.minimum.accumulate(ordered)[:-1]
    return order[better]


@allocating
def _dominated(rows: Floats, others: Floats) -> Flags:
    """Which rows are dominated or equalled by one of the others, which are in order of column 0."""
    found = np.zeros(len(rows), np.bool_)
    for row in range(len(rows)):
        # Those nearest on the first objective are the likeliest to be as good on the rest.
        other = np.searchsorted(others[:, 0], rows[row, 0], side="right")
        while other and not found[row]:
            other -= 1
            found[row] = True
            for column in range(1, rows.shape[1]):
                found[row] &= others[other, column] <= rows[row, column]
    return found
