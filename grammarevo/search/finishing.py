"""What follows the search: shrinking and one last check or, with noise, retests and an estimate."""

from collections.abc import Callable, Iterator

import numpy as np

from grammarevo.algorithms.base import Algorithm
from grammarevo.operators.shrinking import shrinkable, smaller_versions
from grammarevo.programs.fingerprints import Register, of_programs
from grammarevo.programs.population import Population
from grammarevo.search.batch import CHECK, ESTIMATE, FINAL, RETEST
from grammarevo.search.noise import Noise
from grammarevo.search.state import State

SHRINK_STEP = 2  # nodes to a batch
VERSIONS_A_NODE = 4  # about
NOISE_STEP = 18  # calls to a batch
SOLVED_ESTIMATE, LARGEST_ESTIMATE = 50, 1_000  # calls

Batches = Iterator[tuple[str, Population]]


class Finishing:
    """The last batches of a run. It is never saved: a resumed run goes through it again.

    `left` gives the evaluations that may still be made, and `hurried` says that time is short.
    """

    def __init__(
        self,
        state: State,
        algorithm: Algorithm,
        left: Callable[[], float],
        hurried: Callable[[], bool],
    ) -> None:
        self.state, self.algorithm, self.left, self.hurried = state, algorithm, left, hurried
        self.allowance = state.evaluations + max(state.evaluations // 10, 300)

    def batches(self, check: bool) -> Batches:
        """Each batch with its purpose. With `check`, the winner is scored once more."""
        width = self.algorithm.setup.lookahead // 4  # more programs at a time keep workers busy
        state, unproven = self.state, self.algorithm.unproven()
        if len(unproven) and not state.solution and self.left() > 1:
            yield FINAL, unproven.part(0, int(min(len(unproven), self.left() - 1)))
        if not state.winner():
            return
        if state.noise:
            yield from self._noisy(state.noise, NOISE_STEP + width)
            return
        if not self.algorithm.from_paper:
            yield from self._shrinking(SHRINK_STEP + width // VERSIONS_A_NODE)
        if check and self.left() > 0:
            yield CHECK, state.winner().programs

    def _room(self) -> int:
        return int(min(self.left(), self.allowance - self.state.evaluations))

    def _noisy(self, noise: Noise, step: int) -> Batches:
        """Up to half of what is left settles the choice. The rest scores the chosen afresh."""
        state = self.state
        kept_back = min(-(-self._room() // 2), LARGEST_ESTIMATE)
        while not state.solution and self._room() > kept_back and not self.hurried():
            yield RETEST, noise.retests(min(self._room() - kept_back, step))
        winner, front = state.winner().programs, state.front().programs
        calls = min(self._room(), SOLVED_ESTIMATE if state.solution else LARGEST_ESTIMATE)
        # The other trade-offs share a quarter of the calls, or half with several objectives.
        turns, every = np.zeros(calls, np.int64), 2 if self.algorithm.setup.objectives else 4
        shared = turns[every - 1 :: every]
        others = np.arange(len(front) - 1)[::-1][: len(shared) // 2]
        shared[:] = np.resize(1 + others, len(shared)) if len(others) else 0
        programs = Population.join([winner, front])
        for start in range(0, calls, step):
            yield ESTIMATE, programs.take(turns[start : start + step])

    def _shrinking(self, step: int) -> Batches:
        state, base, node, tried = self.state, self.algorithm.base, 0, Register()
        while self.left() > 1 and state.evaluations < self.allowance:
            program = state.winner().programs
            nodes = shrinkable(program, base)
            nodes = nodes[nodes >= node][:step]
            self.allowance -= 1  # so that steps which find nothing new to try end too
            if not len(nodes):
                return
            versions = smaller_versions(program, nodes, base, self.algorithm.rng)
            keys = of_programs(Population.join([program, versions]), self.algorithm.setup.by_tree)
            tried.enter(keys[:1])
            _, new = tried.enter(keys[1:], int(min(self.left() - 1, len(keys))))
            yield FINAL, versions.take(new)
            if state.winner().programs.sizes[0] == program.sizes[0]:
                node = nodes[-1] + 1
