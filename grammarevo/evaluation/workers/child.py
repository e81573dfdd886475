"""What runs inside a worker process. It imports no Numba, so that a worker starts quickly."""

import faulthandler
import mmap
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

from grammarevo.errors import GrammarevoError, InputError, RunError
from grammarevo.evaluation.function import Caller
from grammarevo.evaluation.repeated_warnings import warnings_once
from grammarevo.evaluation.scored import Failure, Piece, user_traceback

PID, INDEX, STARTED = range(3)


def open_board(path: Path) -> Any:
    """Three shared numbers, on which a worker says what it is doing even while it is stuck."""
    with path.open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")


def timed_out(timeout: float) -> Failure:
    """The failure of a call that overran."""
    return Failure("Timeout", f"The call took more than the timeout of {timeout:g} s.")


@cache
def sign(board_path: Path) -> Any:
    """This process's board, with its id on it. A run may be killed before it sends any task."""
    if hasattr(os, "setsid"):
        os.setsid()  # its descendants can then be killed as a group, and Ctrl-C passes it by
    try:
        board = open_board(board_path)
        board[PID] = os.getpid()
        board_path.stat()
    except OSError:  # the run has ended already
        os._exit(0)
    return board


_FOR_LIFE = ExitStack()


@cache
def _move_in(board_path: Path) -> tuple[Any, Any]:
    """This process's board, and the contents of the parcel that lies beside it."""
    board = sign(board_path)
    faulthandler.disable()  # a crash is counted as a failure; it should not fill the screen
    os.dup2(2, 1)  # standard output is for the result
    sys.stdout = sys.stderr
    _FOR_LIFE.enter_context(warnings_once())
    try:
        return board, pickle.loads(board_path.with_name("parcel").read_bytes()).open()
    except (Exception, SystemExit) as error:
        raise RunError(f"A worker could not load the problem:\n{user_traceback(error)}") from None


def serve(board_path: Path, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Return `task(board, contents, *arguments)`."""
    board, contents = _move_in(board_path)
    try:
        return task(board, contents, *arguments)
    except GrammarevoError as error:  # a subclass with its own arguments would not unpickle
        raise (InputError if isinstance(error, InputError) else RunError)(str(error)) from None
    finally:
        board[STARTED] = 0.0


def apply(board: Any, contents: tuple[Callable[[Any, Any], Any], Any], item: Any) -> Any:
    """The task of calling the parcel's function on its shared data and an item."""
    board[STARTED] = monotonic()
    function, shared = contents
    return function(shared, item)


class _OverranError(Exception):
    """A call came back late, but before it could be killed."""


def score(
    board: Any,
    callers: dict[str, Caller],
    role: str,
    programs: Any,
    cases: Any,
    timeout: float,
    seconds: float,
) -> Piece:
    """The task of scoring programs, as many as are begun within `seconds`."""
    function = callers[role].function
    board[INDEX] = -1

    def timed(program: Any, **keywords: Any) -> Any:
        board[STARTED] = started = monotonic()
        board[INDEX] += 1
        try:
            return function(program, **keywords)
        finally:
            if monotonic() - started > timeout:
                raise _OverranError

    # A new caller traces each kind of failure anew, so any chunk may hold the run's first.
    caller = replace(callers[role], function=timed)
    programs = programs if isinstance(programs, list) else caller.arguments(programs)
    began = monotonic()
    scored = caller.call(programs, cases, seconds)
    if caller.interrupted:  # no Ctrl-C comes here, so the program raised it
        os._exit(130)
    for index, failure in scored.failures.items():
        if failure.kind == _OverranError.__name__:
            scored.failures[index] = timed_out(timeout)
    return Piece(0, scored, monotonic() - began)
