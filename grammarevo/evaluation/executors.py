"""Where tasks run: the interface, and this process. `workers/` has the other places."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from grammarevo.evaluation.alarm import Alarm, Limits


@dataclass(eq=False)
class Site:
    """A process that runs tasks: what all its tasks share, and its board."""

    shared: Any
    board: Any
    cancelled: Callable[[], Any]

    @cached_property
    def alarm(self) -> Alarm:
        """Made on first use, since a task may be a whole run with an alarm of its own."""
        return Alarm(self.board, self.cancelled)

    def close(self) -> None:
        """Close its alarm, if it has one."""
        if "alarm" in vars(self):
            self.alarm.close()


@dataclass(eq=False, slots=True)
class Task:
    """The call `function(site, *arguments)`. A worker that ignores its limits is killed."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    limits: Limits = field(default_factory=Limits)
    fragile: bool = False  # a worker is replaced if one of these calls is stopped in it


class Executor(Protocol):
    """Runs tasks. The result of one whose process was killed or died is a `Stop`."""

    start_up: float
    """Seconds that may pass before the first task begins."""

    def slots(self) -> int:
        """How many tasks run at once."""

    def has_room(self) -> bool:
        """Whether to start another task."""

    def start(self, task: Task) -> None:
        """Begin a task."""

    def wait(self, seconds: float) -> list[tuple[Task, Any]]:
        """The tasks that have ended, with their results. Wait this long for one."""

    def cancel(self) -> list[tuple[Task, Any]]:
        """End all tasks now. Return those that have a result all the same."""

    def close(self) -> None:
        """Free whatever the executor holds."""


class InProcess:
    """Runs each task in the run's own thread, while it is waited for."""

    start_up = 0.0

    def __init__(self, shared: Any, cancelled: Callable[[], Any]) -> None:
        self.site = Site(shared, [0.0] * 3, cancelled)
        self.task: Task | None = None

    def slots(self) -> int:
        return 1

    def has_room(self) -> bool:
        return self.task is None

    def start(self, task: Task) -> None:
        self.task = task

    def wait(self, seconds: float) -> list[tuple[Task, Any]]:
        if not seconds or not (task := self.task):
            return []
        self.task = None
        return [(task, task.function(self.site, *task.arguments))]

    def cancel(self) -> list[tuple[Task, Any]]:
        self.task = None
        return []

    def close(self) -> None:
        self.site.close()
