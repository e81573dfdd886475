"""`grammarevo solve`."""

import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grammarevo.cli import INTERRUPTED, options
from grammarevo.cli.output import json_output, own_stdout
from grammarevo.errors import GrammarevoError

if TYPE_CHECKING:
    from grammarevo.display.progress import Progress
    from grammarevo.search.result import Result
    from grammarevo.storage.folder import RunFolder


@click.command(context_settings={"allow_extra_args": True})
@click.argument("source", metavar="PROBLEM")
@options.together(options.algorithm, options.seed, options.search)
@click.option("--initial", multiple=True, metavar="TEXT", help="A program to start from.")
@click.option(
    "--initial-file",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A file or folder of programs to start from, or a saved run.",
)
@options.together(
    options.initialisation,
    options.cache,
    options.workers,
    options.lookahead,
    options.timeout,
    options.cluster,
    options.out,
)
@click.option("--resume", is_flag=True, help="Go on with the run that is saved in --out.")
@options.together(options.no_save, options.sections(grammar=False), options.as_json, options.quiet)
def command(
    source: str,
    out: Path | None,
    resume: bool,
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
    from grammarevo.display.results import failures_view, saved_view, show
    from grammarevo.display.text import console_on
    from grammarevo.storage.claiming import folder_for
    from grammarevo.storage.folder import RunFolder

    sections = {name: keywords.pop(name) for name in ("tree", "model", "grammar", "full")}
    if extra := click.get_current_context().args:
        remedy = "The module names its grammar, so give the module alone."
        if resume:
            remedy = f"Write --out {extra[0]} --resume."
        raise click.UsageError(f"{extra[0]!r} is one argument too many. {remedy}")
    options.check_saving(out, no_save, resume)
    with json_output(as_json) as print_json, ExitStack() as stack:
        console = console_on(own_stdout())  # which is standard error under --json
        path = stack.enter_context(folder_for(Path(source).stem, out, no_save))
        folder = stack.enter_context(closing(RunFolder(path, resume))) if path else None
        try:
            with Progress(quiet) as progress:
                progress.folder = path
                result = _solve(source, progress, folder, **keywords)
        except GrammarevoError as error:
            if error.result:
                show(error.result, console=console, **sections)
            if error.result and folder and not folder.error:
                console.print(saved_view(error.result, folder.shown), soft_wrap=True)
            raise
        progress.say("")
        with suppress(ValueError):  # the fitness may have closed it
            sys.stdout.flush()
        saved_in = folder.shown if folder and not folder.error else None
        if as_json:
            print_json(result.to_dict() | {"folder": saved_in and str(saved_in)})
            console.quiet = quiet
            if result.failures:
                console.print(failures_view(result, wrap=False), crop=False)
        else:
            show(result, console=console, **sections)
        if saved_in:
            console.print(saved_view(result, saved_in), soft_wrap=True)
    if result.stop_reason == "interrupted":
        raise click.exceptions.Exit(INTERRUPTED)


def _solve(
    source: str,
    progress: "Progress",
    folder: "RunFolder | None",
    settings: dict[str, Any],
    initial: tuple[str, ...],
    initial_file: tuple[Path, ...],
    **keywords: Any,
) -> "Result":
    from grammarevo.grammar.diagnostics import join_diagnostics
    from grammarevo.problems.loading import load_with_settings
    from grammarevo.solving import run_search
    from grammarevo.storage.resuming import starting_programs

    here = Path.cwd() if initial_file else None  # the module may change the working folder
    problem = (folder.load_problem if folder else load_with_settings)(source, settings)
    for warning in problem.origin.warnings if problem.origin else ():
        progress.warn(warning)
    if problem.grammar.warnings:
        progress.warn(join_diagnostics(problem.grammar.warnings))
    programs: list[Any] = list(initial)
    for path in initial_file:
        moved = here and here != Path.cwd()
        programs += starting_programs(
            problem, here / path if here and moved else path, progress.warn
        )
    if keywords["workers"] != 0:
        progress.expect_workers()
    # None, and not an empty list, lets a resumed run keep its own.
    keywords["initial"] = programs or None
    return run_search(problem, None, keywords, folder, progress, command=True)
