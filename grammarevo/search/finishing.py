"""What follows the search: retests of a noisy winner, or else shrinking and one last check."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from grammarevo.operators.shrinking import shrinkable, smaller_versions
from grammarevo.programs.fingerprints import Register, of_programs
from grammarevo.programs.population import Population
from grammarevo.search.archive import Contenders

if TYPE_CHECKING:
    from grammarevo.search.loop import Loop

SHRINK_STEP = 2  # nodes to a batch
RETEST_STEP = 18


class Finishing:
    """The last batches of a run. It is never saved: a resumed run goes through it again."""

    def __init__(self, search: "Loop") -> None:
        self.search = search
        self.allowance = search.ledger.evaluations + max(search.ledger.evaluations // 10, 300)
        self.checking = False  # the batch is the winner, whose new score is only compared
        self.batches = self._batches()

    def _batches(self) -> Iterator[Population]:
        search = self.search
        unproven = search.algorithm.unproven()
        if len(unproven) and not search.ledger.solution and search.left() > 1:
            yield unproven.part(0, int(min(len(unproven), search.left() - 1)))
        if not len(search.winner().programs):
            return
        if search.problem.noisy:
            yield from self._retests()
            return
        if not search.algorithm.from_paper:
            yield from self._shrinking()
        if search.left() > 0 and not search.compiled:
            self.checking = True
            yield search.winner().programs

    def _room(self, kept_back: int) -> bool:
        return self.search.left() > kept_back and self.search.ledger.evaluations < self.allowance

    def _retests(self) -> Iterator[Population]:
        ledger = self.search.ledger
        while isinstance(ledger.archive, Contenders) and not ledger.solution and self._room(0):
            yield ledger.archive.retests(int(min(self.search.left(), RETEST_STEP)))

    def _shrinking(self) -> Iterator[Population]:
        search, node, tried = self.search, 0, Register()
        while self._room(1):
            program = search.winner().programs
            nodes = shrinkable(program, search.base)
            nodes = nodes[nodes >= node][:SHRINK_STEP]
            self.allowance -= 1  # so that steps which find nothing new to try end too
            if not len(nodes):
                return
            versions = smaller_versions(program, nodes, search.base, search.rng)
            keys = of_programs(Population.join([program, versions]), search.setup.by_tree)
            tried.enter(keys[:1])
            _, new = tried.enter(keys[1:], int(min(search.left() - 1, len(keys))))
            yield versions.take(new)
            if search.winner().programs.sizes[0] == program.sizes[0]:
                node = nodes[-1] + 1
