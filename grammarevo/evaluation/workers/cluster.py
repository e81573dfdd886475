"""Slots on a Dask cluster. Each of its threads attends to a process, as a local slot does."""

import logging
import multiprocessing
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any
from uuid import uuid4

from grammarevo.errors import GrammarevoError, InputError, RunError, require
from grammarevo.evaluation.workers.parcel import Parcel
from grammarevo.evaluation.workers.pool import Pool, Task

CONNECT_SECONDS = 10
CENSUS_SECONDS = 1.0

# On a Dask worker: the pool of each run that is using it.
_pools: dict[str, Pool] = {}
_lock = Lock()


class DaskCrew:
    """Places tasks itself: Dask would crowd them on the workers that have the parcel already."""

    def __init__(self, parcel: Parcel, cluster: Any, say: Callable[[str], Any]) -> None:
        self.client, self.owned = _connect(cluster), isinstance(cluster, str)
        self.say, self.run = say, uuid4().hex
        self.finished: SimpleQueue[str] = SimpleQueue()
        self.tasks: dict[str, tuple[str | None, Any]] = {}
        self.threads: dict[str, int] = {}
        self.counted = -CENSUS_SECONDS
        # As a task, not scattered, the parcel is kept by the scheduler and outlives any worker.
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self.parcel = self.client.submit(_arrive, parcel, key=f"grammarevo_parcel-{self.run}")

    def slots(self) -> int:
        if monotonic() > self.counted + CENSUS_SECONDS:
            had_workers = bool(self.threads) or self.counted < 0
            with self._connected():
                self.threads, self.counted = self.client.nthreads(), monotonic()
            if had_workers and not self.threads:
                self.say("The cluster has no workers. Waiting for one to join.")
        return sum(self.threads.values())

    def start(self, name: str, task: Task) -> None:
        load = Counter(address for address, _ in self.tasks.values())
        address = min(self.threads, key=lambda each: load[each] / self.threads[each], default=None)
        with self._connected():
            future = self.client.submit(
                _run,
                self.parcel,
                self.run,
                name,
                task,
                key=f"grammarevo-{uuid4().hex}",
                workers=address and [address],
                allow_other_workers=bool(address),
            )
        self.tasks[name] = address, future
        future.add_done_callback(lambda _: self.finished.put(name))

    def collect(self, name: str) -> Any:
        with self._connected():
            result = self.tasks.pop(name)[1].result()
        if isinstance(result, Exception):
            raise result
        return result

    def cancel(self, name: str) -> None:
        self.tasks.pop(name)[1].release()

    def running(self) -> dict[str, tuple[int, float]]:
        return {name: call for each in self._on_workers(_running) for name, call in each.items()}

    def close(self) -> None:
        self._on_workers(_close)
        for name in list(self.tasks):
            self.cancel(name)
        self.parcel.release()
        if self.owned:
            # A client that is trying to reconnect logs a traceback as it closes.
            with require("distributed.utils", "cluster").silence_logging_cmgr(logging.CRITICAL):
                self.client.close()

    def _on_workers(self, function: Callable[[str], Any]) -> list[Any]:
        with suppress(RunError), self._connected():
            answers = self.client.run(function, self.run, on_error="ignore", callback_timeout=5)
            return list(answers.values())
        return []

    @contextmanager
    def _connected(self) -> Iterator[None]:
        distributed = require("distributed", "cluster")
        if self.client.status != "running":
            raise RunError("The connection to the cluster was lost.")
        try:
            yield
        except distributed.KilledWorker as error:
            raise RunError(f"The cluster's workers keep dying. {error}") from None
        except (OSError, CancelledError) as error:
            raise RunError(f"The connection to the cluster was lost: {error}") from None


def _connect(cluster: Any) -> Any:
    distributed = require("distributed", "cluster")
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


def _arrive(parcel: Parcel) -> Parcel:
    return parcel


def _run(parcel: Parcel, run: str, name: str, task: Task) -> Any:
    distributed = require("distributed", "cluster")
    worker = distributed.get_worker()
    key = worker.get_current_task()

    def unwanted() -> bool:
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    with _lock:
        if run not in _pools:
            multiprocessing.current_process().daemon = False  # or it may not have children
            _pools[run] = Pool(parcel, worker.state.nthreads)
            # If the run is killed, the scheduler drops its parcel, and the processes go with it.
            weakref.finalize(
                parcel, lambda: Thread(target=_close, args=[run]).start()
            ).atexit = False
        pool = _pools[run]
    try:
        return pool.run(name, task, unwanted)
    except GrammarevoError as error:  # Dask would log it as a fault of the worker
        return error


def _running(run: str) -> dict[str, tuple[int, float]]:
    return pool.running() if (pool := _pools.get(run)) else {}


def _close(run: str) -> None:
    if pool := _pools.pop(run, None):
        pool.close()
