"""`grammarevo trace`."""

import sys
from pathlib import Path
from typing import Any

import click

from grammarevo.cli import INTERRUPTED, comparison_options, options
from grammarevo.cli.output import json_output


@click.command()
@click.argument("source", metavar="PROBLEM")
@options.together(
    comparison_options.algorithms("cdpmbge"),
    click.option("--rule", "only", multiple=True, metavar="NAME", help="Trace this rule alone."),
    options.seed,
    comparison_options.search,
    options.workers,
    options.timeout,
    comparison_options.plot("Draw the probabilities against the generations"),
    comparison_options.plot("Draw the tables at the start, the middle and the end", "--tables"),
)
@click.option(
    "--at",
    "keep",
    multiple=True,
    type=click.IntRange(1),
    metavar="GENERATION",
    help="For --tables, in place of the middle. Repeatable.",
)
@options.together(options.as_json, options.quiet)
def command(
    source: str,
    plot: Path | None,
    tables: Path | None,
    as_json: bool,
    quiet: bool,
    **keywords: Any,
) -> None:
    """Follow an algorithm's probabilities through one run.

    PROBLEM is a .py file or the name of a bundled problem. The last probabilities are printed;
    --plot, --tables and --json show how they came about.
    """
    from grammarevo.comparison.traces import trace
    from grammarevo.display.comparison import traces_view
    from grammarevo.display.plots import save_figure
    from grammarevo.display.probability_plots import snapshots_figure, trace_figure
    from grammarevo.display.progress import Progress
    from grammarevo.display.text import console_on

    with json_output(as_json) as print_json:
        with Progress(quiet) as progress:
            traces = trace(source, progress=progress, **options.given(keywords))
        if as_json:
            print_json({label: each.to_dict() for label, each in traces.items()})
        else:
            console_on(sys.stdout).print(traces_view(traces))
    if plot:
        save_figure(plot, trace_figure(traces))
    if tables:
        save_figure(tables, snapshots_figure(traces, keywords["keep"]))
    if any(each.result and each.result.stop_reason == "interrupted" for each in traces.values()):
        raise click.exceptions.Exit(INTERRUPTED)
