"""The executor of a Dask cluster. Each of the cluster's threads attends to a slot's worker."""

import logging
import multiprocessing
import secrets
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any
from uuid import uuid4

from grammarevo.errors import GrammarevoError, InputError, RunError, require
from grammarevo.evaluation.calls import HEARTBEAT
from grammarevo.evaluation.executors import Task
from grammarevo.evaluation.workers import pool
from grammarevo.evaluation.workers.pickling import Pickled

distributed: Any = require("distributed", "cluster")

CONNECT_SECONDS = 10
CENSUS_SECONDS = 1.0
TASKS_A_SLOT = 2  # one is queued behind each that runs, so that no slot waits for the network


class Cluster:
    """Places tasks itself: Dask would crowd them on the workers that have the problem already."""

    start_up = 60.0

    def __init__(self, pickled: Pickled, cluster: Any, notify: Callable[[str], Any]) -> None:
        self.client, self.owned = _connect(cluster), isinstance(cluster, str)
        self.notify, self.run = notify, uuid4().hex
        self.finished: SimpleQueue[Task] = SimpleQueue()
        self.tasks: dict[Task, tuple[str | None, Any]] = {}
        self.threads: dict[str, int] = {}
        self.counted = -CENSUS_SECONDS
        # As a task, not scattered, the problem is kept by the scheduler and outlives any worker.
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self.client.register_plugin(_Cancellations())
            self.pickled = self.client.submit(_keep, pickled, key=f"grammarevo_problem-{self.run}")

    def slots(self) -> int:
        if monotonic() > self.counted + CENSUS_SECONDS:
            had_workers = bool(self.threads) or self.counted < 0
            with self._connected():
                self.threads, self.counted = self.client.nthreads(), monotonic()
            if had_workers and not self.threads:
                self.notify("The cluster has no workers. Waiting for one to join.")
        return sum(self.threads.values())

    def has_room(self) -> bool:
        return len(self.tasks) < TASKS_A_SLOT * self.slots()

    def start(self, task: Task) -> None:
        load = Counter(address for address, _ in self.tasks.values())
        address = min(self.threads, key=lambda each: load[each] / self.threads[each], default=None)
        key = f"grammarevo-{uuid4().hex}"
        with self._connected():
            future = self.client.submit(
                _run,
                *(self.pickled, self.run, key, self.threads.get(address or "", 1), task),
                key=key,
                workers=address and [address],
                allow_other_workers=bool(address),
            )
        self.tasks[task] = address, future
        future.add_done_callback(lambda _: self.finished.put(task))

    def wait(self, seconds: float) -> list[tuple[Task, Any]]:
        ended: list[Task] = []
        with suppress(Empty):
            while True:
                ended.append(self.finished.get(timeout=0 if ended else seconds))
        ended = [task for task in ended if task in self.tasks]
        with self._connected():
            results = (
                self.client.gather([self.tasks.pop(task)[1] for task in ended]) if ended else []
            )
        for error in results:
            if isinstance(error, GrammarevoError):
                raise error
        return list(zip(ended, results))

    def cancel(self) -> list[tuple[Task, Any]]:
        while self.tasks:
            self.tasks.popitem()[1][1].release()
        return []

    def close(self) -> None:
        self.cancel()
        with suppress(RunError), self._connected():
            self.client.run(_close, self.run, on_error="ignore", callback_timeout=5)
        self.pickled.release()
        if self.owned:
            # A client that is trying to reconnect logs a traceback as it closes.
            logger = logging.getLogger("distributed")
            level = logger.level
            logger.setLevel(logging.CRITICAL)
            self.client.close()
            logger.setLevel(level)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self.client.status != "running":
            raise RunError("The connection to the cluster was lost.")
        try:
            yield
        except distributed.KilledWorker as error:
            raise RunError(f"The cluster's workers keep dying. {error}") from None
        except (OSError, CancelledError) as error:
            raise RunError(f"The connection to the cluster was lost: {error}") from None


def _connect(cluster: Any) -> Any:
    if isinstance(cluster, distributed.Client):
        return cluster
    if not isinstance(cluster, str) or not cluster.strip():
        raise InputError(f"cluster must be an address or a distributed.Client, not {cluster!r}.")
    try:
        return distributed.Client(cluster.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {cluster} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None


# All that follows runs on a Dask worker.


@dataclass
class _RunSlots:
    launcher: pool.Launcher
    idle: list[pool.Slot] = field(default_factory=list)


_runs: dict[str, _RunSlots] = {}
_wanted: set[str] = set()  # the keys of the tasks that are running and have not been cancelled
_lock = Lock()


class _Cancellations(distributed.WorkerPlugin):
    """Hears of cancelled tasks, such as those of a run that was killed."""

    name, idempotent = "grammarevo-cancellations", True

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "cancelled":
            _wanted.discard(key)


def _keep(pickled: Pickled) -> Pickled:
    return pickled


def _run(pickled: Pickled, run: str, key: str, threads: int, task: Task) -> Any:
    with _lock:
        _wanted.add(key)
        if run not in _runs:
            multiprocessing.current_process().daemon = False  # or it may not have children
            serial = 1 + secrets.randbelow(1 << 62)  # no other machine's workers have these
            _runs[run] = _RunSlots(
                pool.Launcher(pickled, threads, pickled.noisy, first_serial=serial)
            )
            # If the run is killed, the scheduler drops its problem, and the workers go with it.
            weakref.finalize(pickled, Thread(target=_close, args=[run]).start).atexit = False
        slots = _runs[run]
        slot = slots.idle.pop() if slots.idle else pool.Slot(slots.launcher)
        slot.start(task)
    try:
        while key in _wanted and run in _runs:
            for _, result in pool.attend([slot], HEARTBEAT):
                return result
        return pool.cancel([slot])
    except GrammarevoError as error:  # Dask would log it as a fault of the worker
        return error
    finally:
        with _lock:
            _wanted.discard(key)
            if run in _runs:
                slots.idle.append(slot)
            else:
                slot.kill()


def _close(run: str) -> None:
    with _lock:
        slots = _runs.pop(run, None)
    if slots:
        pool.close(slots.idle, slots.launcher)
