"""Progress on standard error: a live display on a terminal, and plain lines anywhere else."""

import math
import sys
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Thread
from time import monotonic
from typing import Any, Self

from numba.core import event
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from grammarevo.display.programs import without_shared_lines
from grammarevo.display.relay import relayed
from grammarevo.display.text import console_on, counted, duration, number, one_line, plain
from grammarevo.evaluation.repeated_warnings import warnings_once
from grammarevo.programs.sampling import sample
from grammarevo.search.ask_tell import Search, run_of
from grammarevo.search.run import Run

TICK = 0.2  # seconds between redraws
FIRST_LINE, LONGEST_SILENCE = 1.0, 60.0  # plain lines thin out from one to the other
LOOKING_SHARE = 0.01  # of the run's time, at most, goes on finding the best so far
RATE_TICKS = 50
SAMPLES = 16  # the lines that all of these begin with are taken for the grammar's preamble
COMPILING = "Compiling for this machine. Later runs skip this step."


class Progress:
    """Pass it as `progress=` to `solve`, inside its `with` block. It can watch several runs.

    The search's own calls only note the best so far. A thread does the drawing, so that the
    display keeps moving during a slow fitness call.
    """

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.console = console_on(sys.stderr)
        self._run: Run | None = None
        self.folder: Path | None = None
        """Where the run is saved, to be told when it starts."""
        self._noticed = 0
        self._best: tuple[float, str | None] = (math.nan, None)
        self._readings: deque[tuple[float, int]] = deque(maxlen=RATE_TICKS)
        self._samples: list[str] = []
        self._next_look = 0.0
        self._next_line = FIRST_LINE
        self._compiling = _Compiling(self)
        self._live: Live | None = None
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        self._closing.enter_context(warnings_once())
        if self.quiet:
            return self
        self._closing.enter_context(event.install_listener("numba:compile", self._compiling))
        if self.console.is_interactive:
            live = Live(
                console=self.console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._live = self._closing.enter_context(live)
            self.console.show_cursor()  # a fitness that crashes the process would leave it hidden
        stop = Event()
        ticker = Thread(
            target=self._tick_until, args=(stop,), name="grammarevo-progress", daemon=True
        )
        ticker.start()
        self._closing.callback(ticker.join)
        self._closing.callback(stop.set)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def __call__(self, search: Search) -> None:
        run = run_of(search)
        if run is not self._run:
            self._begin(run)
        while self._noticed < len(run.notices):
            self.warn(run.notices[self._noticed])
            self._noticed += 1
        if self.quiet or (now := monotonic()) < self._next_look:
            return
        winner = run.state.winner()
        for cost, text in zip(winner.scores.costs, winner.programs.texts()):
            self._best = (float(cost * run.state.signs[0]) + 0.0, self._gist(run, text))
        if self._best[1] is not None:
            self._next_look = now + min(max(TICK, (monotonic() - now) / LOOKING_SHARE), 2.0)

    def expect_workers(self) -> None:
        """Keep what they print clear of the display. Call this before they start.

        It is only for runs with workers, since this process's last words would be lost in a crash.
        """
        if self._live:
            self._closing.enter_context(relayed(self.console))

    def say(self, message: str, style: str = "") -> None:
        """Print a message above the display, unless it is quiet."""
        if not self.quiet:
            self.warn(message, style)

    def warn(self, message: str, style: str = "yellow") -> None:
        """Print a message above the display, quiet or not."""
        self.console.print(plain(message, style), soft_wrap=True)

    def _begin(self, run: Run) -> None:
        self._best, self._next_look, self._noticed = (math.nan, None), 0.0, 0
        self._samples = []
        self._next_line = run.seconds + FIRST_LINE
        self._readings = deque([(run.seconds, run.state.evaluations)], maxlen=RATE_TICKS)
        self._run, settings = run, run.settings
        limits = [counted(settings.evaluations, "evaluation")] if settings.evaluations else []
        limits += [duration(settings.time)] if settings.time else []
        verb = "Resuming" if run.state.evaluations else "Solving"
        # An algorithm that was given as a class, as by `fit`, has no name that a user could type.
        how = f" with {settings.algorithm}" if isinstance(settings.algorithm, str) else ""
        self.say(
            f"{verb} {run.problem.name}{how}, seed {settings.seed}, "
            f"for up to {' or '.join(limits)}."
        )
        if self.folder:
            self.say(f"Saving in {self.folder}", "dim")

    def _gist(self, run: Run, program: str) -> str:
        """As much of a program as fits on a line, from where the search has a say in it."""
        if "\n" in program:
            self._samples = self._samples or sample(run.problem.grammar, SAMPLES, seed=0)
            rest = without_shared_lines([program, *self._samples])[0]
            program = "\n".join(line.strip() for line in rest.split("\n"))
        return one_line(program)

    def _tick_until(self, stop: Event) -> None:
        while not stop.wait(TICK):
            run = self._run
            if run is None:
                continue
            seconds, evaluations = run.seconds, run.state.evaluations
            if self._compiling.take_notice():  # time spent compiling says nothing of the rate
                self._readings.clear()
                self._next_line = max(self._next_line, seconds + FIRST_LINE)
            if not self._readings or evaluations != self._readings[-1][1]:
                self._readings.append((seconds, evaluations))
            if self._live:
                self._live.update(self._view(run), refresh=True)
            elif seconds >= self._next_line and not self._compiling.depth:
                self._next_line = seconds + min(max(seconds / 2, FIRST_LINE), LONGEST_SILENCE)
                clock, counts, best = self._clock(run), self._counts(run), self._leader()
                self.say(f"{clock}; {', '.join(counts)}; {one_line(best.plain, 80)}")

    def _rate(self, run: Run) -> float:
        """Evaluations a second, of late."""
        since, before = next(iter(self._readings), (0.0, 0))
        return (run.state.evaluations - before) / max(run.seconds - since, 1e-9)

    def _clock(self, run: Run) -> str:
        budget, rate = run.budget, self._rate(run)
        left = budget.seconds - run.seconds
        if rate > 0:
            left = min(left, (budget.evaluations - run.state.evaluations) / rate)
        remaining = f", {duration(max(left, 0))} left" if left < math.inf else ""
        return f"{_share(run):.0%} in {duration(run.seconds)}{remaining}"

    def _counts(self, run: Run) -> list[str]:
        rate = self._rate(run)
        failed = sum(each.count for each in list(run.state.failures.kinds.values()))
        return [
            counted(run.state.evaluations, "evaluation"),
            f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.2g}/s",
            f"generation {run.state.generations:,}",
            *([f"{failed:,} failed"] if failed else []),
        ]

    def _leader(self) -> Text:
        fitness, program = self._best
        if program is None:
            return Text("no score yet", "dim")
        return Text.assemble("best ", (number(fitness), "bold green"), ": ", program)

    def _view(self, run: Run) -> RenderableType:
        clock = "compiling" if self._compiling.depth else self._clock(run)
        width = max(min(self.console.width - 38, 40), 4)
        top = Table.grid(padding=(0, 1))
        top.add_row(ProgressBar(1.0, _share(run), width), Text(clock))
        leader = self._leader()
        # The terminal's echo of ^C must fit on this line, or a stale line is left behind.
        leader.truncate(max(self.console.width - 3, 1), overflow="ellipsis")
        return Group(top, Text(", ".join(self._counts(run))), leader)


def _share(run: Run) -> float:
    """How much is spent of the budget that is nearest its end."""
    by_count = run.state.evaluations / run.budget.evaluations
    return min(max(by_count, run.seconds / run.budget.seconds), 1.0)


class _Compiling(event.Listener):
    """Hears Numba compile a kernel, which it does only for one that is not in its cache."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.depth = progress, 0
        self._said = self._unnoticed = False

    def on_start(self, event: Any) -> None:
        self.depth += _is_ours(event)
        if self.depth and not self._said:
            self._said = True
            self.progress.say(COMPILING, "dim")

    def on_end(self, event: Any) -> None:
        if _is_ours(event):
            self.depth, self._unnoticed = self.depth - 1, True

    def take_notice(self) -> bool:
        """Whether anything has been compiled since the last time of asking."""
        unnoticed, self._unnoticed = self._unnoticed, False
        return unnoticed


def _is_ours(compilation: Any) -> bool:
    """The user's own kernels may well be compiled in every run, and are part of its work."""
    return str(compilation.data["dispatcher"].py_func.__module__).startswith("grammarevo.")
