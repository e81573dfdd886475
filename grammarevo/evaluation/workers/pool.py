"""Worker processes on this machine, each of which can be killed without harm to the others."""

import multiprocessing
import os
import pickle
import random
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import count
from multiprocessing.connection import wait
from pathlib import Path
from time import monotonic
from typing import Any

import psutil

from grammarevo.errors import GrammarevoError, InputError, RunError, whole_number
from grammarevo.evaluation.alarm import CANCELLED, INDEX, STARTED, Cause, Monitor, Stop
from grammarevo.evaluation.calls import CRASH, Failure
from grammarevo.evaluation.executors import Task
from grammarevo.evaluation.function import Report
from grammarevo.evaluation.workers import reaper, worker
from grammarevo.evaluation.workers.inheritance import Streams, forking

MOST_WORKERS = 1_024
GRACE = 0.04  # seconds past its limit in which a worker may stop a call by itself
CANCEL_SECONDS = 0.2  # in which it may give up a task by itself
FAREWELL = 1.0  # seconds for idle workers to end by themselves
START_UP = 20.0  # seconds for a new process to load a problem
MOST_FALSE_STARTS = 3
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")


def core_count() -> int:
    """The cores that this process may use, within a container's quota."""
    import loky

    return loky.cpu_count()


def worker_count(workers: Any, cluster: Any) -> int | None:
    """Check the options, and return the number of local workers that they ask for."""
    if workers is None:
        return None
    if cluster is not None:
        raise InputError("Give workers or a cluster, not both. A cluster uses all of its slots.")
    return core_count() if workers == -1 else whole_number("workers", workers, 0, MOST_WORKERS)


class Launcher:
    """Starts workers, and sees that none outlives this process.

    `shared` is what their tasks share. Given this process's `streams`, the one worker is a fork.
    Otherwise `shared` is `Pickled`, for new processes. With `noisy`, no two draw alike.
    """

    def __init__(
        self,
        shared: Any,
        size: int,
        noisy: bool,
        streams: Streams | None = None,
        first_serial: int = 0,
    ) -> None:
        self.shared, self.size, self.noisy, self.streams = shared, size, noisy, streams
        self.forks, self.serials = streams is not None, count(first_serial)
        self.folders: list[Path] = []
        if not self.forks:
            contents = pickle.dumps(shared)
            try:
                self.folders.append(Path(tempfile.mkdtemp(prefix="grammarevo-")))
                (self.folders[0] / "shared").write_bytes(contents)
            except OSError as error:
                raise RunError(f"Workers need a temporary folder: {error}") from None
        self.reaper = subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, *self.folders],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def launch(self) -> tuple[Any, Any, Any]:
        """A new worker's process, this end of its pipe, and the memory of its board."""
        (ours, theirs), serial = multiprocessing.Pipe(), next(self.serials)
        process: Any
        if self.streams:
            memory = worker.map_board(None)
            self.streams.flush()  # or both processes would write what is buffered
            inherited = (self.streams, random.getstate(), [ours, self.reaper.stdin])
            process = multiprocessing.get_context("fork").Process(
                target=worker.run_forked,
                args=(theirs, memory, self.shared, serial, self.noisy, *inherited),
            )
        else:
            from loky.backend.process import LokyProcess  # needs no `__main__` guard in a script

            board = self.folders[0] / f"{serial}.board"
            board.write_bytes(bytes(worker.BOARD_BYTES))
            memory, threads = worker.map_board(board), str(max(core_count() // self.size, 1))
            names = [*(f"{each}_NUM_THREADS" for each in THREAD_LIMITS), "VECLIB_MAXIMUM_THREADS"]
            process = LokyProcess(
                target=worker.run_spawned,
                args=(theirs, board, board.with_name("shared"), serial, self.noisy),
                env={name: os.environ.get(name, threads) for name in names},
            )
        with forking():
            process.start()
        theirs.close()
        self.tell_reaper(process.pid)
        return process, ours, memory

    def tell_reaper(self, pid: int) -> None:
        """Say that a worker has started or, by its negative id, ended."""
        with suppress(OSError, ValueError):  # the reaper was killed, or is closed
            assert self.reaper.stdin
            self.reaper.stdin.write(b"%d\n" % pid)

    def close(self) -> None:
        """Kill the workers that are left, and remove their files."""
        self.reaper.communicate()


class Slot:
    """Runs one task at a time in a worker, and replaces that worker when it must."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher = launcher
        self.process: Any = None
        self.task: Task | None = None
        self.false_starts = 0  # workers in a row that ended outside any call

    def launch(self) -> None:
        """Start its worker, which says when it is ready."""
        self.process, self.pipe, self.memory = self.launcher.launch()
        self.board, self.ready = memoryview(self.memory).cast("d"), False
        self.warm = False  # a call has returned in it
        self.monitor = Monitor(self.board, self.process.pid)

    def start(self, task: Task) -> None:
        """Give it a task."""
        self.task = task
        if self.process is None:
            self.launch()
        elif self.ready:
            self.board[CANCELLED] = 0
            with suppress(OSError):  # it has died, which `poll` finds
                self.pipe.send((task.function, task.arguments))

    def poll(self, readable: bool) -> tuple[Task, Any] | None:
        """The task and its result, if it has ended. `readable` is said of the pipe."""
        assert self.task
        task, result = self.task, None
        with suppress(EOFError, OSError, psutil.Error):
            if readable:
                return self._receive(task, self.pipe.recv())
            # The pipe does not show a death while a descendant keeps it open.
            alive = self.process.exitcode is None
            if alive and not (result := self.monitor.overrun(task.limits.lenient, GRACE)):
                return None
        started, index = self.board[STARTED], int(self.board[INDEX])
        self.process.join(0 if result else GRACE)
        crash = _crash(self.process.exitcode or 0)
        self.kill()
        if result or started:
            self.task, self.false_starts = None, 0
            return task, result or Stop(Cause.FAILED, index, monotonic() - started, failure=crash)
        self.false_starts += 1  # a worker may be killed from outside while it has no call
        if self.false_starts == MOST_FALSE_STARTS:
            raise RunError(f"Worker processes keep ending outside any call. {crash.detail}")
        self.start(task)
        return None

    def _receive(self, task: Task, result: Any) -> tuple[Task, Any] | None:
        if isinstance(result, GrammarevoError):
            self.task = None
            raise result
        if not self.ready:
            self.ready = True
            self.start(task)
            return None
        self.task, self.false_starts = None, 0
        outcomes, stop = result if isinstance(result, Report) else (None, None)
        self.warm |= outcomes is not None
        if stop is None or stop.cause is Cause.FAILED:
            return task, result
        # A stopped call may have left half done some set-up, or an exchange with another process.
        if task.fragile or not self.warm or not stop.busy or self._has_children():
            self.kill()
        return task, result

    def _has_children(self) -> bool:
        with suppress(psutil.Error):
            return bool(self.monitor.process.children())
        return True

    def abandon(self) -> tuple[Task, Stop] | None:
        """Kill a worker that has not given up its task. Return the call that it was in."""
        task, self.task = self.task, None
        if not task or not self.ready:
            return None
        started, index = self.board[STARTED], int(self.board[INDEX])
        self.kill()
        return (task, Stop(Cause.CANCELLED, index, monotonic() - started)) if started else None

    def dismiss(self) -> None:
        """Ask the worker to end. An idle one does so by itself, and flushes the user's files."""
        if self.process is not None:
            with suppress(psutil.Error):
                for child in self.monitor.process.children():
                    reaper.kill_tree(child.pid)
            self.pipe.close()

    def kill(self, patience: float = 0.0) -> None:
        """End the worker and all that it has started, unless it ends within `patience` seconds."""
        if (process := self.process) is None:
            return
        self.process = None
        if patience > 0 and self.ready and not self.task:
            wait([process.sentinel], patience)
        reaper.kill_tree(process.pid)
        process.join()
        self.launcher.tell_reaper(-process.pid)
        self.pipe.close()
        self.board.release()
        self.memory.close()  # Windows can't remove a file that is mapped


class WorkerPool:
    """The executor of this machine's workers. The run's own thread attends to them as it waits."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher, self.all = launcher, [Slot(launcher) for _ in range(launcher.size)]
        self.start_up = 0.0 if launcher.forks else START_UP
        for slot in () if launcher.forks else self.all:  # they load while the run is set up
            slot.launch()

    def slots(self) -> int:
        return len(self.all)

    def has_room(self) -> bool:
        return any(slot.task is None for slot in self.all)

    def start(self, task: Task) -> None:
        idle = [slot for slot in self.all if slot.task is None]
        max(idle, key=lambda slot: slot.process is not None and slot.ready).start(task)

    def wait(self, seconds: float) -> list[tuple[Task, Any]]:
        return attend(self.all, seconds)

    def cancel(self) -> list[tuple[Task, Any]]:
        return cancel(self.all)

    def close(self) -> None:
        close(self.all, self.launcher)


def attend(slots: list[Slot], seconds: float) -> list[tuple[Task, Any]]:
    """The tasks of these slots that end within so many seconds; it returns at the first."""
    until = monotonic() + seconds
    while busy := [slot for slot in slots if slot.task]:
        tick = min(slot.task.limits.tick for slot in busy if slot.task)
        readable = wait([slot.pipe for slot in busy], max(min(until - monotonic(), 2 * tick), 0))
        ended = [each for slot in busy if (each := slot.poll(slot.pipe in readable))]
        if ended or monotonic() >= until:
            return ended
    return []


def cancel(slots: list[Slot]) -> list[tuple[Task, Any]]:
    """End these slots' tasks, and return those that have a result all the same."""
    begun = [slot for slot in slots if slot.task and slot.ready]
    ended, until = [], monotonic() + CANCEL_SECONDS
    for slot in begun:
        slot.board[CANCELLED] = 1
    while any(slot.task for slot in begun) and (left := until - monotonic()) > 0:
        ended += attend(begun, left)
    return ended + [each for slot in slots if (each := slot.abandon())]


def close(slots: list[Slot], launcher: Launcher) -> None:
    """End every worker."""
    for slot in slots:
        slot.dismiss()
    until = monotonic() + FAREWELL
    for slot in slots:
        slot.kill(until - monotonic())
    launcher.close()


def _crash(status: int) -> Failure:
    how = f"exit status {status}" if status >= 0 else f"signal {-status}"
    name = f" ({signal.strsignal(-status)})" if status < 0 else ""
    return Failure(CRASH, f"The call ended its process, with {how}{name}.")
