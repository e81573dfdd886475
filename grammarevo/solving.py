"""`solve`: a search, something that scores its programs, and the drive between them."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from grammarevo.errors import InputError, RunError
from grammarevo.evaluation.compiled import Compiled, CompiledFitness
from grammarevo.evaluation.function import Caller
from grammarevo.evaluation.in_process import InProcess
from grammarevo.evaluation.scored import Request, Scored, Scorer
from grammarevo.grammar import Grammar
from grammarevo.problems.loading import load_for_run
from grammarevo.programs.arrays import Floats
from grammarevo.programs.population import Population
from grammarevo.search.ask_tell import Search
from grammarevo.search.ordering import InOrder
from grammarevo.search.rescue import standing_by, why_rescued
from grammarevo.search.result import Result
from grammarevo.search.watch import Watch

if TYPE_CHECKING:
    from grammarevo.storage.folder import RunFolder

Callback = Callable[[Search], Any]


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
    continues from there. None of these changes the result.

    Each of `callbacks` gets the `Search` after every generation, and ends the run by returning
    True. `progress` gets it at the start and then several times a second; while one call blocks
    this thread, it gets it from another. Ctrl-C ends the run with the best program so far, and
    `stop_reason` is then "interrupted".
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
    if resume and fitness is None and isinstance(problem, str | PathLike):
        problem, settings = load_for_run(problem, settings, resumed=out), None
    keywords["settings"] = settings
    return run_search(
        problem, fitness, keywords, callbacks, progress, workers, cluster, out, resume
    )


def run_search(
    problem: Any,
    fitness: Callable[..., Any] | None,
    keywords: Mapping[str, Any],
    callbacks: Callback | Sequence[Callback] = (),
    progress: Callback | None = None,
    workers: int | None = None,
    cluster: Any = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    rescue: int | None = None,
) -> Result:
    """`solve`, once its arguments are checked. Only the command gives `rescue`: see that module."""
    with ExitStack() as stack:
        folder = None
        if out is not None:
            from grammarevo.storage.folder import RunFolder

            folder = stack.enter_context(closing(RunFolder(out, resume)))
            keywords = dict(folder.keywords(keywords))
        search = _Evaluated(problem, fitness, **keywords)
        if folder:
            folder.attach(search, keywords)
        rescued = None if rescue is None else why_rescued()
        scorer = stack.enter_context(
            closing(scorer_for(search, 1 if rescued else workers, cluster))
        )
        run = _Run(search, scorer, folder, progress)
        run.watch.rescued, run.rescue = rescued, rescue
        if run.compiled:
            stack.callback(run.compiled.close)
        stack.enter_context(run.watch)
        finished = folder.begin(run.score) if folder else None
        return finished or run.drive([callbacks] if callable(callbacks) else callbacks)


def scorer_for(search: Search, workers: int | None, cluster: Any) -> Scorer:
    """What calls a search's fitness and `test`: this process, or a crew of others."""
    problem, callers = search.problem, {"fitness": search.caller}
    if problem.test is not None:
        callers["test"] = Caller(problem.test, aggregate=problem.aggregate)
    if workers is None and cluster is None and problem.timeout is None:
        return InProcess(callers)
    from grammarevo.evaluation.workers.crew import hire, worker_count
    from grammarevo.evaluation.workers.dispatch import Dispatcher
    from grammarevo.evaluation.workers.parcel import pack
    from grammarevo.evaluation.workers.sources import words_in

    several = (worker_count(workers, cluster) or 1) > 1 or cluster is not None
    if search.compiled:
        if several:
            search.notices.append("This fitness is compiled, so it runs here and needs no workers.")
        return InProcess(callers)
    if several and problem.takes == "batch":
        search.notices.append("A batch fitness gets each batch whole, so one worker is used.")
    crew = hire(pack(callers, words_in(problem.grammar)), workers, cluster, search.notices.append)
    return Dispatcher(crew, callers, problem.timeout, search.notices.append if several else None)


class _Evaluated(Search):
    evaluates = True


class _Run:
    def __init__(
        self, search: Search, scorer: Scorer, folder: "RunFolder | None", progress: Callback | None
    ) -> None:
        self.search, self.folder, self.progress = search, folder, progress
        users_code = (Caller.call, Compiled.evaluate, _Run._call_back)
        self.watch = Watch(search, scorer, self._pulse, {each.__code__ for each in users_code})
        self.calls = InOrder(scorer, self.watch)
        fitness = search.problem.fitness
        self.compiled = (
            Compiled(fitness, search.caller) if isinstance(fitness, CompiledFitness) else None
        )
        self.searching = False
        self.rescue: int | None = None

    def drive(self, callbacks: Sequence[Callback]) -> Result:
        """Run to the end, however that comes, and save the result."""
        search, watch, notes = self.search, self.watch, []
        try:
            with self._rescue_standing_by():
                self.searching = True
                while not search.done:
                    self._step(callbacks)
        except RunError as error:  # workers or the cluster have failed, between two steps
            if not self.folder or not len(search.winner().programs):
                raise
            self.folder.save_progress()
            after = search.save_error or f"To go on, add: --out {self.folder.shown} --resume"
            raise RunError(f"{error}\n{after}") from None
        except KeyboardInterrupt:
            if watch.forced:
                raise
            self._cut_short()
            notes += [watch.cut_short] if watch.cut_short else []
            if not len(search.winner().programs):
                if search.stop_reason == "interrupted":
                    raise
                if notes:
                    raise RunError(f"The time ran out with no score. {notes[0]}") from None
        if watch.rescued and not notes:
            notes.append("A call could not be cut short. To stop such calls, set a timeout.")
        watch.timed = watch.overdue = self.searching = False
        result = search.result()
        if search.problem.test is not None and result.stop_reason != "interrupted":
            result = self._with_tests(result)
        result = replace(result, notes=result.notes + notes)
        if self.folder:
            self.folder.save(result)
        return replace(result, notes=[*result.notes, *filter(None, [search.save_error])])

    def _rescue_standing_by(self) -> AbstractContextManager[Any]:
        search, scorer = self.search, self.calls.scorer
        if self.rescue is None or not self.folder or search.save_error or self.compiled:
            return nullcontext()
        left = search.budget.seconds - search.seconds
        return standing_by(scorer, self.folder.shown, left, self.rescue)

    def _step(self, callbacks: Sequence[Callback]) -> None:
        search = self.search
        self.watch.beat()
        generation, request = search.generation, search.step()
        if search.generation > generation and callbacks:
            self._call_back(callbacks)
        if request is None:
            return
        journal = self.folder.journal if self.folder else None
        with closing(self._evaluate(request, journal)) as results:
            for scored in results:
                if not search.record(scored):
                    search.strays = self.calls.strays()
                    break

    def _evaluate(self, request: Request, journal: Any = None) -> Generator[Scored, None, None]:
        if self.compiled:
            return self.compiled.evaluate(request)
        return self.calls.evaluate(request, journal)

    def _call_back(self, callbacks: Sequence[Callback]) -> None:
        for callback in callbacks:
            if callback(self.search):
                self.search.stop()

    def _pulse(self) -> None:
        if self.progress:
            self.progress(self.search)
        if self.folder and self.searching:
            self.folder.pulse()

    def _cut_short(self) -> None:
        """End at once, for Ctrl-C or the time limit, with the results that have come."""
        search, out_of_time = self.search, self.watch.overdue and not self.watch.interrupted
        search.strays, reason = self.calls.strays(), search.stop_reason
        search.stop("interrupted")
        if out_of_time:
            search.stop_reason = "solved" if search.ledger.solution else reason or "time"

    def score(self, programs: Population) -> Floats:
        """The fitness of programs, outside the search and its counts."""
        self.watch.timed, scores = False, np.empty(0)
        while len(scores) < len(programs):
            rest = Request(programs.part(len(scores), len(programs)))
            scores = np.concatenate([scores, *(each.fitness for each in self._evaluate(rest))])
        self.watch.timed = True
        return scores

    def _with_tests(self, result: Result) -> Result:
        """The result with its final programs, the best first, scored by the problem's `test`."""
        programs = Population.join([each.tree.population() for each in reversed(result.front)])
        scores: list[float] = []
        notes, reason = list(result.notes), result.stop_reason
        try:
            for scored in self.calls.evaluate(Request(programs), role="test"):
                if not scores and 0 in scored.failures:
                    notes.append(f"test failed on the best program:\n{scored.failures[0].detail}")
                scores += scored.fitness.tolist()
        except KeyboardInterrupt:
            reason = "interrupted"
        tested = [replace(each, test=test) for each, test in zip(reversed(result.front), scores)]
        front = result.front[: len(result.front) - len(tested)] + tested[::-1]
        return replace(result, best=front[-1], front=front, notes=notes, stop_reason=reason)
