"""`grammarevo check`."""

import json

import click

from grammarevo.cli.grammar_options import takes_grammar
from grammarevo.grammar import Grammar


@click.command()
@takes_grammar
@click.option("--json", "as_data", is_flag=True, help="Print the rules as JSON.")
def command(grammar: Grammar, as_data: bool) -> None:
    """Show how a grammar is read, and what it can derive.

    GRAMMAR is a grammar file, or a problem's .py file.
    """
    if as_data:
        from grammarevo.grammar.analysis import as_json

        click.echo(json.dumps(as_json(grammar)))
        return
    from rich.console import Console

    from grammarevo.display.grammar import check_view

    console = Console()
    console.print(check_view(grammar, console.width), soft_wrap=True)
