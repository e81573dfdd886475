"""`solve`: a run with its evaluators and its folder, and the held-out test after it."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from grammarevo.errors import GrammarevoError, InputError, RunError
from grammarevo.evaluation.calls import NOT_A_NUMBER, Evaluator, Request
from grammarevo.grammar import Grammar
from grammarevo.interruption import Interruption
from grammarevo.problems.problem import Problem
from grammarevo.programs.tree import Tree
from grammarevo.search.ask_tell import Search, view_of
from grammarevo.search.driver import Cutoff, OrderedCalls, drive
from grammarevo.search.evaluators import Evaluators
from grammarevo.search.result import Result, population_of
from grammarevo.search.run import Run
from grammarevo.search.settings import prepare, traits_of
from grammarevo.search.summary import summarise

if TYPE_CHECKING:
    from grammarevo.storage.folder import RunFolder

Callback = Callable[[Search], Any]

TEST_GRACE = 3.0  # seconds that `test` gets, however little is left of the time limit
TEST_PATIENCE = 120.0  # seconds that one call of it gets at least, when there is no limit


def solve(
    problem: Any,
    fitness: Callable[..., Any] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    callbacks: Callback | Sequence[Callback] = (),
    progress: Callback | None = None,
    workers: int | None = None,
    cluster: Any = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    **keywords: Any,
) -> Result:
    """Search for the best program. Nothing is printed or written unless asked for.

    Give a grammar and a fitness, or else a `Problem`, a problem module's path or a bundled name.
    Keywords are the command's options, a module's optional names, and the algorithm's own options.
    `settings` go to a module's `problem` function.

    The fitness is called in `workers` processes (-1 for one to a core), or on a Dask `cluster`,
    which is an address or a client. The run is saved in the folder `out`, and with `resume` it
    continues from there.

    Each of `callbacks` gets the `Search` after every generation, and ends the run by returning
    True. `progress` gets it at the start and between calls. Ctrl-C ends the run with the best
    program so far, and `stop_reason` is then "interrupted".
    """
    if fitness is None and isinstance(problem, Grammar):
        raise InputError("solve needs a fitness to go with the grammar.")
    if progress is not None and not callable(progress):
        raise InputError(
            "progress must be a function. For the command's display, import Progress from "
            "grammarevo.display.progress, and pass one inside its `with` block."
        )
    if resume and out is None:
        raise InputError("To resume, name the run's folder too: --out DIR --resume.")
    with ExitStack() as stack:
        folder = None
        if out is not None:
            from grammarevo.storage.folder import RunFolder

            folder = stack.enter_context(closing(RunFolder(out, resume)))
            if fitness is None and isinstance(problem, str | PathLike):
                problem, settings = folder.load_problem(problem, settings), None
        keywords |= {"settings": settings, "workers": workers, "cluster": cluster}
        callbacks = [callbacks] if callable(callbacks) else callbacks
        return run_search(problem, fitness, keywords, folder, progress, callbacks)


def run_search(
    subject: Any,
    fitness: Callable[..., Any] | None,
    keywords: Mapping[str, Any],
    folder: "RunFolder | None",
    progress: Callback | None,
    callbacks: Sequence[Callback] = (),
    command: bool = False,
) -> Result:
    """`solve`, with its folder open. The `command` owns its process, so it guards that too."""
    started = monotonic()
    keywords = dict(folder.inherit(keywords) if folder else keywords)
    workers, cluster = keywords.pop("workers", None), keywords.pop("cluster", None)
    problem, settings = prepare(subject, fitness, keywords)
    with (
        Interruption(terminating=command) as interruption,
        _surroundings_restored(),
        closing(
            Evaluators(problem, settings, workers, cluster, Cutoff(interruption), command)
        ) as evaluators,
    ):
        settings = replace(settings, lookahead=evaluators.lookahead())
        run = Run(problem, settings, traits_of(problem), evaluators.notices, started)
        if folder:
            run, finished = folder.begin(run, keywords, evaluators.rescore)
            if finished:
                return finished
        search = view_of(run)
        observers: list[Callable[[], Any]] = [partial(progress, search)] if progress else []
        observers += [folder.save_if_due] if folder else []
        calls = OrderedCalls(evaluators.fitness, folder.journal if folder else None)

        def call_back() -> bool:
            return any([callback(search) for callback in callbacks])  # noqa: C419

        try:
            drive(run, calls, evaluators.cutoff, call_back, observers, evaluators.start_up)
        except KeyboardInterrupt:
            run.end_phase("interrupted", calls.cancel(), last=True, sound=not interruption.forced)
        except BaseException as error:
            _keep_best_so_far(run, error, folder)
            raise
        return _conclude(run, evaluators, folder)


def _keep_best_so_far(run: Run, error: BaseException, folder: "RunFolder | None") -> None:
    """Save the result of a run that has failed, and put it on the error."""
    run.end_phase("error", last=True, sound=isinstance(error, RunError))  # as when workers fail
    if run.state.winner():
        result = summarise(run)
        if folder:
            folder.save(result)
        if isinstance(error, GrammarevoError):
            error.result = result


def _conclude(run: Run, evaluators: Evaluators, folder: "RunFolder | None") -> Result:
    """The result of a run that has ended: tested, saved, and with what was cut short."""
    cut_short = evaluators.cut_short()
    if not run.state.winner() and run.stop_reason == "interrupted":
        raise KeyboardInterrupt
    if not run.state.winner() and cut_short:
        raise RunError(f"The time ran out with no score. {cut_short[0]}")
    result = summarise(run)
    if run.stop_reason in ("time", "interrupted"):
        result = replace(result, notes=result.notes + cut_short)
    if run.problem.test is not None and result.stop_reason != "interrupted":
        if folder:  # as still running, so that a run which is killed now is tested when resumed
            folder.save(replace(result, stop_reason="running"))
        result = _tested(result, run, evaluators)
    if folder:
        folder.save(result)
    return replace(result, notes=result.notes + ([folder.error] if folder and folder.error else []))


def _tested(result: Result, run: Run, evaluators: Evaluators) -> Result:
    """The result with its final programs, the best first, scored by the problem's `test`."""
    front, cutoff = result.front[::-1], evaluators.cutoff
    notes, reason = list(result.notes), result.stop_reason
    cutoff.at = max(run.started + run.budget.seconds, monotonic() + TEST_GRACE)
    request = Request(0, population_of(front))
    calls = OrderedCalls(evaluators.test(max(TEST_PATIENCE, run.seconds)))
    try:
        found = calls.all_of(request, cutoff)
    except KeyboardInterrupt:  # `test` raised it
        found, reason = calls.cancel(), "interrupted"
    for outcomes in found:
        if outcomes.first == 0 and 0 in outcomes.failures:
            notes.append(f"test failed on the best program:\n{outcomes.failures[0].detail}")
        for place, score in enumerate(outcomes.fitness.tolist(), outcomes.first):
            front[place] = replace(front[place], test=score)
    reason = "interrupted" if cutoff.interruption.pressed else reason
    if front[0].test is None:
        notes.append(
            "test is unfinished: it had not scored the best program when the run had to end. "
            "`grammarevo score` calls it with no limit."
        )
    return replace(result, best=front[0], front=front[::-1], notes=notes, stop_reason=reason)


@contextmanager
def _surroundings_restored() -> Iterator[None]:
    """A fitness in this process may leave the standard streams or the working folder changed."""
    streams, folder = (sys.stdout, sys.stderr), None
    with suppress(OSError):  # the folder may have been deleted
        folder = Path.cwd()
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams
        with suppress(OSError):
            os.chdir(folder or ".")


def score_program(problem: Problem, tree: Tree) -> dict[str, Any]:
    """Call the fitness on a program, and `test` too if the problem has one.

    Only the problem's own timeout limits the first, and nothing the second.
    """
    problem, settings = prepare(problem, None, {"seed": 0, "timeout": problem.timeout or math.inf})
    found: dict[str, Any] = {"program": str(tree)}
    with (
        _surroundings_restored(),
        closing(Evaluators(problem, settings, None, None, Cutoff(Interruption()))) as evaluators,
    ):
        roles: dict[str, Evaluator] = {"fitness": evaluators.reference}
        roles |= {"test": evaluators.test(math.inf)} if problem.test else {}
        for role, evaluator in roles.items():
            request = Request(0, tree.population())
            (outcomes,) = OrderedCalls(evaluator).all_of(request, evaluators.cutoff)
            if math.isnan(outcomes.fitness[0]):
                failure = outcomes.failures.get(0, NOT_A_NUMBER)
                raise RunError(f"{role}() failed on this program.\n\n{failure.detail}")
            found[role] = outcomes.exact.get(0, float(outcomes.fitness[0]))
            if role == "fitness":
                solved = outcomes.solution is not None
                if problem.directions and outcomes.errors is not None:
                    found["objectives"] = dict(zip(problem.directions, outcomes.errors[0].tolist()))
    return found | {"solved": solved, "size": tree.size, "depth": tree.depth}
