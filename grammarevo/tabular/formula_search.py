"""Formulas for a numeric table: the searches, and the front of loss against size that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from grammarevo.errors import RunError, one_of, whole_number
from grammarevo.evaluation.expressions import FormulaFitness
from grammarevo.evaluation.expressions.fitness import SCALING_NOTE
from grammarevo.evaluation.expressions.operations import Functions, default_names
from grammarevo.grammar import Grammar
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.sampling import generator
from grammarevo.search.archive import size_front
from grammarevo.search.result import Result
from grammarevo.search.solving import solve
from grammarevo.tabular.default_grammar import default_grammar
from grammarevo.tabular.formula_evolution import FormulaEvolution
from grammarevo.tabular.formula_finishing import Finisher, log_odds_line

DEFAULT_MAX_SIZE = 50
SMALLEST_DEFAULT, SCALING_NODES = 5, 4
EXACT = 1e-16  # of the target's variance
SEARCH_ROWS, MOST_SEARCH_ROWS, ROWS_A_SECOND = 4_096, 32_768, 400
REFIT_FACTOR = 4
COMPILING = 3.0
"""A start that takes more seconds than this is Numba's first compilation, and is not charged."""


@dataclass(frozen=True)
class Formula:
    """One expression: a prediction, or the log-odds of class 1. With more classes, one for each."""

    expressions: tuple[str, ...]
    programs: tuple[str, ...]  # the same without added scaling
    size: int  # nodes, over all the expressions
    loss: float  # on training rows: mean squared error, or the sum of each expression's log loss


class FormulaSearch(NamedTuple):
    """One result for each expression, and the formulas by rising size and falling loss."""

    results: tuple[Result, ...]
    front: list[Formula]
    notes: list[str]


@dataclass(frozen=True)
class _Job:
    """What the searches for one table share."""

    X: Floats  # the rows to refit on; the first `searched` of them are the search's
    searched: int
    names: Sequence[str]
    grammar: Grammar | None
    classify: bool
    functions: Functions | None
    max_size: int | None
    threads: int | None


def search_formulas(
    X: Floats,
    y: np.ndarray,
    *,
    names: Sequence[str] | None = None,
    grammar: Grammar | None = None,
    task: str = "regression",
    functions: Functions | None = None,
    time: float | None = None,
    evaluations: int | None = None,
    max_size: int | None = None,
    n_jobs: int | None = None,
    seed: int | None = None,
    **solve_options: Any,
) -> FormulaSearch:
    """Search for formulas of the columns of `X` that give `y`: numbers, or classes from 0.

    `max_size` is the most nodes in an expression. By default it is 50, or what the best linear
    formula needs if that is more. With several classes, each takes its share of the budget.
    """
    started = monotonic()
    if time is not None:
        _load_kernels()
        started = monotonic() if monotonic() - started > COMPILING else started
    classify = one_of("task", task, ("regression", "classification")) == "classification"
    if max_size is not None:
        max_size = whole_number("max_size", max_size, SMALLEST_DEFAULT)
    rows, searched = _sample(X, y if classify else None, time, seed)
    names = default_names(X.shape[1]) if names is None else names
    job = _Job(X[rows], searched, names, grammar, classify, functions, max_size, n_jobs)
    targets = [np.asarray(y[rows], np.float64)]
    if classify and y.max() > 1:
        targets = [(y[rows] == label) * 1.0 for label in range(int(y.max()) + 1)]

    results, fronts = list[Result](), []
    for target in targets:
        left = len(targets) - len(results)
        budget = {
            "time": time and max((started + time - monotonic()) / left, 0.001),
            "evaluations": evaluations and max(evaluations // len(targets), 1),
        }
        if any(result.stop_reason == "interrupted" for result in results):
            budget = {"time": None, "evaluations": 2_000}  # every class needs some formula
        result, front = _search(job, target, {"seed": seed, **budget, **solve_options})
        results.append(result)
        fronts.append(front)

    notes = [note for result in results for note in result.notes]
    notes = [note for note in dict.fromkeys(notes) if note != SCALING_NOTE]
    if fronts[0][-1].programs != fronts[0][-1].expressions:
        notes.append("Each formula is slope*(program) + intercept; the program is the grammar's.")
    if searched < len(X):
        refitted = f", and refitted on {len(rows):,}" if len(rows) > searched else ""
        notes.append(f"Formulas were found on a sample of {searched:,} rows{refitted}.")
    return FormulaSearch(tuple(results), _combined(fronts), notes)


@cache
def _load_kernels() -> None:
    X = np.linspace(1, 2, 40).reshape(-1, 2)
    search_formulas(X, np.tan(9 * X[:, 0]), evaluations=600, population=20, seed=0)


def _sample(
    X: Floats, y: Integers | None, time: float | None, seed: int | None
) -> tuple[Integers, int]:
    """The rows to use, and how many of the first of them to search on. More time takes more."""
    wanted = int(min(max(SEARCH_ROWS, ROWS_A_SECOND * (time or 0)), MOST_SEARCH_ROWS))
    if len(X) <= wanted:
        return np.arange(len(X)), len(X)
    rng = generator(seed)
    # Each column's extremes keep a formula defined on the other rows; rare classes need rows too.
    needed = [np.array([end(column) for column in X.T for end in (np.argmin, np.argmax)], int)]
    if y is not None:
        needed += [rng.permutation(np.flatnonzero(y == label))[:8] for label in np.unique(y)]
    first = np.unique(np.concatenate(needed))
    drawn = rng.choice(len(X), min(REFIT_FACTOR * wanted, len(X)), replace=False)
    return np.concatenate([first, drawn[~np.isin(drawn, first)]]), wanted


def _search(job: _Job, target: Floats, options: dict[str, Any]) -> tuple[Result, list[Formula]]:
    """One search, and its front of finished formulas."""
    started = monotonic()
    X, y = job.X[: job.searched], target[: job.searched]
    grammar, seeds = (job.grammar, []) if job.grammar else default_grammar(X, y, job.names)
    limit = job.max_size or max([DEFAULT_MAX_SIZE, *(seed.size + 12 for seed in seeds)])
    # The default grammar has its own weights, but only tuning can find them.
    scale = job.grammar is not None or "algorithm" in options
    common: dict[str, Any] = {"names": job.names, "functions": job.functions, "scale": scale}
    common |= {"metric": "hinge" if job.classify else "mse", "threads": job.threads}
    fitness = FormulaFitness(X, y, max_nodes=limit - SCALING_NODES * scale, **common)
    exact = EXACT * float(y.var()) + (1e-15 * float(y.mean())) ** 2

    own: dict[str, Any] = {"algorithm": FormulaEvolution, "exact": exact}
    if "algorithm" in options:
        own = {"target": exact}
    own["initial"] = [seed for seed in seeds if seed.size <= limit]
    own["max_size"] = limit if job.grammar is None else None
    if options["time"]:
        reserve = limit * (1e-3 + 6e-7 * len(target))  # about what finishing the front takes
        left = options["time"] - (monotonic() - started)
        options = options | {"time": max(left - reserve, left / 2, 0.001)}
    result = solve(grammar, fitness, **own | options)

    finisher = Finisher(FormulaFitness(job.X, target, **common), exact)
    programs = [each.program for each in result.front if math.isfinite(each.fitness)]
    solved = [each.program for each in result.front if each.fitness <= exact][:1]
    programs = programs[: programs.index(*solved) + 1] if solved else programs
    front = [_finished(program, job, target, finisher) for program in programs]
    front = [formula for formula in front if formula.size <= limit and math.isfinite(formula.loss)]
    if not front:
        raise RunError(
            f"No program of at most {limit} nodes, scaling included, had a finite value in every "
            "row. Raise max_size or the budget, or use protected operators such as pdiv and plog."
        )
    if solved and result.stop_reason != "interrupted":
        result = replace(result, solved=True, stop_reason="solved")
    return replace(result, fitness_calls=result.fitness_calls + finisher.calls), _front(front)


def _finished(program: str, job: _Job, target: Floats, finisher: Finisher) -> Formula:
    fitness = finisher.fitness
    nodes = fitness.language.parse(program)
    if not fitness.table.scale:
        nodes = finisher.tuned(nodes) if len(target) > job.searched else nodes
        if not job.classify:
            nodes = finisher.snapped(nodes)
    outputs = fitness.outputs(nodes)
    if not np.abs(outputs).max() < 1e150:
        return Formula((program,), (program,), len(nodes), math.inf)
    line = log_odds_line(outputs, target) if job.classify else None
    if fitness.table.scale:
        expression = fitness.scaled(program, line)
    else:
        expression = program = finisher.text(nodes, line)
    nodes = fitness.language.parse(expression)
    outputs = fitness.outputs(nodes)
    losses = (
        np.logaddexp(0, outputs) - target * outputs if job.classify else (outputs - target) ** 2
    )
    return Formula((expression,), (program,), len(nodes), float(losses.mean()))


def _front(formulas: list[Formula]) -> list[Formula]:
    sizes, losses = np.array([(each.size, each.loss) for each in formulas]).T
    return [formulas[index] for index in size_front(sizes, losses)]


def _combined(fronts: list[list[Formula]]) -> list[Formula]:
    """From every class's smallest formula on, take the step that gains most for each node."""
    chosen, combined = [front[0] for front in fronts], []
    while True:
        combined.append(
            Formula(
                tuple(each.expressions[0] for each in chosen),
                tuple(each.programs[0] for each in chosen),
                sum(each.size for each in chosen),
                sum(each.loss for each in chosen),
            )
        )
        steps = [
            ((other.loss - now.loss) / (other.size - now.size), place, index)
            for place, (now, front) in enumerate(zip(chosen, fronts))
            for index, other in enumerate(front)
            if other.size > now.size
        ]
        if not steps or len(fronts) == 1:
            return fronts[0] if len(fronts) == 1 else combined
        _, place, index = min(steps)
        chosen[place] = fronts[place][index]
