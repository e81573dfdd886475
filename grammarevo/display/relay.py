"""Child processes' output, printed above a live display, whose redrawing would erase it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rich.console import Console

from grammarevo.display.text import plain

_STDERR = 2
_END = "\0end of relay\n"
_LONGEST_DRAIN = 5.0


@contextmanager
def relayed(console: Console) -> Iterator[None]:
    """Pass all that is written to standard error's descriptor through the console."""
    stream, terminal = console.file, os.dup(_STDERR)
    reading, writing = os.pipe()
    console.file = os.fdopen(terminal, "w", encoding=console.encoding, errors="backslashreplace")
    os.dup2(writing, _STDERR)
    drained = Event()
    Thread(
        target=_copy, args=(reading, console, drained), name="grammarevo-relay", daemon=True
    ).start()
    try:
        yield
    finally:
        os.dup2(terminal, _STDERR)
        # A child may keep the pipe open, so its closing can't be the sign that all has been read.
        os.write(writing, _END.encode())
        os.close(writing)
        drained.wait(_LONGEST_DRAIN)
        console.file = stream


def _copy(reading: int, console: Console, drained: Event) -> None:
    with os.fdopen(reading, errors="replace") as lines:
        for line in lines:
            if line != _END:
                text = line.removesuffix(_END).removesuffix("\n")
                console.print(plain(text), soft_wrap=True)
            if line.endswith(_END):
                drained.set()
