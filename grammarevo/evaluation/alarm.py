"""The one way to stop a call.

The process that makes a call posts its start on a board. A `Monitor` reads the board, and says
when the call is past its limits or no longer wanted. In the calling process an `Alarm` then raises
`Stopped` in the call. If that process is a worker and the call goes on, its pool kills it.
"""

import ctypes
import math
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from time import monotonic, process_time
from traceback import walk_tb
from types import FrameType
from typing import Any, NamedTuple

import psutil

from grammarevo.evaluation.calls import Failure, is_evolved, is_installed, user_frames

STARTED, INDEX, CANCELLED = range(3)
"""A board's numbers: when the call began, or 0; its place in its task; whether to give it up."""

SHORTEST_TICK, LONGEST_TICK = 0.002, 0.05
BUSY_SHARE = 0.1  # of one core; a call that uses less is waiting for something else
LOW_MEMORY = 0.15  # of the machine's
# Big-number arithmetic and regular expressions let no other thread run, but do run a signal's
# handler. This is the signal of the CPU timer, since fitness functions often use SIGALRM.
TICK = getattr(signal, "SIGVTALRM", None)


class Stopped(BaseException):
    """Raised in a call to end it."""


class Limits(NamedTuple):
    """The seconds that one call may take: on the clock, and of work if it keeps a core busy."""

    seconds: float = math.inf
    busy_seconds: float = math.inf
    own_seconds: float = 0.0  # outside evolved code it gets this much work, if that is more

    @property
    def lenient(self) -> "Limits":
        """The limits of a call that is not known to be in evolved code."""
        return Limits(self.seconds, max(self.busy_seconds, self.own_seconds))

    @property
    def tick(self) -> float:
        """How often to look at such a call."""
        return min(max(min(self.seconds, self.busy_seconds) / 8, SHORTEST_TICK), LONGEST_TICK)


class Cause(Enum):
    """Why a call ended with no score."""

    TIME = auto()
    MEMORY = auto()
    CANCELLED = auto()
    INTERRUPTED = auto()  # the call raised KeyboardInterrupt
    FAILED = auto()  # it ended its process, or it was a whole batch and raised


@dataclass(frozen=True)
class Stop:
    """A call that ended its task early."""

    cause: Cause
    index: int
    seconds: float
    busy: bool = True
    place: str = "compiled code"  # the line of the fitness that it had reached
    in_library: bool = False  # it was in an installed library, and not by way of evolved code
    failure: Failure | None = None  # for FAILED


class Monitor:
    """Judges the calls of one process."""

    def __init__(self, board: Any, pid: int | None = None) -> None:
        self.board, self.process, self.own = board, psutil.Process(pid), pid is None
        self.started = 0.0  # of the call that was seen last
        self.since = self.cpu = self.memory = 0.0  # as they stood when it was seen again

    def overrun(self, limits: Limits, grace: float = 0.0) -> Stop | None:
        """Why the call under way must end, if it must."""
        # The index is written first, so a call's time is never paired with an earlier index.
        started, index, now = self.board[STARTED], int(self.board[INDEX]), monotonic()
        if not started or started != self.board[STARTED]:
            return None
        seconds = now - started
        if started != self.started:  # most calls are seen once at most, and cost no more than this
            self.started, self.since = started, 0.0
            return Stop(Cause.TIME, index, seconds) if seconds > limits.seconds + grace else None
        cpu = process_time() if self.own else sum(self.process.cpu_times()[:2])
        memory = self.process.memory_info().rss
        if not self.since:
            self.since, self.cpu, self.memory = now, cpu, memory
        busy = cpu - self.cpu > BUSY_SHARE * (now - self.since)
        # On a loaded machine a call gets less than a core, and many threads get more.
        worked = min(self.since - started + cpu - self.cpu, seconds)
        if busy and worked > limits.busy_seconds + grace:
            return Stop(Cause.TIME, index, worked)
        if seconds > limits.seconds + grace:
            return Stop(Cause.TIME, index, seconds, busy)
        if (grown := memory - self.memory) > 0:
            machine = psutil.virtual_memory()
            if machine.available < min(LOW_MEMORY * machine.total, 4 * grown):
                return Stop(Cause.MEMORY, index, seconds)
        return None


class Alarm:
    """Stops the calls of the thread that makes it, until it is closed.

    In the main thread of a POSIX system it does so by a signal. Elsewhere it can stop only a call
    that is running Python code.
    """

    def __init__(self, board: Any, cancelled: Callable[[], Any]) -> None:
        self.board, self.cancelled, self.monitor = board, cancelled, Monitor(board)
        self.limits = Limits()
        self.until = math.inf  # when the task is to end, once its call under way has
        self.stop: Stop | None = None  # what it has stopped in this task
        self.raised: BaseException | None = None
        self._thread, self._tick = threading.get_ident(), 0.0
        self._closed, self._undo = threading.Event(), ExitStack()
        main = threading.current_thread() is threading.main_thread()
        self._signal = TICK if TICK and main and signal.getsignal(TICK) == signal.SIG_DFL else None
        if self._signal:
            self._undo.callback(
                signal.signal, self._signal, signal.signal(self._signal, self._on_tick)
            )
            self._undo.callback(signal.signal, self._signal, signal.SIG_IGN)  # drops a pending one
            self._undo.callback(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
            signal.siginterrupt(self._signal, False)
        watcher = threading.Thread(target=self._watch, name="grammarevo-alarm", daemon=True)
        watcher.start()
        self._undo.callback(watcher.join)
        self._undo.callback(self._closed.set)

    def set(self, limits: Limits, seconds: float) -> None:
        """Begin a task, whose calls have these limits and begin within so many seconds."""
        if self.stop and self._signal:
            signal.siginterrupt(self._signal, False)
        self.limits, self.until, self.stop, self.raised = limits, monotonic() + seconds, None, None
        if self._signal and (tick := limits.tick) != self._tick:
            self._tick = tick
            signal.setitimer(signal.ITIMER_VIRTUAL, tick, tick)

    def located(self, stop: Stop) -> Stop:
        """A stop, with where the call had got to."""
        frames = self.raised and user_frames(self.raised)
        if not frames:
            return stop
        files = [frame.f_code.co_filename for frame, _ in walk_tb(frames)]
        in_library = any(map(is_installed, files[1:-1])) and not any(map(is_evolved, files))
        place = f"line {frames.tb_lineno} of {files[0]}"
        return Stop(stop.cause, stop.index, stop.seconds, stop.busy, place, in_library)

    def close(self) -> None:
        """Give the signal and the timer back."""
        self._undo.close()

    def _due(self, in_program: bool = False) -> Stop | None:
        if not (started := self.board[STARTED]):
            return None
        if self.cancelled() and not self.stop:
            return Stop(Cause.CANCELLED, int(self.board[INDEX]), monotonic() - started)
        limits = self.limits if in_program else self.limits.lenient
        return self.stop or self.monitor.overrun(limits)  # a call may have caught the first

    def _on_tick(self, _: int, frame: FrameType | None) -> None:
        if stop := self._due(frame is not None and is_evolved(frame.f_code.co_filename)):
            self.stop, self.until, self.raised = stop, 0.0, Stopped()
            raise self.raised

    def _watch(self) -> None:
        """The CPU timer is silent while a call waits, so a thread looks too."""
        while not self._closed.wait(
            (Limits(self.limits.seconds) if self._signal else self.limits).tick
        ):
            started = self.board[STARTED]
            if not (stop := self._due()):
                continue
            if self._signal:
                signal.siginterrupt(self._signal, True)
                signal.pthread_kill(self._thread, self._signal)
            elif started == self.board[STARTED]:
                self.stop, self.until = stop, 0.0
                thread, error = ctypes.c_ulong(self._thread), ctypes.py_object(Stopped)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
