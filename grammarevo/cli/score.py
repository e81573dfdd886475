"""`grammarevo score`."""

import sys
from pathlib import Path
from typing import Any

import click

from grammarevo.cli import options
from grammarevo.cli.output import json_output


@click.command()
@click.argument("source", metavar="PROBLEM")
@click.argument("program", required=False)
@click.option("--file", type=click.Path(path_type=Path), help="Read the program from this file.")
@click.option("--tree", is_flag=True, help="Print the program's derivation tree.")
@options.together(options.settings, options.as_json)
def command(
    source: str,
    program: str | None,
    file: Path | None,
    tree: bool,
    settings: dict[str, Any],
    as_json: bool,
) -> None:
    """Score one program of your own.

    The grammar must derive PROGRAM. Put -- before a program that starts with a minus sign.
    """
    from grammarevo.display.results import score_view
    from grammarevo.display.text import console_on
    from grammarevo.problems.loading import load_problem
    from grammarevo.programs.parsing import parse_program, read_program
    from grammarevo.solving import score_program
    from grammarevo.storage.formats import without_infinities

    if (program is None) == (file is None):
        raise click.UsageError("Give either PROGRAM or --file.")
    with json_output(as_json) as print_json:
        problem = load_problem(source, **settings)
        grammar = problem.grammar
        derivation = read_program(grammar, file) if file else parse_program(grammar, program or "")
        score = score_program(problem, derivation)
        if as_json:
            print_json(without_infinities(score))
            return
    console = console_on(sys.stdout)
    console.print(score_view(score), soft_wrap=True)
    if tree:
        console.print(derivation)
