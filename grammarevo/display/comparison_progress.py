"""How far a comparison has come."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from grammarevo.comparison.comparison import Watcher
from grammarevo.comparison.trials import Trial
from grammarevo.display.text import console_on, counted, duration

QUIET_SECONDS = 5.0  # between plain lines of progress


@contextmanager
def watching(quiet: bool) -> Iterator[Watcher | None]:
    """A `progress` for `compare`, on standard error: a bar on a terminal, or else plain lines."""
    console = console_on(sys.stderr)
    columns = (TextColumn("{task.completed:,} of {task.total:,} runs"), BarColumn())
    clocks = (TimeElapsedColumn(), TimeRemainingColumn())
    live = console.is_interactive and not quiet
    bar = Progress(*columns, *clocks, console=console, transient=True, redirect_stdout=False)
    started = said = monotonic()

    def watch(finished: Sequence[Trial], planned: int) -> None:
        nonlocal said
        if not bar.tasks:
            bar.add_task("", total=planned, completed=len(finished))
            kept = f", of which {len(finished):,} are saved already" if finished else ""
            console.print(f"Comparing over {counted(planned, 'run')}{kept}.")
            if live:
                bar.start()
        bar.update(bar.task_ids[0], completed=len(finished))
        if not live and monotonic() - said >= QUIET_SECONDS:
            said = monotonic()
            console.print(f"{len(finished):,} of {planned:,} runs in {duration(said - started)}")

    try:
        yield None if quiet else watch
    finally:
        if live:
            bar.stop()
