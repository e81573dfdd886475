"""From a search to its Result: the final programs, and what the user should be told."""

import math

import numpy as np

from grammarevo.evaluation.function import Caller
from grammarevo.models.learned import as_grammar
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.programs.tree import trees
from grammarevo.search.archive import Contenders, Front
from grammarevo.search.loop import Loop
from grammarevo.search.result import Candidate, Result

PRESSING = 0.9  # of max_size


def summarise(search: Loop) -> Result:
    """The result of a search that has scored at least one program."""
    problem, ledger = search.problem, search.ledger
    front, winner, calls = search.archive().front(), search.winner(), ledger.fitness_calls
    if search.compiled:
        programs = Population.join([winner.programs, front.programs])
        scores = _reference_scores(search, programs)
        calls += len(programs)
        none = np.arange(0)
        rescored = Front(programs.take(none), winner.scores.take(none)).add(programs, scores, 0)
        if len(rescored.programs):
            front = rescored
            winner = Front(winner.programs, scores.take(np.arange(1))) if ledger.solution else front
    best = _candidates(search, winner)[-1]
    others = [each for each in _candidates(search, front) if each.program != best.program]
    if not problem.objectives:
        others = [each for each in others if each.size < best.size]
    model, tables = search.algorithm.learned()
    return Result(
        best=best,
        front=[*others, best],
        solved=ledger.solution is not None,
        stop_reason=search.stop_reason or "running",
        evaluations=ledger.evaluations,
        solved_at=ledger.solved_at,
        fitness_calls=calls,
        invalid=ledger.invalid,
        generations=ledger.generations,
        seconds=search.seconds,
        seed=search.settings.seed or 0,
        algorithm=search.settings.algorithm_name,
        problem=problem.name,
        maximize=bool(search.signs[0] < 0),
        language=problem.language or ("python" if problem.grammar.indented else None),
        grammar=as_grammar(model),
        tables=tables,
        history=list(ledger.history),
        failures=list(ledger.failures.values()),
        notes=[*problem.notes, *getattr(problem.fitness, "notes", ()), *_notes(search, best)],
    )


def _reference_scores(search: Loop, programs: Population) -> Scores:
    caller = Caller(search.problem.fitness, aggregate=search.problem.aggregate)
    costs = caller.call(programs.texts()).fitness * search.signs[0]
    return Scores(costs, np.empty((len(costs), 0)))


def _candidates(search: Loop, front: Front) -> list[Candidate]:
    programs, signs = front.programs, search.signs
    return [
        Candidate(
            text,
            float(cost * signs[0] + 0.0),
            tree.size,
            tree,
            {
                name: float(value)
                for name, value in zip(search.problem.directions, row * signs[: len(row)])
            },
        )
        for text, tree, cost, row in zip(
            programs.texts(), trees(programs), front.scores.costs, front.scores.errors
        )
    ]


def _notes(search: Loop, best: Candidate) -> list[str]:
    notes, limits, archive = [], search.algorithm.base.limits, search.ledger.archive
    if search.checked is not None:
        again = search.checked * search.signs[0] + 0.0
        if not math.isclose(again, best.fitness, rel_tol=1e-9, abs_tol=1e-12):
            notes.append(
                f"The best program scored {best.fitness:.6g} in the search, but {again:.6g} when "
                "checked at the end. If the fitness is random, set noisy = True."
            )
    if isinstance(archive, Contenders) and best.program in (texts := archive.programs.texts()):
        count = int(archive.counts[texts.index(best.program)])
        notes.append(f"The fitness is noisy, so the one shown is a mean of {count:,} scores.")
    for name, score in (search.problem.baselines or {}).items():
        notes.append(f"For comparison, {name} scores {score:.3g} on the test.")
    if search.stop_reason == "exhausted":
        notes.append("No program is left to try within the limits.")
    elif search.ledger.solution is None:
        if best.size >= PRESSING * limits.max_size:
            notes.append(
                f"The best program has {best.size:,} nodes, and max_size is {limits.max_size:,}. "
                "Raising max_size may give a better one."
            )
        if best.tree.depth >= limits.max_depth and search.base.bounds.largest[0] > best.size:
            notes.append(
                f"The best program is as deep as max_depth ({limits.max_depth:,}) allows. "
                "Raising max_depth may give a better one."
            )
    return notes
