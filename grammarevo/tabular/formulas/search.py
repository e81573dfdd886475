"""Formulas for a numeric table: the searches, and the front of loss against size that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from grammarevo.algorithms.formula_evolution import BATCH, FormulaEvolution
from grammarevo.errors import RunError, one_of, whole_number
from grammarevo.evaluation.expressions import FormulaFitness
from grammarevo.evaluation.expressions.fitness import SCALING_NOTE
from grammarevo.evaluation.expressions.operations import Functions, default_names
from grammarevo.evaluation.expressions.table import HINGE, ROUGH_ROWS
from grammarevo.grammar import Grammar
from grammarevo.problems.problem import Problem
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.sampling import generator
from grammarevo.programs.tree import Tree
from grammarevo.search.result import Result
from grammarevo.solving import solve
from grammarevo.tabular.formulas.default_grammar import default_grammar
from grammarevo.tabular.formulas.finishing import Finisher
from grammarevo.tabular.formulas.front import (
    Formula,
    LinearFormula,
    combined_front,
    combined_linear,
    finished,
    finished_front,
    of_all_columns,
)

DEFAULT_MAX_SIZE = 50
SMALLEST_DEFAULT, SCALING_NODES, SPARE_NODES = 5, 4, 12
EXACT = 1e-16  # of the target's variance
SEARCH_ROWS, MOST_SEARCH_ROWS, ROWS_A_SECOND = 4_096, 32_768, 400
REFIT_FACTOR = 4
FINISHING_A_SIZE, FINISHING_A_ROW = 1e-3, 4e-7
"""About the seconds that it takes to refit and round one formula of a front, and more a row."""

COMPILING = 3.0
"""A start that takes more seconds than this is Numba's first compilation, and is not charged."""

HURRIED = {"time": None, "evaluations": 2_000}
"""After Ctrl-C, each class that is left still needs some formula."""


class FormulaSearch(NamedTuple):
    """One result for each expression, and the formulas by rising size and falling loss."""

    results: tuple[Result, ...]
    front: list[Formula]
    notes: list[str]
    linear: list[LinearFormula]  # with the default grammar; they may be larger and have more loss
    limit: int  # the most nodes that the search allowed an expression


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
    searches: int

    @property
    def scale(self) -> bool:
        """The default grammar has its own weights. Any other is given a slope and an intercept."""
        return self.grammar is not None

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
    functions = None if grammar is None else functions
    targets = [np.asarray(y[rows], np.float64)]
    if classify and y.max() > 1:
        targets = [(y[rows] == label) * 1.0 for label in range(int(y.max()) + 1)]
    job = _Job(
        X[rows], searched, names, grammar, classify, functions, max_size, n_jobs, len(targets)
    )

    parts: list[FormulaSearch] = []
    for target in targets:
        results = [part.results[0] for part in parts]
        left = len(targets) - len(parts)
        budget = {
            "time": time and max((started + time - monotonic()) / left, 0.001),
            "evaluations": evaluations and max(evaluations // len(targets), 1),
        }
        if any(result.stop_reason == "interrupted" for result in results):
            budget = dict(HURRIED)
        name = f"class {len(results) + 1} of {len(targets)}" if len(targets) > 1 else "the table"
        options = {"seed": seed, **budget, **solve_options}
        try:
            part = _search(job, target, name, options)
        except KeyboardInterrupt:
            if not results:
                raise
            part = _search(job, target, name, options | HURRIED)
            part = part._replace(results=(replace(part.results[0], stop_reason="interrupted"),))
        parts.append(part)

    notes = [note for part in parts for note in part.notes][:1]
    if job.scale:
        notes.append("Each formula is slope*(program) + intercept; the program is the grammar's.")
    if searched < len(X):
        refitted = f", and refitted on {len(rows):,}" if len(rows) > searched else ""
        notes.append(f"Formulas were found on a sample of {searched:,} rows{refitted}.")
    return FormulaSearch(
        tuple(part.results[0] for part in parts),
        combined_front([part.front for part in parts]),
        notes,
        combined_linear([part.linear for part in parts]),
        parts[0].limit,
    )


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


def _search(job: _Job, target: Floats, name: str, options: dict[str, Any]) -> FormulaSearch:
    """One search on the sample, and its front."""
    started = monotonic()
    X, y = job.X[: job.searched], target[: job.searched]
    grammar, seeds = (job.grammar, []) if job.grammar else default_grammar(X, y, job.names)
    limit = job.max_size or max([DEFAULT_MAX_SIZE, *(seed.size + SPARE_NODES for seed in seeds)])
    fitness, seeds = job.fitness(y, limit), [seed for seed in seeds if seed.size <= limit]
    problem = Problem(grammar, fitness, name=name, max_size=None if job.grammar else limit)
    # The loss of a perfect fit, given the rounding of constants and of the target itself.
    exact = EXACT * float(y.var()) + (1e-15 * float(y.mean())) ** 2
    finisher = Finisher(job.fitness(target, None), exact)
    linear = [] if job.grammar else of_all_columns(X, y, finisher, job.searches * job.classify)
    linear = [each for each in linear if each.formula.size <= (job.max_size or math.inf)]
    if options["time"]:
        reserve = limit * (FINISHING_A_SIZE + FINISHING_A_ROW * len(target))
        left = options["time"] - (monotonic() - started)
        options = options | {"time": max(left - reserve, left / 2, 0.001)}
    # The same on one core as on many, since no result may depend on their number.
    options = {"lookahead": 2 * (options.get("population") or BATCH)} | options
    result = solve(problem, algorithm=FormulaEvolution, exact=exact, initial=seeds, **options)
    if result.fitness <= exact and result.stop_reason != "interrupted":
        result = replace(result, solved=True, stop_reason="solved")
    # The loop's own notes are about its largest program, which is seldom the one chosen.
    result = replace(result, notes=[note for note in fitness.notes if note != SCALING_NOTE])
    refit = len(target) > job.searched
    try:
        front, picked = _finish(result, seeds, finisher, refit)
    except KeyboardInterrupt:  # the search is done, so this is no time to lose it
        front, picked = _finish(result, seeds, finisher, refit)
        result = replace(result, stop_reason="interrupted")
    result = replace(result, fitness_calls=result.fitness_calls + sum(finisher.calls))
    return FormulaSearch((result,), front, result.notes, picked + linear, limit)


def _finish(
    result: Result, seeds: Sequence[Tree], finisher: Finisher, refit: bool
) -> tuple[list[Formula], list[LinearFormula]]:
    """The front and, for regression in the default grammar, the best of the linear seeds."""
    found = [each for each in result.front if math.isfinite(each.fitness)]
    inexact = sum(each.fitness > finisher.exact for each in found)
    front = finished_front([each.program for each in found[: 1 + inexact]], finisher, refit)
    if not front:
        raise RunError(
            "No program within max_size, scaling included, had a finite value in every row. "
            "Raise max_size or the budget, or use protected operators such as pdiv and plog."
        )
    table = finisher.fitness.table
    if table.scale or table.metric == HINGE:
        return front, []
    program = str(seeds[-1]) if seeds else repr(float(table.target[: table.rows].mean()))
    return front, [LinearFormula(finished(program, finisher, refit=True), picked=len(seeds))]
