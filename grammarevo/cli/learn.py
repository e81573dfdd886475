"""`grammarevo learn`."""

from pathlib import Path

import click

from grammarevo.cli.grammar_options import takes_grammar
from grammarevo.grammar import Grammar


@click.command()
@takes_grammar
@click.argument("examples", type=click.Path(path_type=Path))
@click.option(
    "--smoothing",
    default=1.0,
    show_default=True,
    help="Uses added to each rule, so that alternatives that no example has stay possible.",
)
def command(grammar: Grammar, examples: Path, smoothing: float) -> None:
    """Fit a grammar's probabilities to example programs, and print it.

    EXAMPLES is a file with a program on each line, a .json list of strings, or a folder with a
    program in each file.
    """
    from grammarevo.models.examples import fit_probabilities
    from grammarevo.programs.parsing import read_programs

    fitted = fit_probabilities(grammar, read_programs(grammar, examples), smoothing=smoothing)
    # A grammar file is UTF-8, whatever the terminal's encoding.
    click.echo(fitted.to_bnf().encode(), nl=False)
