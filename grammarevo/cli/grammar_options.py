"""The GRAMMAR argument and its options, for the commands that work on a grammar alone."""

import functools
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from grammarevo.grammar import Grammar
from grammarevo.grammar.diagnostics import join_diagnostics


def _pairs(_context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    for each in given:
        if "=" not in each:
            raise click.BadParameter(f"write {option.metavar}, not {each!r}.")
    return [each.split("=", 1) for each in given]


def takes_grammar(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the grammar that its first argument names, after showing its warnings."""

    @click.argument("source", metavar="GRAMMAR")
    @click.option(
        "--size",
        multiple=True,
        metavar="NAME=NUMBER",
        callback=_pairs,
        help="The number that GE_RANGE:NAME stands for.",
    )
    @click.option(
        "--rule",
        multiple=True,
        metavar="NAME=TEXT",
        callback=_pairs,
        help="An alternative of a rule that the file lacks. Repeat it for more.",
    )
    @click.option(
        "--set", "settings", multiple=True, metavar="NAME=VALUE", help="A problem's setting."
    )
    @functools.wraps(command)
    def with_grammar(source: str, size: Any, rule: Any, settings: Any, **others: Any) -> None:
        grammar = _load(source, size, rule, settings)
        if grammar.warnings:
            click.echo(join_diagnostics(grammar.warnings), err=True)
        command(grammar, **others)

    return with_grammar


def _load(source: str, size: list[list[str]], rule: list[list[str]], settings: Any) -> Grammar:
    path = Path(source)
    if path.suffix.lower() == ".py" or not (path.suffix or path.exists()):
        from grammarevo.problems.loading import load_problem
        from grammarevo.search.pairs import read_settings

        if size or rule:
            raise click.UsageError("A problem module gives its own sizes and rules.")
        # What the module prints must not end up in a grammar or in JSON.
        with redirect_stdout(sys.stderr):
            return load_problem(source, **read_settings(settings)).grammar
    if settings:
        raise click.UsageError("--set is for a problem module. For a grammar, use --size.")
    rules: dict[str, list[str]] = {}
    for name, text in rule:
        rules.setdefault(name, []).append(text)
    sizes = {name: click.INT(number) for name, number in size}
    return Grammar.from_file(source, rules=rules, sizes=sizes)
