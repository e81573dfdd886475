"""Calling the user's functions in this process, where a call can be cut short but not killed."""

from collections.abc import Generator, Sequence
from itertools import count
from time import monotonic
from typing import Any

from grammarevo.evaluation.function import Caller
from grammarevo.evaluation.scored import Piece, Request, Running

SLICE = 0.01  # seconds of calls to a piece
MOST_AT_ONCE = 20_000


class InProcess:
    """Calls the fitness here, one program after another."""

    def __init__(self, callers: dict[str, Caller]) -> None:
        self.callers = callers
        self.calling: tuple[Caller, list[Any]] | None = None
        self.flags: Any = [0]  # shows a serial number during each run of calls, and otherwise 0
        self.serials = count(1)
        self.sound: int | None = None  # how many scores came before a cut
        self.seen: tuple[Any, int, float] = (None, 0, 0.0)

    def pieces(
        self, request: Request, spans: Sequence[tuple[int, int]], role: str = "fitness"
    ) -> Generator[Piece | None, None, None]:
        caller = self.callers[role]
        programs = caller.arguments(request.programs)
        most = len(programs) if caller.takes == "batch" else MOST_AT_ONCE
        for start, stop in spans:
            while start < stop:
                piece = self._call(
                    caller, programs[start : min(stop, start + most)], request, start
                )
                yield piece if piece.stop > start else None
                if caller.interrupted:
                    raise KeyboardInterrupt
                if piece.scored.solved:
                    return
                start = piece.stop

    def _call(self, caller: Caller, programs: list[Any], request: Request, start: int) -> Piece:
        began, self.sound = monotonic(), None
        caller.scores, caller.interrupted, self.calling = [], False, (caller, programs)
        self.flags[0] = next(self.serials)
        try:
            scored = caller.call(programs, request.cases, SLICE)
        finally:
            self.calling, self.flags[0] = None, 0
        if self.sound is not None:  # a bare `except` may have turned the cut into a score
            caller.interrupted = True
            scored = scored.head(self.sound) if self.sound < len(scored.fitness) else scored
        seconds = monotonic() - began  # the calls before a cut one all ended within the slice
        return Piece(start, scored, min(seconds, SLICE) if caller.interrupted else seconds)

    def cut(self) -> None:
        """Disown the call under way and any after it, since it is about to be interrupted."""
        if (calling := self.calling) and self.sound is None:
            self.sound = len(calling[0].scores)

    def running(self) -> Running | None:
        """Another thread asks this a few times a second, which is how the call is timed."""
        if not (calling := self.calling):
            return None
        caller, programs = calling
        index = min(len(caller.scores), len(programs) - 1)
        if self.seen[0] is not calling or self.seen[1] != index:
            self.seen = calling, index, monotonic()
            return None
        return Running(str(programs[index]), monotonic() - self.seen[2], index)

    def close(self) -> None:
        """There is nothing to free."""
