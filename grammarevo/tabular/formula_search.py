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
from grammarevo.evaluation.expressions.table import ROUGH_ROWS
from grammarevo.grammar import Grammar
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.sampling import generator
from grammarevo.search.archive import size_front
from grammarevo.search.problem import Problem
from grammarevo.search.result import Result
from grammarevo.search.solving import solve
from grammarevo.tabular.default_grammar import default_grammar
from grammarevo.tabular.formula_evolution import FormulaEvolution
from grammarevo.tabular.formula_finishing import Finisher, log_odds_line

DEFAULT_MAX_SIZE = 50
SMALLEST_DEFAULT, SCALING_NODES, SPARE_NODES = 5, 4, 12
MOST_FORMULAS = 48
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
    scale: bool

    def fitness(self, target: Floats, limit: int | None) -> FormulaFitness:
        """The fitness on as many of the first rows as there are targets."""
        return FormulaFitness(
            self.X[: len(target)],
            target,
            names=self.names,
            metric="hinge" if self.classify else "mse",
            scale=self.scale,
            functions=self.functions,
            max_nodes=limit and limit - SCALING_NODES * self.scale,
            threads=self.threads,
        )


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
        _load_kernels(32)
        if len(X) >= ROUGH_ROWS:
            _load_kernels(ROUGH_ROWS)
        started = monotonic() if monotonic() - started > COMPILING else started
    classify = one_of("task", task, ("regression", "classification")) == "classification"
    if max_size is not None:
        max_size = whole_number("max_size", max_size, SMALLEST_DEFAULT)
    rows, searched = _sample(X, y if classify else None, time, seed)
    names = default_names(X.shape[1]) if names is None else names
    # The default grammar has its own weights, but the papers' algorithms do not tune them.
    scale = grammar is not None or "algorithm" in solve_options
    functions = None if grammar is None else functions
    job = _Job(X[rows], searched, names, grammar, classify, functions, max_size, n_jobs, scale)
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
        name = f"class {len(results) + 1} of {len(targets)}" if len(targets) > 1 else "the table"
        result = _search(job, target, name, {"seed": seed, **budget, **solve_options})
        front, calls = _finished_front(job, target, result)
        results.append(replace(result, fitness_calls=result.fitness_calls + calls))
        fronts.append(front)

    notes = [note for result in results for note in result.notes][:1]
    if scale:
        notes.append("Each formula is slope*(program) + intercept; the program is the grammar's.")
    if searched < len(X):
        refitted = f", and refitted on {len(rows):,}" if len(rows) > searched else ""
        notes.append(f"Formulas were found on a sample of {searched:,} rows{refitted}.")
    return FormulaSearch(tuple(results), _combined(fronts) if len(fronts) > 1 else fronts[0], notes)


@cache
def _load_kernels(rows: int) -> None:
    X = np.linspace(1, 2, 2 * rows).reshape(-1, 2)
    search_formulas(X, np.tan(900 * X[:, 0]), evaluations=600, population=20, seed=0)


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


def _search(job: _Job, target: Floats, name: str, options: dict[str, Any]) -> Result:
    """One search, on the sample."""
    started = monotonic()
    X, y = job.X[: job.searched], target[: job.searched]
    grammar, seeds = (job.grammar, []) if job.grammar else default_grammar(X, y, job.names)
    limit = job.max_size or max([DEFAULT_MAX_SIZE, *(seed.size + SPARE_NODES for seed in seeds)])
    fitness = job.fitness(y, limit)
    problem = Problem(grammar, fitness, name=name, max_size=None if job.grammar else limit)
    exact = _exact(y)
    own: dict[str, Any] = (
        {"target": exact}
        if "algorithm" in options
        else {"algorithm": FormulaEvolution, "exact": exact}
    )
    own["initial"] = [seed for seed in seeds if seed.size <= limit]
    if options["time"]:
        reserve = limit * (1e-3 + 4e-7 * len(target))  # about what finishing the front takes
        left = options["time"] - (monotonic() - started)
        options = options | {"time": max(left - reserve, left / 2, 0.001)}
    result = solve(problem, **own | options)
    if result.fitness <= exact and result.stop_reason != "interrupted":
        result = replace(result, solved=True, stop_reason="solved")
    # The loop's own notes are about its largest program, which is seldom the one chosen.
    return replace(result, notes=[note for note in fitness.notes if note != SCALING_NOTE])


def _exact(y: Floats) -> float:
    """The loss of a perfect fit, given the rounding of constants and of the target itself."""
    return EXACT * float(y.var()) + (1e-15 * float(y.mean())) ** 2


def _finished_front(job: _Job, target: Floats, result: Result) -> tuple[list[Formula], int]:
    """A search's front as finished formulas, and the fitness calls that this took."""
    exact = _exact(target[: job.searched])
    found = [each for each in result.front if math.isfinite(each.fitness)]
    found = found[: 1 + sum(each.fitness > exact for each in found)]
    shown = np.linspace(len(found) - 1, 0, min(len(found), MOST_FORMULAS)).astype(int)
    finisher = Finisher(job.fitness(target, None), exact)
    front = [_finished(found[index].program, job, target, finisher) for index in shown]
    front = [formula for formula in front if math.isfinite(formula.loss)]
    if not front:
        raise RunError(
            "No program within max_size, scaling included, had a finite value in every row. "
            "Raise max_size or the budget, or use protected operators such as pdiv and plog."
        )
    sizes, losses = np.array([(each.size, each.loss) for each in front]).T
    return [front[index] for index in size_front(sizes, losses)], finisher.calls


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
        expression = finisher.scaled(program, outputs, line)
    else:
        expression = program = finisher.text(nodes, line)
    nodes = fitness.language.parse(expression)
    outputs = fitness.outputs(nodes)
    losses = (
        np.logaddexp(0, outputs) - target * outputs if job.classify else (outputs - target) ** 2
    )
    return Formula((expression,), (program,), len(nodes), float(losses.mean()))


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
        if not steps:
            return combined
        _, place, index = min(steps)
        chosen[place] = fronts[place][index]
