"""Expensive outcomes, written down as they arrive, so that a resumed run need not repeat them.

A resumed run asks for the same calls again. A record is found by the number of its first call, and
is used only if it is for the very programs, test cases and episodes that are now asked for.
"""

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from grammarevo.evaluation.calls import TIMEOUT, Failure, Outcomes, Request
from grammarevo.storage.files import write_atomically

EXPENSIVE = 0.001  # seconds a call; cheaper outcomes wait for the next checkpoint
PRECIOUS = 1.0  # seconds; such outcomes must outlast a power cut too


class JournalFile:
    """A line for each record: a checksum, then JSON. A torn or damaged line is passed over.

    With `joint`, one program's score may depend on the others, so only whole requests count.
    """

    def __init__(self, path: Path, joint: bool, failed: Callable[[OSError], Any]) -> None:
        self.path, self.joint, self.failed = path, joint, failed
        self.lines: list[tuple[int, bytes]] = []  # each with the number of its first call
        self.earlier: list[dict[str, Any]] = []  # the records from before this process

    def load(self, timeouts: bool) -> None:
        """Read what an earlier process wrote; calls that overran only if `timeouts` still hold."""
        with suppress(FileNotFoundError):
            for line in self.path.read_bytes().splitlines():
                if line[:9] == b"%08x " % zlib.crc32(line[9:]):
                    record = json.loads(line[9:])
                    if timeouts or all(each[1] != TIMEOUT for each in record["failures"]):
                        self.earlier.append(record)
                        self.lines.append((record["call"], b"\n" + line))
        self.earlier.sort(key=lambda record: record["call"])

    def add(self, request: Request, outcomes: Outcomes) -> None:
        """Keep some outcomes of a request, if they were expensive."""
        if outcomes.seconds < EXPENSIVE * len(outcomes.fitness):
            return
        record = {
            "call": outcomes.first,
            "count": len(outcomes.fitness),
            "key": _key(request.part(outcomes.first, outcomes.stop)),
            "fitness": _text(outcomes.fitness),
            "errors": _text(outcomes.errors),
            "widths": _text(outcomes.widths),
            "constants": _text(outcomes.tuned and outcomes.tuned.values),
            "failures": [[at, *astuple(each)] for at, each in outcomes.failures.items()],
            "exact": list(outcomes.exact.items()),
            "solution": outcomes.solution,
            "extra": int(outcomes.extra),
        }
        text = json.dumps(record).encode()
        line = b"\n%08x %s" % (zlib.crc32(text), text)  # the break comes first, after any torn line
        self.lines.append((outcomes.first, line))
        try:
            with self.path.open("ab", buffering=0) as file:
                file.write(line)
                if outcomes.seconds >= PRECIOUS:
                    os.fsync(file.fileno())
        except OSError as error:
            self.failed(error)

    def replay(self, request: Request) -> list[Outcomes]:
        """Those of this request's outcomes that are known already, in order."""
        self.earlier = [record for record in self.earlier if record["call"] >= request.first]
        found, reached = [], request.first
        for record in self.earlier:
            first, stop = record["call"], record["call"] + record["count"]
            fits = reached <= first and stop <= request.stop
            if fits and (record["count"] == len(request.programs) or not self.joint):
                part = request.part(first, stop)
                if record["key"] == _key(part):
                    found.append(_outcomes(record, part))
                    reached = stop
        return found

    def trim(self, call: int) -> None:
        """Drop the calls before this one, which a checkpoint now holds."""
        self.lines = [each for each in self.lines if each[0] >= call]
        try:
            if self.lines:
                write_atomically(self.path, b"".join(line for _, line in self.lines))
            else:
                self.path.unlink(missing_ok=True)
        except OSError as error:
            self.failed(error)


def _key(request: Request) -> str:
    digest, programs = hashlib.blake2b(bytes(request.tune), digest_size=12), request.programs
    for array in (programs.productions, programs.values, request.cases, request.episodes):
        digest.update(b"none" if array is None else array.tobytes())
    return digest.hexdigest()


def _text(numbers: Any) -> str | None:
    return None if numbers is None else base64.b64encode(numbers.astype("<f8").tobytes()).decode()


def _outcomes(record: dict[str, Any], request: Request) -> Outcomes:
    def numbers(name: str) -> Any:
        return np.frombuffer(base64.b64decode(record[name]), "<f8").astype(np.float64)

    return Outcomes(
        numbers("fitness"),
        record["errors"] and numbers("errors").reshape(record["count"], -1),
        {at: Failure(*failure) for at, *failure in record["failures"]},
        record["solution"],
        dict(record["exact"]),
        record["widths"] and numbers("widths").astype(np.int64),
        record["constants"] and replace(request.programs, values=numbers("constants")),
        record["extra"],
        request.first,
    )
