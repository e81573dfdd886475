"""`grammarevo compare`."""

import sys
from pathlib import Path
from typing import Any

import click

from grammarevo.cli import INTERRUPTED, comparison_options, options
from grammarevo.cli.output import json_output
from grammarevo.storage.files import write_requested


@click.command()
@click.argument("source", metavar="PROBLEM")
@options.together(
    comparison_options.algorithms("all of them"),
    options.count_option("--runs", "Seeds for each algorithm.  [default: 10]"),
    options.count_option("--seed", "The first of those seeds.  [default: 1]"),
    comparison_options.search,
    comparison_options.sweep,
    options.count_option("--workers", "Runs at a time.  [default: one for each core]"),
    options.timeout,
    options.cluster,
    options.out,
)
@click.option("--resume", is_flag=True, help="Make only the runs that --out still lacks.")
@options.together(
    options.no_save,
    comparison_options.output("--csv", "Write a row for each run to this file."),
    comparison_options.plot("Draw the convergence"),
    options.as_json,
    options.quiet,
)
def command(
    source: str,
    no_save: bool,
    csv: Path | None,
    plot: Path | None,
    as_json: bool,
    quiet: bool,
    **keywords: Any,
) -> None:
    """Run several algorithms with the same seeds, and test their differences.

    PROBLEM is a .py file or the name of a bundled problem. Each run is saved as it finishes, and
    Ctrl-C reports on the finished ones.
    """
    from grammarevo.comparison.comparison import compare
    from grammarevo.display.comparison import comparison_view
    from grammarevo.display.comparison_progress import watching
    from grammarevo.display.text import console_on, plain
    from grammarevo.storage.claiming import folder_for

    given = options.given(keywords)
    options.check_saving(keywords["out"], no_save, keywords["resume"])
    with (
        json_output(as_json) as print_json,
        folder_for(f"{Path(source).stem}-comparison", given.pop("out", None), no_save) as out,
    ):
        with watching(quiet) as progress:
            comparison = compare(source, out=out, progress=progress, **given)
        if as_json:
            print_json(comparison.to_dict())
        else:
            console_on(sys.stdout).print(comparison_view(comparison))
        if out and not quiet:
            again = f" To go on, add: --out {out} --resume" * comparison.interrupted
            console_on(sys.stderr).print(plain(f"\nThe runs are in {out}.{again}"), soft_wrap=True)
    if csv:
        write_requested(csv, comparison.to_csv())
    if plot:
        from grammarevo.display.plots import curves_figure, save_figure

        save_figure(plot, curves_figure(comparison.curves(), comparison.problem))
    if comparison.interrupted:
        raise click.exceptions.Exit(INTERRUPTED)
