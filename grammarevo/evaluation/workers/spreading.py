"""Long calls, such as whole runs, spread over local processes or a cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from queue import Empty
from typing import Any
from warnings import warn

from grammarevo.errors import RunError
from grammarevo.evaluation.scored import HEARTBEAT
from grammarevo.evaluation.workers.sources import words_in


def spread_calls(
    function: Callable[[Any, Any], Any],
    shared: Any,
    items: Iterable[Any],
    workers: int | None = None,
    cluster: Any = None,
) -> Generator[tuple[int, Any], None, None]:
    """Yield each item's index and `function(shared, item)`, as the calls finish.

    `shared` is a problem, or a collection of them. It goes to each worker once, with its code.
    """
    if workers is None and cluster is None:
        yield from enumerate(function(shared, item) for item in items)
        return
    from grammarevo.evaluation.workers import child
    from grammarevo.evaluation.workers.crew import hire, worker_count
    from grammarevo.evaluation.workers.parcel import pack
    from grammarevo.evaluation.workers.pool import Lost, Task

    workers, waiting, out = worker_count(workers, cluster), deque(enumerate(items)), 0
    with closing(hire(pack((function, shared), _words(shared)), workers, cluster, warn)) as crew:
        while waiting or out:
            while waiting and out < crew.slots():
                index, item = waiting.popleft()
                crew.start(str(index), Task(child.apply, (item,)))
                out += 1
            try:
                name = crew.finished.get(timeout=HEARTBEAT)
            except Empty:
                continue
            result, out = crew.collect(name), out - 1
            if isinstance(result, Lost):
                raise RunError(
                    f"A run's process died. {result.failure.detail} "
                    "With a timeout set, such a call fails its own program only."
                )
            yield int(name), result


def _words(shared: Any) -> set[str]:
    words, queue = set(), [shared]
    for each in queue:
        if isinstance(each, list | tuple | Mapping):
            queue += each.values() if isinstance(each, Mapping) else each
        elif hasattr(each, "grammar"):
            words |= words_in(each.grammar)
    return words
