"""`grammarevo solve`."""

from pathlib import Path
from typing import Any

import click

from grammarevo.cli import INTERRUPTED, options


@click.command()
@click.argument("source", metavar="PROBLEM")
@options.together(
    options.algorithm,
    options.seed,
    options.population,
    options.evaluations,
    options.time,
    options.target,
    options.settings,
    options.algorithm_options,
    options.max_size,
    options.max_depth,
)
@click.option("--initial", multiple=True, metavar="TEXT", help="A program to start from.")
@click.option(
    "--initial-file",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A file or folder of programs to start from.",
)
@options.together(
    options.initialisation,
    options.cache,
    options.workers,
    options.timeout,
    options.cluster,
    options.out,
)
@click.option("--resume", is_flag=True, help="Go on with the run that is saved in --out.")
@options.together(options.no_save, options.sections(grammar=False), options.as_json, options.quiet)
def command(
    source: str,
    settings: dict[str, Any],
    initial: tuple[str, ...],
    initial_file: tuple[Path, ...],
    no_save: bool,
    as_json: bool,
    quiet: bool,
    **keywords: Any,
) -> None:
    """Search for the best program, and print it.

    PROBLEM is a .py file that names a grammar and defines fitness(program), or the name of a
    bundled problem, such as hello or quartic. Ctrl-C prints the best program so far.
    """
    from grammarevo.display.progress import Progress
    from grammarevo.display.results import failures_view, show
    from grammarevo.grammar.diagnostics import join_diagnostics
    from grammarevo.programs.parsing import read_programs
    from grammarevo.search.loading import load_problem
    from grammarevo.search.solving import solve

    sections = {name: keywords.pop(name) for name in ("tree", "model", "grammar", "full")}
    if no_save and keywords["out"]:
        raise click.UsageError("--no-save and --out contradict each other.")
    if keywords["resume"] and not keywords["out"]:
        raise click.UsageError("--resume needs --out DIR, the folder of the run to go on with.")
    with options.json_output(as_json) as print_json:
        with Progress(quiet) as progress:
            problem = load_problem(source, **settings)
            if problem.grammar.warnings:
                progress.warn(join_diagnostics(problem.grammar.warnings))
            trees = [tree for path in initial_file for tree in read_programs(problem.grammar, path)]
            keywords["initial"] = [*initial, *trees]
            given = {name: value for name, value in keywords.items() if value not in ([], {})}
            given["resume"] = given["resume"] or None
            result = solve(problem, progress=progress, **given)
        progress.say("")
        if as_json:
            if result.failures and not quiet:
                progress.console.print(failures_view(result, wrap=False), crop=False)
            print_json(result.to_dict())
        else:
            show(result, **sections)
    if result.stop_reason == "interrupted":
        raise click.exceptions.Exit(INTERRUPTED)
