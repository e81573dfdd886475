"""`auto`'s pool: the programs that may breed, on their islands."""

from dataclasses import dataclass

import numpy as np

from grammarevo.algorithms.islands import MAIN, MOST_ISLANDS, SCOUT_SIZE
from grammarevo.algorithms.survival import by_cases, by_fitness, by_objectives, by_rank
from grammarevo.programs.arrays import Flags, Integers
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores


@dataclass(frozen=True, eq=False)
class Pool:
    """Programs by island, and on each the best first."""

    programs: Population
    scores: Scores
    homes: Integers  # each program's island
    parents: Integers  # the main line's, each as often as it is to breed

    @classmethod
    def empty(cls, like: Population) -> "Pool":
        """A pool with no members, for programs of the same grammar as these."""
        none = np.arange(0)
        return cls(like.take(none), Scores(np.empty(0), np.empty((0, 0))), none, none)

    @property
    def main(self) -> int:
        """How many members the main line has."""
        return int(self.homes.searchsorted(MAIN + 1))

    def joined_by(self, programs: Population, scores: Scores, homes: Integers) -> "Pool":
        """The members, then newcomers to these islands. It is out of order until `selected`."""
        return Pool(
            Population.join([self.programs, programs]),
            Scores.join([self.scores, scores]),
            np.concatenate([self.homes, homes]),
            self.parents,
        )

    def selected(
        self, staying: Flags, size: int, method: str, rng: np.random.Generator
    ) -> tuple["Pool", Integers]:
        """The survivors as a pool, and their places in this one.

        The main line keeps about `size`, by "fitness", "cases" or "objectives"; scouts, by fitness.
        """
        ranking, homes, errors = self.scores.ranking(), self.homes, self.scores.errors
        newest = staying.nonzero()[0][::-1]
        # NumPy sorts 16-bit keys by radix, which is several times quicker.
        sizes = np.minimum(self.programs.sizes[newest], 0xFFFF).astype(np.uint16)
        order = newest[np.lexsort((sizes, ranking[newest], homes[newest].astype(np.uint16)))]
        room = np.full(MOST_ISLANDS, SCOUT_SIZE)
        room[MAIN], main = size, homes[order].searchsorted(MAIN + 1)
        if main and errors.shape[1] > 1 and method != "fitness":
            choose = by_objectives if method == "objectives" else by_cases
            kept, parents = choose(order[:main], errors, size, rng)
            kept = np.concatenate([kept, by_fitness(order[main:], ranking, homes, room)])
        else:
            kept = by_fitness(order, ranking, homes, room)
            parents = by_rank(int(homes[kept].searchsorted(MAIN + 1)), 2 * size * bool(main), rng)
        return Pool(self.programs.take(kept), self.scores.take(kept), homes[kept], parents), kept

    def couples(self, in_main: int, per_scout: int, rng: np.random.Generator) -> Integers:
        """A row of mothers and a row of fathers, in random order. A couple shares an island."""
        main = self.parents[rng.integers(0, len(self.parents), (2, in_main))]
        members = np.bincount(self.homes)
        scouts = (members[1:].nonzero()[0] + 1).repeat(per_scout)
        local = self.homes.searchsorted(scouts) + by_rank(members[scouts], (2, len(scouts)), rng)
        return np.concatenate([main, local], axis=1)[:, rng.permutation(in_main + len(scouts))]

    def leaders(self) -> Population:
        """The best of each island, and the main line's next two."""
        firsts = self.homes.searchsorted(self.homes)
        return self.programs.take(np.union1d(firsts, np.arange(min(self.main, 3))))
