"""`grammarevo show`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from grammarevo.cli import options


@click.command()
@options.together(options.run_folder, options.sections(grammar=True), options.as_json)
@click.option("--program", is_flag=True, help="Print only the best program, as it is.")
@click.option("--bnf", is_flag=True, help="Print only the learned grammar, as a file.")
def command(folder: Path, as_json: bool, program: bool, bnf: bool, **sections: Any) -> None:
    """Print a saved run's programs and learned grammar.

    None of the problem's code is run.
    """
    from grammarevo.display.results import show
    from grammarevo.storage.saved import load_run

    if as_json + program + bnf > 1:
        raise click.UsageError("Give only one of --json, --program and --bnf.")
    if options.holds_fit(folder):
        if bnf or sections["tree"] or sections["model"]:
            raise click.UsageError(f"{folder} holds a fit, which keeps no tree, model or grammar.")
        _show_fit(folder, as_json, program, sections["full"])
        return
    result = load_run(folder)
    if as_json:
        click.echo(json.dumps(result.to_dict() | {"folder": str(folder)}))
    elif program or bnf:
        _print_file(result.grammar.to_bnf() if bnf else result.program + "\n")
    else:
        show(result, **sections)


def _show_fit(folder: Path, as_json: bool, program: bool, full: bool) -> None:
    from grammarevo.display.formulas import fit_view
    from grammarevo.display.text import console_on
    from grammarevo.tabular.saved_fit import fit_to_dict, load_fit

    fit = load_fit(folder)
    if as_json:
        click.echo(json.dumps(fit_to_dict(fit) | {"folder": str(folder)}))
    elif program:
        _print_file(fit.model.text + "\n")
    else:
        console_on(sys.stdout).print(fit_view(fit, full), crop=False)


def _print_file(text: str) -> None:
    """Write text exactly, as UTF-8; only a terminal is spared its control characters."""
    from grammarevo.display.text import escaped

    click.echo((escaped(text) if sys.stdout.isatty() else text).encode(), nl=False)
