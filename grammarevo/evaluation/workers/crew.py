"""Slots that run tasks: the interface, and the slots of this machine."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, Protocol

import loky

from grammarevo.errors import InputError, whole_number
from grammarevo.evaluation.workers.parcel import Parcel
from grammarevo.evaluation.workers.pool import Pool, Task

MOST_WORKERS = 1_024


class Crew(Protocol):
    """Runs named tasks, one to a slot. Each name comes out of `finished` when its task ends."""

    finished: SimpleQueue[str]

    def slots(self) -> int:
        """How many tasks can run at once."""

    def start(self, name: str, task: Task) -> None:
        """Begin a task, or queue it until a slot is free."""

    def collect(self, name: str) -> Any:
        """A finished task's result, or `Lost`; or raise its error."""

    def cancel(self, name: str) -> None:
        """Kill a task. Its name may still come out of `finished`."""

    def running(self) -> dict[str, tuple[int, float]]:
        """As `Pool.running`."""

    def close(self) -> None:
        """End every task and process."""


def hire(parcel: Parcel, workers: int | None, cluster: Any, say: Callable[[str], Any]) -> Crew:
    """The crew that these options ask for. `say` gets news for the user."""
    if cluster is None:
        return LocalCrew(parcel, worker_count(workers, cluster) or 1)
    from grammarevo.evaluation.workers.cluster import DaskCrew

    return DaskCrew(parcel, cluster, say)


def worker_count(workers: Any, cluster: Any) -> int | None:
    """Check the options, and return the number of local workers that they ask for."""
    if workers is None:
        return None
    if cluster is not None:
        raise InputError("Give workers or a cluster, not both. A cluster uses all of its slots.")
    return loky.cpu_count() if workers == -1 else whole_number("workers", workers, 1, MOST_WORKERS)


class LocalCrew:
    """A thread for each slot attends to a worker process."""

    def __init__(self, parcel: Parcel, size: int) -> None:
        self.size, self.pool, self.threads = size, Pool(parcel, size), ThreadPoolExecutor(size)
        self.finished: SimpleQueue[str] = SimpleQueue()
        self.tasks: dict[str, Future[Any] | None] = {}
        self.running = self.pool.running

    def slots(self) -> int:
        return self.size

    def start(self, name: str, task: Task) -> None:
        self.tasks[name] = None  # the thread may look before `submit` returns
        future = self.threads.submit(self.pool.run, name, task, lambda: name not in self.tasks)
        self.tasks[name] = future
        future.add_done_callback(lambda _: self.finished.put(name))

    def collect(self, name: str) -> Any:
        future = self.tasks.pop(name)
        return future and future.result()

    def cancel(self, name: str) -> None:
        del self.tasks[name]

    def close(self) -> None:
        self.tasks.clear()
        self.threads.shutdown(cancel_futures=True)
        self.pool.close()
