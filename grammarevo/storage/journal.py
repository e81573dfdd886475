"""Expensive scores, written down as they arrive, so that a resumed run need not repeat them.

A resumed run puts forward the same programs again. A record is found by the number of its first
call, and is used only if it is for the very programs and test cases that are now asked for.
"""

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from grammarevo.evaluation.scored import Failure, Piece, Request, Scored
from grammarevo.storage.files import write_atomically

EXPENSIVE = 0.001  # seconds a call; cheaper scores wait for the next checkpoint
PRECIOUS = 1.0  # seconds; such a piece must outlast a power cut too


class Journal:
    """A line for each piece: a checksum, then JSON. A torn or damaged line is passed over."""

    def __init__(self, path: Path, whole_batches: bool, failed: Callable[[OSError], Any]) -> None:
        self.path, self.whole_batches, self.failed = path, whole_batches, failed
        self.lines: list[tuple[int, bytes]] = []  # each with the number of its first call
        self.earlier: list[dict[str, Any]] = []  # the records from before this process

    def load(self) -> None:
        """Read what an earlier process wrote."""
        with suppress(FileNotFoundError):
            for line in self.path.read_bytes().splitlines():
                if line[:9] == b"%08x " % zlib.crc32(line[9:]):
                    self.earlier.append(json.loads(line[9:]))
                    self.lines.append((self.earlier[-1]["call"], b"\n" + line))
        self.earlier.sort(key=lambda record: record["call"])

    def forget(self, unwanted: Callable[[dict[str, Any]], bool]) -> None:
        """Drop the records that no longer hold."""
        self.earlier = [record for record in self.earlier if not unwanted(record)]
        self.lines = [each for each in self.lines if not unwanted(json.loads(each[1][10:]))]
        self.trim(0)

    def add(self, request: Request, first_call: int, piece: Piece) -> None:
        """Keep a piece of a request whose first program is call number `first_call`."""
        scored = piece.scored
        if piece.seconds < EXPENSIVE * len(scored.fitness):
            return
        record = {
            "call": first_call + piece.start,
            "count": len(scored.fitness),
            "programs": self._key(request, piece.start, piece.stop),
            "fitness": _text(scored.fitness),
            "errors": None if scored.errors is None else _text(scored.errors),
            "failures": [[at, each.kind, each.detail] for at, each in scored.failures.items()],
            "solved": bool(scored.solved),
        }
        text = json.dumps(record).encode()
        line = b"\n%08x %s" % (zlib.crc32(text), text)  # the break comes first, after any torn line
        self.lines.append((first_call + piece.start, line))
        try:
            with self.path.open("ab", buffering=0) as file:
                file.write(line)
                if piece.seconds >= PRECIOUS:
                    os.fsync(file.fileno())
        except OSError as error:
            self.failed(error)

    def replay(self, request: Request, first_call: int) -> dict[int, Piece]:
        """The pieces of this request that are known already, by their start."""
        self.earlier = [record for record in self.earlier if record["call"] >= first_call]
        pieces, reached = {}, 0
        for record in self.earlier:
            start = record["call"] - first_call
            stop = start + record["count"]
            fits = reached <= start and stop <= len(request.programs)
            if fits and record["programs"] == self._key(request, start, stop):
                pieces[start], reached = Piece(start, _scored(record), 0.0), stop
        return pieces

    def trim(self, calls: int) -> None:
        """Drop the first so many calls, which a checkpoint now holds."""
        self.lines = [each for each in self.lines if each[0] >= calls]
        try:
            if self.lines:
                write_atomically(self.path, b"".join(line for _, line in self.lines))
            else:
                self.path.unlink(missing_ok=True)
        except OSError as error:
            self.failed(error)

    def _key(self, request: Request, start: int, stop: int) -> str:
        programs = request.programs
        if self.whole_batches:  # one program's score may depend on the others
            start, stop = 0, len(programs)
        nodes = slice(programs.offsets[start], programs.offsets[stop])
        cases = b"all" if request.cases is None else request.cases.tobytes()
        content = programs.productions[nodes].tobytes() + programs.values[nodes].tobytes() + cases
        return hashlib.blake2b(content, digest_size=12).hexdigest()


def _text(numbers: Any) -> str:
    return base64.b64encode(numbers.astype("<f8").tobytes()).decode()


def _scored(record: dict[str, Any]) -> Scored:
    def numbers(name: str) -> Any:
        return np.frombuffer(base64.b64decode(record[name]), "<f8").astype(np.float64)

    return Scored(
        numbers("fitness"),
        record["errors"] and numbers("errors").reshape(record["count"], -1),
        {at: Failure(kind, detail) for at, kind, detail in record["failures"]},
        record["solved"],
    )
