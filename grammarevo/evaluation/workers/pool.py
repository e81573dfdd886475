"""Worker processes on this machine, each of which can be killed without harm to the others."""

import math
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any
from uuid import uuid4

import loky
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

from grammarevo.errors import RunError
from grammarevo.evaluation.scored import Failure
from grammarevo.evaluation.workers import child, warden
from grammarevo.evaluation.workers.parcel import Parcel

POLL = 0.05
FAREWELL = 1.0  # seconds for idle workers to end by themselves
THREAD_LIMITS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")


@dataclass(frozen=True)
class Task:
    """A function of `child` to run in a worker, with the most seconds that one call may take."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    timeout: float = math.inf


@dataclass(frozen=True)
class Lost:
    """A task that ended with its process, during the call of this index."""

    index: int
    failure: Failure


class _Context(LokyContext):
    """Keeps hold of the process that an executor starts, for its id and its exit status."""

    process: Any = None

    def Process(self, **keywords: Any) -> Any:
        self.process = LokyProcess(**keywords)
        return self.process


class _Worker:
    """An executor of one process: when a process dies, an executor fails all of its tasks."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.path = folder / f"{uuid4().hex}.board"
        self.path.write_bytes(bytes(24))
        self.board, self.context = child.open_board(self.path), _Context()
        self.alive = True
        self.executor = loky.ProcessPoolExecutor(
            1, context=self.context, env=environment, initializer=child.sign, initargs=(self.path,)
        )

    def running(self) -> tuple[int, float] | None:
        """The index of the call under way, and how long it has taken."""
        # The worker writes the time first, so an index is never paired with an earlier call's time.
        index, started = self.board[child.INDEX], self.board[child.STARTED]
        return (max(int(index), 0), monotonic() - started) if started else None

    def kill(self) -> None:
        alive, self.alive = self.alive, False
        if alive and self.context.process is not None and self.context.process.pid:
            warden.kill_tree(self.context.process.pid)
        self.executor.shutdown(kill_workers=True)
        self.path.unlink(missing_ok=True)

    def dismiss(self) -> None:
        """Ask an idle process to end, so that it can flush the user's files."""
        warden.kill_children(self.context.process.pid)
        self.executor.shutdown(wait=False)

    def crash(self) -> Failure:
        status = self.context.process.exitcode or 0
        how = f"exit status {status}" if status >= 0 else f"signal {-status}"
        name = f" ({signal.strsignal(-status)})" if status < 0 else ""
        return Failure("Crash", f"The call ended its process, with {how}{name}.")


class Pool:
    """Runs each task that a thread brings in a process, which has opened the parcel once."""

    def __init__(self, parcel: Parcel, size: int) -> None:
        threads = str(max(loky.cpu_count() // size, 1))
        names = [*(f"{each}_NUM_THREADS" for each in THREAD_LIMITS), "VECLIB_MAXIMUM_THREADS"]
        self.environment = {name: os.environ.get(name, threads) for name in names}
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="grammarevo-"))
            (self.folder / "parcel").write_bytes(pickle.dumps(parcel))
        except OSError as error:
            raise RunError(f"Workers need a temporary folder: {error}") from None
        self.warden = subprocess.Popen(
            [sys.executable, "-P", warden.__file__, str(self.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.idle: list[_Worker] = []
        self.busy: dict[str, _Worker] = {}
        self.lock, self.closed = Lock(), False

    def run(self, name: str, task: Task, unwanted: Callable[[], bool]) -> Any:
        """The task's result, or `Lost`. It is killed, and gives None, once it is `unwanted`."""
        for _ in range(3):  # a process may be killed from outside while it has no call
            with self.lock:
                if self.closed or unwanted():
                    return None
                worker = self.idle.pop() if self.idle else _Worker(self.folder, self.environment)
                self.busy[name] = worker
            try:
                return self._attend(worker, task, lambda: self.closed or unwanted())
            except futures.BrokenExecutor:
                call = worker.running()
                worker.kill()
                if call:
                    return Lost(call[0], worker.crash())
            finally:
                del self.busy[name]
                self._take_back(worker)
        raise RunError(f"Worker processes keep ending before any call. {worker.crash().detail}")

    def _attend(self, worker: _Worker, task: Task, unwanted: Callable[[], bool]) -> Any:
        future = worker.executor.submit(child.serve, worker.path, task.function, task.arguments)
        while not futures.wait([future], min(POLL, task.timeout)).done:
            call = worker.running()
            if unwanted():
                return worker.kill()
            # The executor misses a death for as long as a descendant keeps its pipe open.
            if call and worker.context.process.exitcode is not None:
                raise futures.BrokenExecutor
            if call and call[1] > task.timeout:
                worker.kill()
                return Lost(call[0], child.timed_out(task.timeout))
        return future.result()

    def _take_back(self, worker: _Worker) -> None:
        with self.lock:
            if worker.alive and not self.closed:
                self.idle.append(worker)
                return
        worker.kill()

    def running(self) -> dict[str, tuple[int, float]]:
        """For each task with a call under way: the call's index, and how long it has taken."""
        calls = {name: worker.running() for name, worker in list(self.busy.items())}
        return {name: call for name, call in calls.items() if call}

    def close(self) -> None:
        """End every worker."""
        with self.lock:
            self.closed, idle, self.idle = True, self.idle, []
        for worker in idle:
            worker.dismiss()
        until = monotonic() + FAREWELL
        for worker in idle:
            wait([worker.context.process.sentinel], max(until - monotonic(), 0))
            worker.kill()
        self.warden.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)
