"""What runs inside a worker process. It imports no Numba, so that a worker starts quickly."""

import faulthandler
import gc
import mmap
import os
import pickle
import random
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from grammarevo.errors import GrammarevoError, InputError, RunError
from grammarevo.evaluation.alarm import CANCELLED
from grammarevo.evaluation.calls import user_traceback
from grammarevo.evaluation.executors import Site
from grammarevo.evaluation.repeated_warnings import warnings_once
from grammarevo.evaluation.workers.inheritance import Streams

BOARD_BYTES = 24


def map_board(path: Path | None) -> mmap.mmap:
    """Memory that is shared through a file or, with none, with this process's forks."""
    if path is None:
        return mmap.mmap(-1, BOARD_BYTES)
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def run_spawned(pipe: Any, board: Path, pickled: Path, serial: int, noisy: bool) -> None:
    """The life of a new process, which gets what its tasks share from a file."""

    def load() -> Any:
        shared = pickle.loads(pickled.read_bytes()).load()
        if serial:
            Streams.find().diverge(serial, noisy)
        return shared

    _serve(pipe, map_board(board), load)


def run_forked(
    pipe: Any,
    board: mmap.mmap,
    shared: Any,
    serial: int,
    noisy: bool,
    streams: Streams,
    random_state: Any,
    parents_ends: Sequence[Any],
) -> None:
    """The life of a fork. The first draws the random numbers that its parent would have."""
    gc.freeze()  # a collection would copy every page of the parent's
    for end in parents_ends:
        end.close()
    with suppress(OSError):  # multiprocessing has closed it, but the fitness may ask for input
        sys.stdin = os.fdopen(0, closefd=False)
    random.setstate(random_state)
    if serial:
        streams.diverge(serial, noisy)
    _serve(pipe, board, lambda: shared)
    streams.flush()  # a fork ends without closing its files
    Streams.find().flush()


def _serve(pipe: Any, memory: mmap.mmap, load: Callable[[], Any]) -> None:
    """Run tasks until the pipe closes. The reply to each is its result, or the error to raise."""
    if hasattr(os, "setsid"):
        os.setsid()  # its descendants can then be killed as a group, and Ctrl-C passes it by
    else:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.disable()  # a crash is counted as a failure; it should not fill the screen
    os.dup2(2, 1)  # standard output is for the result
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    board = memoryview(memory).cast("d")
    with warnings_once(), suppress(EOFError, ConnectionError):
        try:
            site = Site(load(), board, lambda: board[CANCELLED])
        except (Exception, SystemExit) as error:
            pipe.send(RunError(f"A worker could not load the problem:\n{user_traceback(error)}"))
            return
        pipe.send(None)
        try:
            while True:
                pipe.send(_result(site, *pipe.recv()))
        finally:
            site.close()


def _result(site: Site, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(site, *arguments)
    except GrammarevoError as error:  # a subclass with its own arguments would not unpickle
        return (InputError if isinstance(error, InputError) else RunError)(str(error))
