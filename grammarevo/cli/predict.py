"""`grammarevo predict`."""

from pathlib import Path

import click

from grammarevo.cli import options
from grammarevo.errors import InputError

table = click.argument("path", metavar="TABLE", type=click.Path(path_type=Path))
decimal = click.option(
    "--decimal",
    type=click.Choice(["point", "comma"], case_sensitive=False),
    help="The decimal mark, if the table's numbers don't show it.",
)


@click.command()
@options.together(
    options.run_folder,
    table,
    click.option(
        "--keep", multiple=True, metavar="COLUMN", help="Copy it to the output. Repeatable."
    ),
    options.count_option("--size", "Use the front's formula of this size, not the chosen one."),
    decimal,
    click.option("--out", default="-", metavar="FILE", help="A new file for the output."),
)
def command(
    folder: Path, path: Path, keep: tuple[str, ...], size: int | None, decimal: str | None, out: str
) -> None:
    """Apply a fit to a new table, and print the predictions as CSV.

    RUN_DIR is a folder that `grammarevo fit` saved. Columns are matched by name.
    """
    from grammarevo.display.text import escaped
    from grammarevo.tabular.predicting import predict_table, write_csv
    from grammarevo.tabular.saved_fit import load_fit

    columns, notes = predict_table(load_fit(folder), path, keep, size, decimal)
    try:
        with click.open_file(out, "w" if out == "-" else "x", encoding="utf-8") as stream:
            write_csv(columns, stream)
    except OSError as error:
        if out == "-":
            raise
        raise InputError(f"{out} can't be written: {error.strerror}.") from None
    for note in notes:
        click.echo(f"Note: {escaped(note)}", err=True)
