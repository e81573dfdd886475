"""Scoring programs on a crew, in chunks that keep every slot busy."""

import heapq
import math
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from queue import Empty
from time import monotonic
from typing import Any

import numpy as np

from grammarevo.evaluation.function import Caller
from grammarevo.evaluation.scored import HEARTBEAT, Piece, Request, Running, Scored
from grammarevo.evaluation.workers import child
from grammarevo.evaluation.workers.crew import Crew
from grammarevo.evaluation.workers.pool import Lost, Task

LONGEST_CHUNK = 0.1  # seconds
SHORTEST_CHUNK = 0.002  # below this, the trip to a worker costs more than balance gains
LOOK_SECONDS = 1.0
CALLS_A_SLOT = 16  # in a generation, for the wait at its end to be small


class Dispatcher:
    """Scores programs in worker processes. A call that is lost fails its own program only."""

    def __init__(
        self,
        crew: Crew,
        callers: dict[str, Caller],
        timeout: float | None,
        say: Callable[[str], Any] | None = None,
    ) -> None:
        self.say, self.busy, self.offered, self.requests = say, 0.0, 0.0, 0  # in slot-seconds
        self.crew, self.callers, self.timeout = crew, callers, timeout or math.inf
        self.names = map(str, count())
        self.out: dict[str, tuple[int, int, float]] = {}  # each task's span, and when it began
        self.pace = LONGEST_CHUNK  # seconds a call
        self.request: Request | None = None
        self.looked: tuple[float, dict[str, tuple[int, float]]] = (0.0, {})

    def pieces(
        self, request: Request, spans: Sequence[tuple[int, int]], role: str = "fitness"
    ) -> Generator[Piece | None, None, None]:
        self.request, takes = request, self.callers[role].takes
        texts = None if takes == "tree" else request.programs.texts()
        waiting = sorted(spans)

        def fill_slots() -> None:
            while waiting and self._has_room(waiting, slots := self.crew.slots()):
                start, stop = waiting[0] if takes == "batch" else self._next_chunk(waiting, slots)
                _remove_head(waiting, stop)
                chunk = texts[start:stop] if texts else request.programs.part(start, stop)
                arguments = (role, chunk, request.cases, self.timeout, LONGEST_CHUNK)
                self.crew.start(
                    name := next(self.names), Task(child.score, arguments, self.timeout)
                )
                self.out[name] = start, stop, monotonic()

        try:
            began = monotonic()
            fill_slots()
            while waiting or self.out:
                name = self._next_finished(HEARTBEAT)
                piece = None if name is None else self._receive(name, waiting, takes == "batch")
                fill_slots()
                if piece and takes != "batch":
                    self._account(piece, len(request.programs), began)
                yield piece
        finally:
            self._abandon()

    def _has_room(self, waiting: list[tuple[int, int]], slots: int) -> bool:
        """Until the end is near, each slot has its next task queued, so it never waits for us."""
        plenty = sum(stop - start for start, stop in waiting) > slots and self.pace > SHORTEST_CHUNK
        return len(self.out) < slots * (1 + (plenty and self.busy > 0))

    def _next_chunk(self, waiting: list[tuple[int, int]], slots: int) -> tuple[int, int]:
        """Chunks shrink towards the end, so that the slots finish together."""
        left, (start, stop) = sum(stop - start for start, stop in waiting), waiting[0]
        shortest = min(SHORTEST_CHUNK / self.pace, left / max(slots - len(self.out), 1))
        size = min(LONGEST_CHUNK / self.pace, max(left / (2 * slots), shortest))
        return start, min(start + math.ceil(size), stop)

    def _next_finished(self, seconds: float) -> str | None:
        with suppress(Empty):
            name = self.crew.finished.get(timeout=seconds)
            return name if name in self.out else None
        return None

    def _receive(self, name: str, waiting: list[tuple[int, int]], batch: bool) -> Piece:
        """A task's results. What it left without one goes back to wait."""
        start, stop, began = self.out.pop(name)
        result: Any = self.crew.collect(name)
        if isinstance(result, Lost):
            size = stop - start if batch else 1
            scored = Scored(np.full(size, np.nan), None, dict.fromkeys(range(size), result.failure))
            piece = Piece(start + result.index, scored, monotonic() - began)
        else:
            piece = replace(result, start=start)
            pace = max(piece.seconds / len(piece.scored.fitness), 1e-7)
            self.pace = max(pace, min(self.pace, LONGEST_CHUNK) / 4)
        for span in ((start, piece.start), (piece.stop, stop)):
            if span[0] < span[1]:
                heapq.heappush(waiting, span)
        if piece.scored.solved:  # only an earlier solution could still matter
            waiting[:] = sorted(span for span in waiting if span[0] < piece.start)
        return piece

    def _account(self, piece: Piece, size: int, began: float) -> None:
        """Say, once, if slow calls come in generations too small to keep the slots busy."""
        self.busy += piece.seconds
        if self.out or not self.say:
            return
        slots, self.requests = self.crew.slots(), self.requests + 1
        self.offered += slots * (monotonic() - began)
        small = self.pace >= LONGEST_CHUNK and size < CALLS_A_SLOT * slots / 2
        if small and self.requests >= 3 and self.busy < 0.75 * self.offered:
            self.say(
                f"The {slots} slots are idle {1 - self.busy / self.offered:.0%} of the time, as "
                f"a generation has only {size} calls. --population {CALLS_A_SLOT * slots} would "
                "keep them busier."
            )
            self.say = None

    def _abandon(self) -> None:
        """Kill the tasks that are no longer wanted, unless they end sooner than a restart would."""
        until = monotonic() + 2 * LONGEST_CHUNK
        while self.out and (left := until - monotonic()) > 0:
            if (name := self._next_finished(left)) is not None:
                del self.out[name]
                self.crew.cancel(name)
        while self.out:
            self.crew.cancel(self.out.popitem()[0])

    def running(self) -> Running | None:
        now = monotonic()
        if not self.request or all(now - began < LOOK_SECONDS for *_, began in self.out.values()):
            return None
        if now > self.looked[0] + LOOK_SECONDS:
            self.looked = now, self.crew.running()
        calls = [
            (seconds, self.out[name][0] + index)
            for name, (index, seconds) in self.looked[1].items()
            if name in self.out
        ]
        if not calls:
            return None
        seconds, index = max(calls)
        return Running(self.request.programs.part(index, index + 1).texts()[0], seconds)

    def close(self) -> None:
        self.crew.close()


def _remove_head(waiting: list[tuple[int, int]], upto: int) -> None:
    _, stop = heapq.heappop(waiting)
    if upto < stop:
        heapq.heappush(waiting, (upto, stop))
