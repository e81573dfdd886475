"""`grammarevo report`."""

from pathlib import Path

import click

from grammarevo.cli import options


@click.command()
@options.run_folder
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the page.  [default: RUN_DIR/report.html]",
)
def command(folder: Path, out: Path | None) -> None:
    """Write a saved run as one HTML page, and print the page's path.

    The page needs no other file and no network. None of the problem's code is run.
    """
    from grammarevo.display.report import report_page
    from grammarevo.storage.files import write_requested
    from grammarevo.storage.saved import load_run

    if out and out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(f"{out} exists, and only an .html file is ever replaced.")
    if options.holds_fit(folder):
        from grammarevo.display.fit_report import fit_page
        from grammarevo.tabular.saved_fit import load_fit

        html = fit_page(load_fit(folder))
    else:
        html = report_page(load_run(folder))
    path = out or folder / "report.html"
    write_requested(path, html)
    click.echo(path)
