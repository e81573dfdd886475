"""`grammarevo solve`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grammarevo.cli import INTERRUPTED, options
from grammarevo.cli.output import json_output, real_output

if TYPE_CHECKING:
    from grammarevo.display.progress import Progress
    from grammarevo.search.result import Result


@click.command(context_settings={"allow_extra_args": True})
@click.argument("source", metavar="PROBLEM")
@options.together(options.algorithm, options.seed, options.search)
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
def command(source: str, no_save: bool, as_json: bool, quiet: bool, **keywords: Any) -> None:
    """Search for the best program, and print it.

    PROBLEM is a .py file that names a grammar and defines fitness(program), or the name of a
    bundled problem, such as hello or quartic. Ctrl-C prints the best program so far.
    """
    from grammarevo.display.progress import Progress
    from grammarevo.display.results import failures_view, saved_view, show
    from grammarevo.display.text import console_on

    sections = {name: keywords.pop(name) for name in ("tree", "model", "grammar", "full")}
    if extra := click.get_current_context().args:
        remedy = "The module names its grammar, so give the module alone."
        if keywords["resume"]:
            remedy = f"Write --out {extra[0]} --resume."
        raise click.UsageError(f"{extra[0]!r} is one argument too many. {remedy}")
    options.check_saving(keywords["out"], no_save, keywords["resume"])
    # The real standard output, for a command that has to replace this one; see search/rescue.py.
    keywords["rescue"] = real_output()
    with json_output(as_json) as print_json:
        with Progress(quiet) as progress:
            result = _solve(source, progress, no_save, **keywords)
        progress.say("")
        folder = None if progress.search and progress.search.save_error else progress.folder
        console = console_on(sys.stdout)  # which is standard error under --json
        if as_json:
            print_json(result.to_dict() | {"folder": folder and str(folder)})
            console.quiet = quiet
            if result.failures:
                console.print(failures_view(result, wrap=False), crop=False)
        else:
            show(result, console=console, **sections)
        if folder:
            console.print(saved_view(result, folder), soft_wrap=True)
    if result.stop_reason == "interrupted":
        raise click.exceptions.Exit(INTERRUPTED)


def _solve(
    source: str,
    progress: "Progress",
    no_save: bool,
    settings: dict[str, Any],
    initial: tuple[str, ...],
    initial_file: tuple[Path, ...],
    out: Path | None,
    **keywords: Any,
) -> "Result":
    from grammarevo.grammar.diagnostics import join_diagnostics
    from grammarevo.problems.loading import load_for_run
    from grammarevo.solving import run_search
    from grammarevo.storage.claiming import folder_for

    problem = load_for_run(source, settings, resumed=out if keywords["resume"] else None)
    for warning in problem.origin.warnings if problem.origin else ():
        progress.warn(warning)
    if problem.grammar.warnings:
        progress.warn(join_diagnostics(problem.grammar.warnings))
    programs: list[Any] = list(initial)
    for path in initial_file:
        from grammarevo.programs.parsing import read_programs

        programs += read_programs(problem.grammar, path)
    if keywords["workers"] or keywords["timeout"] or problem.timeout:
        progress.expect_workers()
    # None, and not an empty list, lets a resumed run keep its own.
    keywords["initial"] = programs or None
    running = {name: keywords.pop(name) for name in ("workers", "cluster", "resume", "rescue")}
    with folder_for(problem.name, out, no_save) as progress.folder:
        return run_search(
            problem, None, keywords, progress=progress, out=progress.folder, **running
        )
