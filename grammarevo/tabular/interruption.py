"""Ctrl-C during a fit: it ends the search, but waits for the steps that turn that into a model."""

import math
import signal
import threading
from time import monotonic
from typing import Self

from grammarevo.search.watch import PATIENCE


class Interruption:
    """Within its `with` block, Ctrl-C is only noted once there is something to lose."""

    def __init__(self) -> None:
        self._pressed_at = math.inf
        self._listening = self._searched = self._passed_on = False

    @property
    def pressed(self) -> bool:
        """Whether Ctrl-C has come."""
        return self._pressed_at < math.inf

    def __enter__(self) -> Self:
        main = threading.current_thread() is threading.main_thread()
        self._listening = main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if self._listening:
            signal.signal(signal.SIGINT, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if self._listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def after_generation(self, _search: object) -> None:
        """A search's callback. It ends one search only, as each later class needs a formula too."""
        self._searched = True
        if self.pressed and not self._passed_on:
            self._passed_on = True
            raise KeyboardInterrupt

    def _note(self, *_: object) -> None:
        self._pressed_at = min(self._pressed_at, monotonic())
        if not self._searched or monotonic() > self._pressed_at + PATIENCE:
            raise KeyboardInterrupt
