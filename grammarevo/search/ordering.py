"""Results in the programs' order, wherever and whenever they were worked out."""

from collections.abc import Generator, Iterator
from contextlib import closing

from grammarevo.evaluation.scored import Piece, Request, Scored, Scorer
from grammarevo.programs.population import Population
from grammarevo.search.watch import Watch
from grammarevo.storage.journal import Journal


class InOrder:
    """Takes scores from the journal or the scorer, and holds each until its turn comes."""

    def __init__(self, scorer: Scorer, watch: Watch) -> None:
        self.scorer, self.watch = scorer, watch
        self.held: dict[int, Piece] = {}
        self.request: Request | None = None
        self.turn = 0

    def evaluate(
        self, request: Request, journal: Journal | None = None, role: str = "fitness"
    ) -> Generator[Scored, None, None]:
        """Yield results until every program has one, or one is a solution."""
        first_call, size = self.watch.search.fitness_calls, len(request.programs)
        self.request, self.turn = request, 0
        self.held = journal.replay(request, first_call) if journal else {}
        spans = self._gaps(size)
        yield from self._ready()
        with closing(self.scorer.pieces(request, spans, role)) as pieces:
            while self.turn < size:
                if piece := next(pieces):
                    self.held[piece.start] = piece
                    self.watch.calls += piece.stop - piece.start
                    self.watch.call_seconds += piece.seconds
                    if journal:
                        journal.add(request, first_call, piece)
                with self.watch.lock:  # let the watcher finish reading the search
                    pass
                yield from self._ready()
                self.watch.beat()

    def strays(self) -> list[tuple[Population, Scored]]:
        """The results that are still waiting for their turn, with their programs."""
        if self.request is None or self.request.cases is not None:
            return []
        programs = self.request.programs
        return [
            (programs.part(start, piece.stop), piece.scored)
            for start, piece in sorted(self.held.items())
        ]

    def _gaps(self, size: int) -> list[tuple[int, int]]:
        gaps, reached = [], 0
        for start, piece in sorted(self.held.items()):
            gaps.append((reached, start))
            reached = size if piece.scored.solved else piece.stop
            if reached == size:
                break
        return [(start, stop) for start, stop in [*gaps, (reached, size)] if start < stop]

    def _ready(self) -> Iterator[Scored]:
        while piece := self.held.pop(self.turn, None):
            self.turn = piece.stop
            if piece.scored.solved:  # whether later ones have come yet is a matter of timing
                self.held.clear()
                self.turn = 1 << 62
            yield piece.scored
