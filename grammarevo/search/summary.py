"""From a run to its Result: the final programs, and what the user should be told."""

import math
from dataclasses import replace

import numpy as np

from grammarevo.errors import GrammarevoError, RunError
from grammarevo.evaluation.calls import STOPPED
from grammarevo.models.learned import as_grammar
from grammarevo.operators.selection import pareto_order
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.programs.tree import trees
from grammarevo.search.front import Front
from grammarevo.search.noise import DOUBT, Noise
from grammarevo.search.result import Candidate, Result
from grammarevo.search.run import Run

PRESSING = 0.9  # of max_size


def summarise(run: Run) -> Result:
    """The run as it stands. One with no score at all is an error, which says why."""
    problem, state = run.problem, run.state
    front, winner, calls = state.front(), state.winner(), state.fitness_calls
    if not winner:
        raise _no_result(run)
    if run.traits.approximate and not state.noise:
        calls += len(front) + 1
        front, winner = _by_reference(run, front, winner)
    elif problem.objectives and not problem.solved and not state.noise and not winner.exact:
        winner = front.best()  # the solution itself may be dominated
    best, others = _candidates(run, winner)[-1], _candidates(run, front)
    if state.noise and len(state.noise.estimates):
        best, *estimated = _estimated(run, state.noise)
        by_text = {each.program: each for each in others + estimated}
        others = _undominated(
            run, [by_text[text] for text in by_text if text != best.program], best
        )
    else:
        others = [each for each in others if each.program != best.program]
    if not problem.objectives:
        others = [each for each in others if each.size < best.size]
    model, tables = run.algorithm.learned()
    return Result(
        best=best,
        front=[*others, best],
        solved=state.solution is not None,
        stop_reason=run.stop_reason or "running",
        evaluations=state.evaluations,
        solved_at=state.solved_at,
        fitness_calls=calls,
        invalid=state.invalid,
        generations=state.generations,
        seconds=run.seconds,
        seed=run.settings.seed or 0,
        algorithm=run.settings.algorithm_name,
        problem=problem.name,
        maximize=bool(run.state.signs[0] < 0),
        language=problem.language or ("python" if problem.grammar.indented else None),
        grammar=as_grammar(model),
        tables=tables,
        history=list(state.history),
        failures=list(state.failures.kinds.values()),
        notes=[
            *(*problem.notes, *getattr(problem.fitness, "notes", ()), *state.notes),
            *_score_notes(run, best),
            *_limit_notes(run, best),
        ],
    )


def _no_result(run: Run) -> GrammarevoError:
    if run.state.failures.kinds:
        return run.state.failures.error()
    if run.state.invalid:
        return RunError(
            f"All {run.state.invalid:,} programs overran a limit, so none was scored. "
            "Raise max_size, max_depth, codons or wraps, or use auto."
        )
    ended = "time ran out" if run.stop_reason == "time" else "run ended"
    return RunError(f"The {ended} before any program had a score.")


def _by_reference(run: Run, front: Front, winner: Front) -> tuple[Front, Front]:
    """The front and the winner, by the fitness of each program's text."""
    programs = Population.join([winner.programs, front.programs])
    costs = np.array(list(map(run.problem.fitness, programs.texts())), float) * run.state.signs[0]
    scores = Scores(costs, np.empty((len(costs), 0)))
    if not (rescored := Front.empty(programs, 0).add(programs, scores)):
        return front, winner
    own = replace(winner, scores=scores.take(np.arange(1)))
    return rescored, own if run.state.solution else rescored.best()


def _candidates(run: Run, front: Front) -> list[Candidate]:
    candidates = _scored(run, front.programs, front.scores)
    return [*candidates[:-1], replace(candidates[-1], fitness=front.fitness(run.state.signs[0]))]


def _estimated(run: Run, noise: Noise) -> list[Candidate]:
    """The final programs by their new scores alone, the winner first."""
    candidates = _scored(run, noise.estimates.programs, noise.estimates.scores(DOUBT))
    errors = [each if math.isfinite(each) else None for each in noise.stated_errors().tolist()]
    return [replace(each, standard_error=error) for each, error in zip(candidates, errors)]


def _undominated(run: Run, others: list[Candidate], best: Candidate) -> list[Candidate]:
    """Those that are still trade-offs by the scores that will be shown, worst first."""
    everyone = [best, *others]
    rows = np.array([each.scores for each in everyone])
    rows *= run.state.signs
    if not run.problem.objectives:
        rows = np.column_stack([rows, [each.size for each in everyone]])
    order, count = pareto_order(rows, len(rows))
    kept = sorted(set(order[:count].tolist()) - {0}, key=lambda place: -rows[place, 0])
    return [everyone[place] for place in kept]


def _scored(run: Run, programs: Population, scores: Scores) -> list[Candidate]:
    signs, names = run.state.signs, run.problem.directions
    return [
        Candidate(
            text,
            float(cost * signs[0] + 0.0),
            tree.size,
            tree,
            dict(zip(names, (row * signs[: len(row)]).tolist())),
        )
        for text, tree, cost, row in zip(
            programs.texts(), trees(programs), scores.costs, scores.errors
        )
    ]


def _score_notes(run: Run, best: Candidate) -> list[str]:
    problem, state, notes = run.problem, run.state, []
    if state.checked is not None:
        again = state.checked * run.state.signs[0] + 0.0
        if not math.isclose(again, best.fitness, rel_tol=1e-9, abs_tol=1e-12):
            notes.append(
                f"The best program scored {best.fitness:.6g} in the search, but {again:.6g} when "
                "checked at the end. If the fitness is random, set noisy = True."
            )
    if state.noise and len(estimates := state.noise.estimates):
        notes.append(
            f"The fitness is noisy. The one shown is the mean of {estimates.counts[0]:,.0f} calls "
            "that were made after the best program was chosen."
        )
    elif state.noise:
        notes.append(
            "The fitness is noisy, and no call was made after the best program was chosen. The one "
            "shown is the mean of the scores that chose it, so it is likely to be too good."
        )
    summed = not (problem.aggregate or problem.objectives or problem.maximize)
    if state.negative_errors and summed and (problem.target is None or problem.target >= 0):
        notes.append(
            "Some of the best program's errors are negative. The fitness is their sum, in which "
            "they hide the positive ones. If they are differences, return their absolute values."
        )
    if stopped := state.failures.kinds.get(STOPPED):
        notes.append(
            f"{stopped.count:,} of the calls did not end and were stopped, after a longer try had "
            "been in vain. Which ones depends on the clock, so the seed may not repeat this run. "
            "If such calls are only slow, give a --timeout that they fit in."
        )
    for name, score in (problem.baselines or {}).items():
        notes.append(f"For comparison, {name} scores {score:.3g} on the test.")
    return notes


def _limit_notes(run: Run, best: Candidate) -> list[str]:
    notes, base = [], run.algorithm.base
    limits = base.limits
    if run.stop_reason == "exhausted":
        notes.append("No program is left to try within the limits.")
    elif run.state.solution is None:
        if best.size >= PRESSING * limits.max_size:
            notes.append(
                f"The best program has {best.size:,} nodes, and max_size is {limits.max_size:,}. "
                "Raising max_size may give a better one."
            )
        if best.tree.depth >= limits.max_depth and base.bounds.largest[0] > best.size:
            notes.append(
                f"The best program is as deep as max_depth ({limits.max_depth:,}) allows. "
                "Raising max_depth may give a better one."
            )
    return notes
