"""`grammarevo check`."""

import json
import sys

import click

from grammarevo.cli.grammar_options import takes_grammar
from grammarevo.grammar import Grammar


@click.command()
@takes_grammar
@click.option("--json", "as_data", is_flag=True, help="Print the rules as JSON.")
def command(grammar: Grammar, as_data: bool) -> None:
    """Show how a grammar is read, and what it can derive.

    GRAMMAR is a grammar file, a problem's .py file or a bundled name.
    """
    if as_data:
        from grammarevo.grammar.analysis import as_json

        click.echo(json.dumps(as_json(grammar)))
        return
    from grammarevo.display.grammar import check_view
    from grammarevo.display.text import console_on

    console = console_on(sys.stdout)
    console.print(check_view(grammar, console.width), soft_wrap=True)
