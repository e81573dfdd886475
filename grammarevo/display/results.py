"""A run's result, section by section."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from grammarevo.display.choosing import spread
from grammarevo.display.models import grammar_view, model_view
from grammarevo.display.programs import Listing, highlighted, without_shared_lines
from grammarevo.display.text import (
    Columns,
    console_on,
    counted,
    duration,
    escaped,
    number,
    one_line,
    plain,
)
from grammarevo.display.trees import tree_view
from grammarevo.errors import InputError
from grammarevo.programs.tree import Tree
from grammarevo.search.result import Failures, Result

MOST_ON_FRONT = 12
MOST_KINDS = 8
_ENDINGS = {
    "evaluations": "Finished: the evaluations are spent",
    "time": "Finished: the time is up",
    "exhausted": "Finished: there is nothing left to try",
    "callback": "Stopped by a callback",
    "interrupted": "Interrupted; this is the best so far",
    "error": "Ended by an error; this is the best so far",
}


def show(
    subject: Result | Tree,
    *,
    tree: bool = False,
    model: bool = False,
    grammar: bool = False,
    full: bool = False,
    console: Console | None = None,
) -> None:
    """Pretty-print a result or a tree, on a terminal or in a notebook.

    `tree`, `model` and `grammar` add a result's derivation, learned probabilities and learned
    grammar. Long ones are shortened unless `full` is set.
    """
    if not isinstance(subject, Result | Tree):
        raise InputError(f"show takes a Result or a Tree, not a {type(subject).__name__}.")
    if console is None:
        console = Console() if Console().is_jupyter else console_on(sys.stdout)
    if isinstance(subject, Tree):
        console.print(tree_view(subject, full))
        return
    # In a file or a pipe, a program keeps its own lines, so that it can be used as it stands.
    wrap = console.is_terminal or console.is_jupyter
    view = result_view(subject, tree=tree, model=model, grammar=grammar, full=full, wrap=wrap)
    console.print(view, crop=False)


def result_view(
    result: Result,
    *,
    tree: bool = False,
    model: bool = False,
    grammar: bool = False,
    full: bool = False,
    wrap: bool = True,
) -> RenderableType:
    """The result for Rich to print. The best program comes last, where a terminal leaves it."""
    sections: dict[str, RenderableType] = {}
    if grammar:
        sections["Learned grammar"] = grammar_view(result.grammar, full, wrap)
    if model:
        sections["Learned probabilities"] = model_view(result.tables, full)
    if tree:
        sections["Derivation"] = tree_view(result.tree, full)
    if result.failures:
        sections["Failures"] = failures_view(result, full, wrap)
    if len(result.front) > 1:
        sections["Trade-offs"] = FrontView(result, full)
    sections["Best program"] = program_view(result.program, result.language, wrap)
    parts: list[RenderableType] = []
    for title, view in sections.items():
        parts += [Text(title, "bold underline"), view, Text()]
    notes = [Text.assemble(("Note: ", "yellow"), plain(note)) for note in result.notes]
    return Group(*parts, *_summary(result), *notes)


def program_view(program: str, language: str | None, wrap: bool = True) -> RenderableType:
    """A whole program, with a word on whatever of it can't be seen."""
    listing = Listing(highlighted(program, language), wrap)
    if not program:
        return Text("(the empty text)", "dim")
    before, after = len(program) - len(program.lstrip(" ")), len(program) - len(program.rstrip(" "))
    ends = [f"begins with {counted(before, 'space')}"] * (before > 0)
    ends += [f"ends with {counted(after, 'space')}"] * (0 < after < len(program))
    return Group(listing, Text(f"(it {' and '.join(ends)})", "dim")) if ends else listing


def score_view(score: Mapping[str, Any]) -> Text:
    """A program as it was understood, and each of its scores."""
    view = plain(score["program"]).append("\n")
    for label, value in score.items():
        for name, each in value.items() if isinstance(value, dict) else [(label, value)]:
            if label != "program":
                shown = ("yes" if each else "no") if isinstance(each, bool) else repr(each)
                view.append(f"\n{escaped(name):<9} ", "bold").append(shown)
    return view


def outcome(result: Result) -> str:
    """How the run ended."""
    if result.solved:
        return f"Solved after {counted(result.solved_at or result.evaluations, 'evaluation')}"
    return _ENDINGS.get(result.stop_reason, "Not finished; this is the best so far")


def facts(result: Result) -> dict[str, str]:
    """The figures of a run, by label."""
    best = result.best
    scores = {one_line(name): number(value) for name, value in best.objectives.items()}
    direction = "higher" if result.maximize else "lower"
    work = [
        counted(result.evaluations, "evaluation"),
        counted(result.fitness_calls, "fitness call"),
    ]
    work += [f"{result.invalid:,} invalid"] * (result.invalid > 0)
    error = {} if best.standard_error is None else {"Standard error": number(best.standard_error)}
    return {
        "Fitness": ", ".join(f"{name} {value}" for name, value in scores.items())
        or f"{number(best.fitness)} ({direction} is better)",
        **error,
        **({} if best.test is None else {"Test score": number(best.test)}),
        "Size": f"{counted(best.size, 'node')}, depth {best.tree.depth:,}",
        "Work": ", ".join([*work, counted(result.generations, "generation")]),
        "Time": duration(result.seconds),
        "Run": f"{one_line(result.problem)} with {one_line(result.algorithm)}, seed {result.seed}",
    }


def _summary(result: Result) -> Iterator[RenderableType]:
    yield Text(outcome(result) + ".", "bold green" if result.solved else "bold")
    grid = Columns(heading=False)
    grid.table.add_column(style="dim", no_wrap=True)
    grid.table.add_column(overflow="fold")
    for label, fact in facts(result).items():
        grid.table.add_row(Text(label), Text(fact))
    yield grid


def saved_view(result: Result, folder: Path) -> Text:
    """Where a run is saved, and what to type next."""
    typed = shlex.quote(str(folder))
    advice = f"For the tree and what was learned: grammarevo show {typed} --tree --model"
    if result.stop_reason in ("interrupted", "error"):
        advice = f"To go on, repeat the command with: --out {typed} --resume"
    return plain(f"Saved in {folder}\n") + plain(advice, "dim")


def failures_view(result: Result, full: bool = False, wrap: bool = True) -> RenderableType:
    """The failed calls by kind, and the first traceback with its program; each kind's if `full`."""
    failures = result.failures
    common = sorted(failures, key=lambda each: -each.count)[: None if full else MOST_KINDS]
    total = sum(each.count for each in failures)
    counts = [f"{one_line(each.kind)} {each.count:,}" for each in common]
    counts += [counted(len(failures) - len(common), "other kind")] * (len(common) < len(failures))
    calls = counted(result.fitness_calls, "fitness call")
    parts: list[RenderableType] = [
        Text(f"{total:,} of {calls} failed, and ranked worst: {', '.join(counts)}.", "red")
    ]
    for each in failures if full else _firsts(failures):
        parts += [
            Text(f"The first {one_line(each.kind)} was on the program:", "dim"),
            program_view(each.program, result.language, wrap),
            Listing(plain(each.detail, "dim"), wrap),
        ]
    return Group(*parts)


def _firsts(failures: list[Failures]) -> list[Failures]:
    """The first failure and, if that has no traceback, also the first that has one."""
    traced = [each for each in failures if each.detail.startswith("Traceback")][:1]
    return traced if traced == failures[:1] else failures[:1] + traced


class FrontView:
    """The programs that trade fitness against size, or one objective against another."""

    def __init__(self, result: Result, full: bool = False) -> None:
        self.result, self.full = result, full

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        result = self.result
        places = spread(len(result.front), None if self.full else MOST_ON_FRONT)
        shown = [result.front[place] for place in places]
        tested = any(each.test is not None for each in shown)
        names = ["size", *(result.best.objectives or ["fitness"]), *["test"] * tested]
        rows = [[each.size, *each.scores, *[each.test] * tested] for each in shown]
        view, room = Columns(), options.max_width
        for name, column in zip(names, zip(*rows)):
            view.table.add_column(Text(one_line(name, 20)), justify="right", overflow="fold")
            room -= 2 + max(len(one_line(name, 20)), *(len(number(value)) for value in column))
        view.table.add_column("program", overflow="fold")
        rests = without_shared_lines([each.program for each in shown])
        for each, row, rest in zip(shown, rows, rests):
            text = each.program if self.full else one_line(rest, max(room, 12))
            view.table.add_row(*map(number, row), highlighted(text, result.language))
        yield view
        if len(shown) < len(result.front):
            yield Text(f"... {len(result.front) - len(shown):,} more in between", "dim")
