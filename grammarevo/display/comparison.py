"""Comparisons and traces on the terminal."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from grammarevo.comparison.comparison import Comparison
from grammarevo.comparison.statistics import Contrast, Summary
from grammarevo.comparison.traces import Trace
from grammarevo.display.models import model_view
from grammarevo.display.text import counted, duration, number, one_line, plain, plain_table

SIGNIFICANT = 0.05
MEASURES = {
    "fitness": "Best fitness",
    "test": "Test score",
    "evaluations": "Evaluations to success",
}


def comparison_view(comparison: Comparison) -> RenderableType:
    """The summaries, the tests, each algorithm's best program, and the notes."""
    runs = counted(len(comparison.runs), "run")
    if comparison.interrupted:
        runs = f"interrupted after {len(comparison.runs):,} of {comparison.planned:,} runs"
    swept = f", sweeping {', '.join(comparison.swept)}" if comparison.swept else ""
    better = "higher" if comparison.maximize else "lower"
    heading = f"{comparison.problem}: {runs}{swept}. A {better} fitness is better."
    parts: list[RenderableType] = [plain(heading, "bold"), Text(), _summaries(comparison)]
    parts.append(Text(_key(comparison), "dim"))
    for name, score in comparison.baselines.items():
        parts.append(plain(f"For comparison, {name} scores {_figure(score)} on the test."))
    for measure, title in MEASURES.items():
        if contrasts := [each for each in comparison.contrasts if each.measure == measure]:
            parts += [Text(), _contrasts(title, contrasts)]
    if comparison.contrasts:
        key = "Two-sided p-values, corrected by Holm's method over the pairs of each table."
        parts.append(Text(key, "dim"))
    parts += [Text(), _programs(comparison)]
    if comparison.notes:
        parts += [Text(), *(plain(note, "yellow") for note in comparison.notes)]
    return Group(*parts)


def traces_view(traces: Mapping[str, Trace]) -> RenderableType:
    """How each traced run ended, and its last probabilities."""
    parts: list[RenderableType] = []
    for label, trace in traces.items():
        if result := trace.result:
            ending = f"fitness {number(result.fitness)}{', solved,' * result.solved} after "
            ending += f"{counted(result.generations, 'generation')}, seed {result.seed}"
            parts += [plain(f"{label}: {ending}", "bold"), Text()]
            parts += [model_view(trace.snapshots[-1].tables), Text()]
    return Group(*parts[:-1])


def _table(first: str, *others: str) -> Table:
    table = plain_table()
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


@dataclass
class _Figures:
    """A row for each label. Columns that don't fit the width go on in another table below."""

    labels: list[Text]
    columns: dict[str, list[str]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widest = max(len("Algorithm"), *map(len, self.labels))
        room = options.max_width - min(widest, options.max_width // 2)
        parts: list[list[str]] = [[]]
        used = 0
        for name, texts in self.columns.items():
            width = 2 + max(len(name), *map(len, texts))
            if parts[-1] and used + width > room:
                parts, used = [*parts, []], 0
            parts[-1].append(name)
            used += width
        for names in parts:
            table = _table("Algorithm", *names)
            for row in zip(self.labels, *(self.columns[name] for name in names)):
                table.add_row(*row)
            if names is not parts[0]:
                yield Text()
            yield table


def _summaries(comparison: Comparison) -> _Figures:
    cells: dict[str, Callable[[Summary], str]] = {
        "Solved": lambda each: "-" if each.successes is None else f"{each.successes}/{each.runs}",
        "95% CI": lambda each: "-".join(f"{100 * end:.0f}" for end in each.success_interval or ()),
        "Fitness": lambda each: _figure(each.mean_fitness),
        "SD": lambda each: _figure(each.sd_fitness, 3),
        "Test": lambda each: _figure(each.mean_test),
        "Test SD": lambda each: _figure(each.sd_test, 2),
        "Solved at": lambda each: number(each.median_solved_at and round(each.median_solved_at)),
        "Size": lambda each: number(each.median_size and round(each.median_size)),
        "Time": lambda each: "-" if each.median_seconds is None else duration(each.median_seconds),
    }
    columns = {name: list(map(cell, comparison.summaries)) for name, cell in cells.items()}
    columns["95% CI"] = [f"{text}%" if text else "-" for text in columns["95% CI"]]
    columns = {name: texts for name, texts in columns.items() if set(texts) != {"-"}}
    return _Figures([_label(each.algorithm) for each in comparison.summaries], columns)


def _key(comparison: Comparison) -> str:
    over = "seeds, each averaged over the sweep" if comparison.swept else "runs"
    solved = any(each.successes for each in comparison.summaries)
    medians = "Solved at (evaluations, among successes), size" if solved else "Size"
    return f"Scores are means over {over}. {medians} and time are medians."


def _contrasts(title: str, contrasts: Sequence[Contrast]) -> Table:
    welch = any(each.welch_p is not None for each in contrasts)
    table = _table(title, *["Difference", "Welch p"] * welch, "First is lower", "Rank p")
    for each in contrasts:
        pair = Text.assemble(_label(each.first), (" vs ", "dim"), _label(each.second))
        means = [Text(_figure(each.difference)), _p_value(each.welch_p)] if welch else []
        table.add_row(pair, *means, f"{each.first_lower:.0%}", _p_value(each.rank_p))
    return table


def _programs(comparison: Comparison) -> Table:
    """Chosen by fitness, never by the test, which would flatter them."""
    table, sign = _table("Algorithm"), -1 if comparison.maximize else 1
    table.add_column("Program with the best fitness", overflow="fold")
    for summary in comparison.summaries:
        runs = [run for run in comparison.runs if run.algorithm == summary.algorithm and run.curve]
        if runs:
            best = min(runs, key=lambda run: (not run.solved, sign * run.fitness, run.size))
            place = [
                f"seed {best.seed}",
                *(f"{name} {value}" for name, value in best.settings.items()),
            ]
            where = (f"  ({one_line(', '.join(place))})", "dim")
            table.add_row(
                _label(summary.algorithm), Text.assemble(one_line(best.program, 160), where)
            )
    return table


def _label(algorithm: str) -> Text:
    return Text(one_line(algorithm), "cyan")


def _figure(value: float | None, digits: int = 4) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def _p_value(value: float | None) -> Text:
    if value is None:
        return Text("-")
    return Text(f"{value:.2g}" if value else "<1e-300", "bold" if value < SIGNIFICANT else "")
