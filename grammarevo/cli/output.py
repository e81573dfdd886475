"""Keeping the real standard output for a command's result."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any


def real_output() -> int | None:
    """A descriptor of standard output that outlasts `json_output`; None if it is captured."""
    return os.dup(1) if sys.stdout is sys.__stdout__ else None


@contextmanager
def json_output(wanted: bool) -> Iterator[Callable[[Any], None]]:
    """Yield a function that prints data as JSON. If `wanted`, all other output goes to stderr.

    Load the user's module inside this, as it may print too.
    """
    stream: Any = sys.stdout
    if wanted and sys.__stdout__ and stream is sys.__stdout__:
        # C code and child processes write to the descriptor, some as late as exit, so it is
        # never given back.
        stream.flush()
        stream = os.fdopen(os.dup(stream.fileno()), "w")
        os.dup2(sys.stderr.fileno(), sys.__stdout__.fileno())
    with redirect_stdout(sys.stderr if wanted else sys.stdout):
        yield lambda data: print(json.dumps(data, allow_nan=False), file=stream, flush=True)
