"""Ctrl-C. It is noted, and acted on between two steps, so that it never leaves work half done."""

import math
import os
import signal
import threading
from contextlib import ExitStack
from time import monotonic
from typing import Self

PATIENCE = 3.0  # seconds after which another Ctrl-C does not wait


class Interruption:
    """Within its `with` block, Ctrl-C only sets `pressed`, once there is something to lose.

    With `terminating`, so do SIGTERM and SIGHUP. It takes no signal that has a handler already.
    """

    def __init__(self, terminating: bool = False) -> None:
        self.deferring = False  # there is something to lose
        self.forced = False  # it has raised KeyboardInterrupt all the same
        self._names = ("SIGINT", "SIGTERM", "SIGHUP") if terminating else ("SIGINT",)
        self._pressed_at, self._passed_on = math.inf, False
        self._undo, self._pid = ExitStack(), os.getpid()

    @property
    def pressed(self) -> bool:
        """Whether Ctrl-C has come."""
        return self._pressed_at < math.inf

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in filter(None, (getattr(signal, name, None) for name in self._names)):
                if signal.getsignal(number) in (signal.default_int_handler, signal.SIG_DFL):
                    self._undo.callback(signal.signal, number, signal.signal(number, self._note))
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def after_generation(self, _search: object) -> None:
        """A callback for the searches inside the block. Ctrl-C ends the one under way, only."""
        self.deferring = True
        if self.pressed and not self._passed_on:
            self._passed_on = True
            raise KeyboardInterrupt

    def _note(self, number: int, _: object) -> None:
        if os.getpid() != self._pid:  # a fork has inherited this handler
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        self._pressed_at = min(self._pressed_at, monotonic())
        self.forced = self.deferring and monotonic() > self._pressed_at + PATIENCE
        if self.forced or not self.deferring:
            raise KeyboardInterrupt
