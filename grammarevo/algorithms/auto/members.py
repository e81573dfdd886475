"""`auto`'s population: which programs survive on each island, and which of them breed."""

from dataclasses import dataclass

import numpy as np

from grammarevo.algorithms.auto.islands import MAIN, MOST_ISLANDS, SCOUT_SIZE
from grammarevo.operators.lexicase import lexicase
from grammarevo.operators.selection import by_rank, pareto_order
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores

TIED_SHARE = 1 / 3  # of an island may have one score, so that a plateau can't crowd out the rest
VERY_BEST = 3
RANKED_SHARE = 0.1  # parents chosen by total error for each one by lexicase, which ignores totals


@dataclass(frozen=True, eq=False)
class Members:
    """Programs by island, and on each the best first."""

    programs: Population
    scores: Scores
    island: Integers  # of each program
    parents: Integers  # the main island's, each as often as it is to breed

    @classmethod
    def empty(cls, like: Population) -> "Members":
        """No members, for programs of the same grammar as these."""
        none = np.arange(0)
        return cls(like.take(none), Scores(np.empty(0), np.empty((0, 0))), none, none)

    @property
    def main(self) -> int:
        """How many are on the main island."""
        return int(self.island.searchsorted(MAIN + 1))

    def joined_by(self, programs: Population, scores: Scores, island: Integers) -> "Members":
        """The members, then new programs on these islands. It is out of order until `selected`."""
        return Members(
            Population.join([self.programs, programs]),
            Scores.join([self.scores, scores]),
            np.concatenate([self.island, island]),
            self.parents,
        )

    def selected(
        self, eligible: Flags, size: int, method: str, rng: np.random.Generator
    ) -> tuple["Members", Integers]:
        """The survivors, and their indices here.

        The main island keeps about `size`, by "fitness", "cases" or "objectives". Scouts select
        by fitness.
        """
        ranking, island, errors = self.scores.ranking(), self.island, self.scores.errors
        newest = eligible.nonzero()[0][::-1]
        # NumPy sorts 16-bit keys by radix, which is several times quicker.
        sizes = np.minimum(self.programs.sizes[newest], 0xFFFF).astype(np.uint16)
        order = newest[np.lexsort((sizes, ranking[newest], island[newest].astype(np.uint16)))]
        room = np.full(MOST_ISLANDS, SCOUT_SIZE)
        room[MAIN], main = size, island[order].searchsorted(MAIN + 1)
        if main and errors.shape[1] > 1 and method != "fitness":
            choose = _by_objectives if method == "objectives" else _by_cases
            kept, parents = choose(_one_per_behaviour(order[:main], errors), errors, size, rng)
            kept = np.concatenate([kept, _by_fitness(order[main:], ranking, island, room)])
        else:
            kept = _by_fitness(order, ranking, island, room)
            parents = by_rank(int(island[kept].searchsorted(MAIN + 1)), 2 * size * bool(main), rng)
        survivors = Members(self.programs.take(kept), self.scores.take(kept), island[kept], parents)
        return survivors, kept

    def main_parents(self, shape: int | tuple[int, int], rng: np.random.Generator) -> Integers:
        """Random parents from the main island."""
        return self.parents[rng.integers(0, len(self.parents), shape)]

    def pairs(
        self, in_main: int, greedy: float, per_scout: int, rng: np.random.Generator
    ) -> Integers:
        """A row of first parents and one of second, in random order. A pair shares an island.

        A `greedy` share of the main island's parents are drawn from its very best.
        """
        main, sizes = self.main_parents((2, in_main), rng), np.bincount(self.island)
        if greedy:
            best = rng.integers(0, min(self.main, VERY_BEST), main.shape)
            main = np.where(rng.random(main.shape) < greedy, best, main)
        scouts = (sizes[1:].nonzero()[0] + 1).repeat(per_scout)
        local = self.island.searchsorted(scouts) + by_rank(sizes[scouts], (2, len(scouts)), rng)
        return np.concatenate([main, local], axis=1).take(rng.permutation(in_main + len(scouts)), 1)

    def elite(self) -> Population:
        """The best of each island, and the main island's next two."""
        firsts = self.island.searchsorted(self.island)
        return self.programs.take(np.union1d(firsts, np.arange(min(self.main, VERY_BEST))))


# Below, programs are numbered oldest first. An `order` lists them by island, fitness and size.


def _by_fitness(order: Integers, ranking: Floats, islands: Integers, room: Integers) -> Integers:
    """The best of each island, best first. Of equals the newest stay, which allows drift."""
    ordered, island, places = ranking[order], islands[order], np.arange(len(order))
    differs = np.ones(len(order), np.bool_)
    differs[1:] = (ordered[1:] != ordered[:-1]) | (island[1:] != island[:-1])
    first_equal = np.maximum.accumulate(places * differs)
    order = order[(first_equal * len(ranking) - order).argsort()]
    kept = places - first_equal < np.maximum(TIED_SHARE * room, 2)[island]
    order, island = order[kept], island[kept]
    return order[places[: len(order)] - island.searchsorted(island) < room[island]]


def _by_cases(
    order: Integers, errors: Floats, room: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Survivors, best first, and parents, as indices among them. Lexicase winners all survive."""
    winners = lexicase(errors[order], 2 * room, rng)
    chosen = np.zeros(len(order), np.bool_)
    chosen[winners] = chosen[0] = True
    chosen[(~chosen).nonzero()[0][: max(room - chosen.sum(), 0)]] = True
    survivors, places = order[chosen], chosen.cumsum() - 1
    ranked = by_rank(len(survivors), int(RANKED_SHARE * len(winners)), rng)
    return survivors, np.concatenate([places[winners], ranked])


def _by_objectives(
    order: Integers, objectives: Floats, room: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Survivors and parents as in NSGA-II."""
    survivors = order[pareto_order(np.fmin(objectives[order], np.inf), room)[0]]
    return survivors, rng.integers(0, len(survivors), (2, 2 * room)).min(axis=0)


def _one_per_behaviour(order: Integers, errors: Floats) -> Integers:
    """Of the programs with the same errors, the first in the order, which is the smallest."""
    return order[fingerprints.Register().enter(fingerprints.of_rows(errors)[order])[1]]
