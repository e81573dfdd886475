"""Keeping the real standard output for a command's result."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any


def own_stdout() -> Any:
    """Standard output, in a stream that the user's code can neither replace nor close."""
    stream: Any = sys.stdout
    captured = stream is not sys.__stdout__
    if captured or (os.name != "posix" and stream.isatty()):
        return stream  # a Windows console needs Python's own stream
    stream.flush()
    return os.fdopen(os.dup(stream.fileno()), "w", 1, stream.encoding, stream.errors)


@contextmanager
def json_output(wanted: bool) -> Iterator[Callable[[Any], None]]:
    """Yield a function that prints data as JSON. If `wanted`, all other output goes to stderr.

    Load the user's module inside this, as it may print too.
    """
    stream = own_stdout() if wanted else sys.stdout
    if wanted and sys.__stdout__ and sys.stdout is sys.__stdout__:
        # C code and child processes write to the descriptor, some as late as exit, so it is
        # never given back.
        os.dup2(sys.stderr.fileno(), sys.__stdout__.fileno())
    with redirect_stdout(sys.stderr if wanted else sys.stdout):
        yield lambda data: print(json.dumps(data, allow_nan=False), file=stream, flush=True)
