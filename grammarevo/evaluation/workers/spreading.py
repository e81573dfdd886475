"""Choosing an executor of workers, and spreading long calls, such as whole runs, over one."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from time import monotonic
from typing import Any
from warnings import warn

from grammarevo.errors import RunError
from grammarevo.evaluation.alarm import STARTED, Stop
from grammarevo.evaluation.calls import HEARTBEAT
from grammarevo.evaluation.executors import Executor, Site, Task
from grammarevo.evaluation.workers.inheritance import forkable
from grammarevo.evaluation.workers.pool import Launcher, WorkerPool


def open_workers(
    shared: Any,
    problems: Sequence[Any],
    workers: int,
    cluster: Any,
    notify: Callable[[str], Any],
    copy_only: bool = False,
) -> Executor:
    """So many local workers, or a cluster's. Their tasks share this object, from these problems.

    One worker is a fork where that is safe: it starts at once, with all that the fitness has here.
    Several forks would share the positions of open files. `copy_only` is as in `pack`.
    """
    noisy = any(problem.noisy for problem in problems)
    if workers == 1 and cluster is None and (streams := forkable()):
        return WorkerPool(Launcher(shared, 1, noisy, streams))
    from grammarevo.evaluation.workers.pickling import pack  # a fork needs none of this

    pickled = pack(shared, problems, copy_only)
    if cluster is None:
        return WorkerPool(Launcher(pickled, workers, noisy))
    from grammarevo.evaluation.workers.cluster import Cluster

    return Cluster(pickled, cluster, notify)


def spread_calls(
    function: Callable[[Any, Any], Any],
    shared: Any,
    items: Iterable[Any],
    problems: Sequence[Any] = (),
    workers: int | None = None,
    cluster: Any = None,
) -> Generator[tuple[int, Any], None, None]:
    """Yield each item's index and `function(shared, item)`, as the calls finish.

    `shared` goes to each worker once, with the code of the `problems` in it.
    """
    if not workers and cluster is None:
        yield from enumerate(function(shared, item) for item in items)
        return
    waiting, running = deque(enumerate(items)), dict[Task, int]()
    executor = open_workers((function, shared), problems, workers or 0, cluster, warn)
    with closing(executor):
        while waiting or running:
            while waiting and len(running) < executor.slots():
                index, item = waiting.popleft()
                executor.start(task := Task(_apply, (item,)))
                running[task] = index
            for task, result in executor.wait(HEARTBEAT):
                if isinstance(result, Stop):
                    why = result.failure.detail if result.failure else "It ran out of memory."
                    raise RunError(
                        f"A run's process died. {why} "
                        "With a timeout set, such a call fails its own program only."
                    )
                yield running.pop(task), result


def _apply(site: Site, item: Any) -> Any:
    function, shared = site.shared
    site.board[STARTED] = monotonic()
    try:
        return function(shared, item)
    finally:
        site.board[STARTED] = 0.0
