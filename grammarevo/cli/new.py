"""`grammarevo new`."""

import shlex

import click

from grammarevo.grammar.starter import write_starter


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Write a starter grammar, NAME.bnf, and problem, NAME.py.

    The pair solves as it is. No file is overwritten.
    """
    grammar, problem = (shlex.quote(str(path)) for path in write_starter(name))
    click.echo(
        f"Wrote {grammar} and {problem}. Next:\n\n"
        f"  grammarevo check {grammar}\n"
        f"  grammarevo sample {grammar}\n"
        f"  grammarevo solve {problem}"
    )
