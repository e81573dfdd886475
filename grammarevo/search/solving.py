"""`solve`: a search, an evaluator, and the drive between them."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from grammarevo.errors import InputError
from grammarevo.evaluation.compiled import Compiled, CompiledFitness
from grammarevo.evaluation.function import InProcess
from grammarevo.evaluation.scored import Evaluator
from grammarevo.grammar import Grammar
from grammarevo.search.loop import Search
from grammarevo.search.result import Result
from grammarevo.search.summary import with_tests

Callback = Callable[[Search], Any]


def solve(
    problem: Any,
    fitness: Callable[..., Any] | None = None,
    *,
    callbacks: Callback | Sequence[Callback] = (),
    progress: Callback | None = None,
    **keywords: Any,
) -> Result:
    """Search for the best program. Nothing is printed or written unless asked for.

    Give a grammar and a fitness, or else a `Problem`, a problem module's path or a bundled name.
    Keywords are the command's options, a module's optional names, and the algorithm's own options.

    Each of `callbacks` gets the `Search` after every generation, and ends the run by returning
    True. `progress` gets it at the start and then several times a second. Ctrl-C ends the run
    with the best program so far, and `stop_reason` is then "interrupted".
    """
    if fitness is None and isinstance(problem, Grammar):
        raise InputError("solve needs a fitness to go with the grammar.")
    search = Search(problem, fitness, **keywords)
    with closing(_evaluator(search)) as evaluator:
        try:
            _drive(search, evaluator, [callbacks] if callable(callbacks) else callbacks, progress)
        except KeyboardInterrupt:
            if not len(search.winner().programs):
                raise
            search.stop("interrupted")
            return search.result()
    return with_tests(search.result(), search)


def _evaluator(search: Search) -> Evaluator:
    fitness = search.problem.fitness
    if isinstance(fitness, CompiledFitness):
        return Compiled(fitness, search.caller)
    return InProcess(search.caller)


def _drive(
    search: Search, evaluator: Evaluator, callbacks: Sequence[Callback], progress: Callback | None
) -> None:
    while not search.done:
        if progress:
            progress(search)
        generation = search.generation
        request = search.step()
        if search.generation > generation:
            for callback in callbacks:
                if callback(search):
                    search.stop()
        if request is not None:
            with closing(evaluator.evaluate(request)) as results:
                for scored in results:
                    if not search.record(scored):
                        break
                    if progress:
                        progress(search)
