"""`grammarevo sample`."""

import json
from typing import Any

import click

from grammarevo.cli.grammar_options import takes_grammar
from grammarevo.grammar import Grammar

_SCREENFUL = 2_000  # characters


@click.command()
@takes_grammar
@click.option("-n", "count", default=10, show_default=True, help="How many programs.")
@click.option("--seed", type=int, help="Gives the same programs each time.")
@click.option("--min-size", type=int, help="The fewest nodes in a derivation.")
@click.option("--max-size", type=int, help="The most nodes in a derivation.  [default: 1000]")
@click.option("--max-depth", type=int, help="The deepest derivation, with the root at 0.")
@click.option(
    "--method",
    metavar="NAME",
    help="probabilities (the grammar's own; the default), ramped (spread over depths) "
    "or ptc2 (spread over sizes; the default with --min-size).",
)
@click.option("--json", "as_data", is_flag=True, help="Print a JSON list of strings.")
def command(grammar: Grammar, count: int, as_data: bool, **options: Any) -> None:
    """Print random programs, each complete and within the limits.

    GRAMMAR is a grammar file, a problem's .py file or a bundled name. Where programs have several
    lines, a blank line comes between them.
    """
    from grammarevo.programs.sampling import sample

    texts = sample(grammar, count, **options)
    if as_data:
        click.echo(json.dumps(texts))
    elif texts:
        click.echo(("\n\n" if any("\n" in text for text in texts) else "\n").join(texts))
        limited = any(value is not None for name, value in options.items() if name != "seed")
        if not limited and max(map(len, texts)) > _SCREENFUL:
            click.echo("For shorter programs, add --max-size N or --method ptc2.", err=True)
