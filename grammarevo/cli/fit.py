"""`grammarevo fit`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from time import monotonic
from typing import Any

import click

from grammarevo.cli import INTERRUPTED, options
from grammarevo.cli.output import json_output
from grammarevo.cli.predict import decimal, table


@click.command()
@options.together(
    table,
    click.option("--target", required=True, metavar="COLUMN", help="The column to predict."),
    click.option(
        "--task",
        type=click.Choice(["regression", "classification"], case_sensitive=False),
        help="[default: classification if the target is text or has two values]",
    ),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave it out. Repeatable."),
    click.option("--groups", metavar="COLUMN", help="Rows that share its value stay in one fold."),
    click.option(
        "--categories", multiple=True, metavar="COLUMN", help="Read it as text. Repeatable."
    ),
    decimal,
    click.option("--grammar", type=click.Path(path_type=Path), help="Your own BNF file."),
    click.option(
        "--holdout",
        default=0.2,
        show_default=True,
        metavar="SHARE",
        help="The share of rows that is kept for scoring.",
    ),
    options.count_option("--folds", "Cross-validate too, with a new search for each fold."),
    options.count_option("--max-size", "The most nodes in an expression.  [default: 50 or so]"),
    options.count_option(
        "--evaluations", "The budget of a search.  [default: 200000, unless --time is given]"
    ),
    options.time,
    options.count_option("--workers", "Threads.  [default: all cores]"),
    options.seed,
    options.out,
    options.no_save,
    options.as_json,
    options.quiet,
)
def command(
    path: Path,
    holdout: float,
    folds: int | None,
    out: Path | None,
    no_save: bool,
    as_json: bool,
    quiet: bool,
    **given: Any,
) -> None:
    """Find a formula that predicts one column of a table from the others.

    TABLE is a CSV, TSV or xlsx file with a row of column names. Ctrl-C keeps the best so far.
    """
    from grammarevo.display.formulas import fit_view
    from grammarevo.display.progress import Progress
    from grammarevo.display.text import console_on
    from grammarevo.interruption import Interruption
    from grammarevo.storage.claiming import claimed, folder_for
    from grammarevo.tabular.learning import Options
    from grammarevo.tabular.reading.dataset import read_dataset
    from grammarevo.tabular.saved_fit import fit_to_dict, save_fit
    from grammarevo.tabular.validating import fit_dataset

    started = monotonic()
    options.check_saving(out, no_save)
    given = options.given(given)
    searching = ("seed", "grammar", "time", "evaluations", "max_size", "workers")
    settings = {name: given.pop(name) for name in searching if name in given}
    with (
        json_output(as_json) as print_json,
        Interruption() as interruption,
        folder_for(path.stem, out, no_save) as out,
        claimed(out, "Name a new one.") if out else nullcontext(),
    ):
        with Progress(quiet) as progress:
            how = Options(**settings, progress=progress, interruption=interruption)
            data = read_dataset(path, **given)
            fit = fit_dataset(data, how, holdout=holdout, folds=folds, started=started)
        progress.say("")
        folder = None
        try:
            folder = out and save_fit(fit, out)
        finally:  # a full disk must not cost the result
            if as_json:
                print_json(fit_to_dict(fit) | {"folder": folder and str(folder)})
            else:
                console_on(sys.stdout).print(fit_view(fit), crop=False)
        if folder:
            progress.say(f"Saved in {folder}")
    if fit.interrupted or interruption.pressed:
        raise click.exceptions.Exit(INTERRUPTED)
