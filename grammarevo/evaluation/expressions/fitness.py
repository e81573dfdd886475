"""The fitness of formulas on a table, for problem modules."""

import copy
import math
import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from grammarevo.errors import InputError, one_of, whole_number
from grammarevo.evaluation.calls import Outcomes
from grammarevo.evaluation.expressions import bits
from grammarevo.evaluation.expressions.batch import Batch
from grammarevo.evaluation.expressions.compiler import vocabulary
from grammarevo.evaluation.expressions.engine import Engine
from grammarevo.evaluation.expressions.formula import Language, NestingError, Node, as_columns
from grammarevo.evaluation.expressions.operations import Functions, default_names, is_name
from grammarevo.evaluation.expressions.scoring import Tally, reference_score, score_outputs
from grammarevo.evaluation.expressions.table import (
    ERRORS,
    HINGE,
    MAE,
    METRICS,
    table_of,
)
from grammarevo.evaluation.workers.pool import core_count
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population

PROGRAM_ROWS_PER_BATCH = 1 << 20
"""A few milliseconds of work, which is enough to pay for handing it to a thread."""

SCALING_NOTE = (
    "Scores are those of slope*(program) + intercept, with the best slope and intercept for each "
    "program. The fitness's scaled(program) gives that formula."
)
NUMPY_NOTE = (
    "Some programs were evaluated by NumPy, which is much slower than the compiled evaluator and "
    "tunes no constants. The first was {}"
)


class FormulaFitness:
    """How far a formula's outputs on the rows of `X` are from `y`; lower is better.

    `metric` is "rmse", "mse", "mae", "errors" (the rows whose nearest label is not theirs) or
    "hinge" (the mean squared hinge loss for two classes, the larger label on the positive side).
    The default is "errors" if `y` is Boolean, and otherwise "rmse". With `scale`, the best slope
    and intercept are applied to each formula first. `functions` are your own, by name. A formula
    of more than `max_nodes`, or one that is not finite in every row, scores infinity.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        metric: str | None = None,
        scale: bool = False,
        functions: Functions | None = None,
        max_nodes: int | None = None,
        threads: int | None = None,
    ) -> None:
        columns, target = _checked_data(X, y)
        metric = metric or ("errors" if np.asarray(y).dtype == np.bool_ else "rmse")
        code = METRICS.index(one_of("metric", metric, METRICS))
        labels = np.unique(target) if code in (ERRORS, HINGE) else np.empty(0)
        if code == ERRORS and _is_boolean(labels):
            labels = np.array([0.0, 1.0])
        if code == HINGE:
            if len(labels) != 2:
                raise InputError(f'The metric "hinge" needs two classes, but y has {len(labels)}.')
            target = np.where(target == labels[1], 1.0, -1.0)
        self.names = _checked_names(getattr(X, "columns", None), names, len(columns))
        self.language = Language(self.names, functions)
        self.max_nodes = math.inf if max_nodes is None else whole_number("max_nodes", max_nodes, 1)
        self.threads = None if threads is None else whole_number("threads", threads, 1)
        self._lay_out(columns, target, labels, code, bool(scale))
        self.node_rows = 0
        """The work done so far: each formula's nodes times the rows that it was really run on."""
        self._first_in_numpy: str | None = None

    def _lay_out(
        self, columns: Floats, target: Floats, labels: Floats, metric: int, scale: bool
    ) -> None:
        self.table, self._labels = table_of(columns, target, labels, metric, scale), labels
        boolean = all(map(_is_boolean, columns))
        parallel = boolean and metric == ERRORS and not scale and _is_boolean(labels)
        packed = bits.packed(self.table) if parallel else None
        self.engine = Engine(self.table, vocabulary(self.language, boolean), packed, self.max_nodes)
        self.batch_size = max(16, PROGRAM_ROWS_PER_BATCH * (64 if parallel else 1) // len(target))
        self._sample: tuple[Integers, FormulaFitness] | None = None  # the last one asked for

    def on_cases(self, cases: Integers) -> "FormulaFitness":
        """The same fitness on these rows alone."""
        table = self.table
        if cases.min() < 0 or cases.max() >= table.rows:
            raise InputError(f"cases must be rows of the table, which has {table.rows:,}.")
        if self._sample is None or not np.array_equal(self._sample[0], cases):
            part, columns = copy.copy(self), table.columns[:, cases]
            part._lay_out(columns, table.target[cases], self._labels, table.metric, table.scale)
            self._sample = cases, part
        return self._sample[1]

    def __call__(self, program: str, cases: Integers | None = None) -> float:
        """The score of a program's text, in float64 NumPy; on all rows, or on `cases`."""
        if cases is not None and len(cases) != self.table.rows:
            return self.on_cases(np.asarray(cases))(program)
        try:
            nodes = self.language.parse(program)
        except NestingError:
            return math.inf
        if len(nodes) > self.max_nodes:
            return math.inf
        outputs = self.outputs(nodes)
        slope, intercept = self.line(outputs)
        with np.errstate(all="ignore"):
            return reference_score(slope * outputs + intercept, self.table)

    def scaled(self, program: str, line: tuple[float, float] | None = None) -> str:
        """The formula that a program's score belongs to: with its slope and intercept, if any."""
        if not self.table.scale:
            return program
        slope, intercept = line or self.line(self.outputs(self.language.parse(program)))
        return f"{slope!r}*({program}) {'-' if intercept < 0 else '+'} {abs(intercept)!r}"

    @property
    def notes(self) -> list[str]:
        """What a user should know about the scores so far."""
        notes = [SCALING_NOTE] if self.table.scale else []
        return notes + ([NUMPY_NOTE.format(self._first_in_numpy)] if self._first_in_numpy else [])

    def thread_count(self) -> int:
        """How many threads a search is to use."""
        return self.threads or default_threads()

    def evaluate(self, population: Population, tune: bool) -> Outcomes:
        """Score a population on all the rows, first tuning it if asked."""
        return self.prepare(population, tune)()

    def prepare(self, population: Population, tune: bool) -> Callable[[], Outcomes]:
        """The part of `evaluate` that is safe on any thread, as the user's functions may not be."""
        tune = tune and self.engine.packed is None and bool((population.layout.digits > 0).any())
        batch = (self.engine.tune if tune else self.engine.score)(population)
        if not tune or self.table.metric not in (MAE, ERRORS):
            return lambda: self._finish(batch, tune)
        # Least squares only stands in for these metrics, so tuning may do harm.
        before = self.engine.score(population)
        return lambda: _better(population, self._finish(before, False), self._finish(batch, True))

    def _finish(self, batch: Batch, tuned: bool) -> Outcomes:
        self._score_in_numpy(batch, batch.scores)
        self.node_rows += batch.node_rows
        return Outcomes(
            batch.scores.fitness,
            batch.scores.errors if batch.scores.errors.shape[1] else None,
            tuned=batch.programs if tuned else None,
            extra=-(-batch.tuning_rows // self.table.rows),
        )

    def _score_in_numpy(self, batch: Batch, scores: Tally) -> None:
        """Score the programs that the compiler refused, or say what is wrong with one."""
        refused = np.flatnonzero((batch.code.sizes == 0) & (batch.programs.sizes > 0))
        for index, text in zip(
            refused, batch.programs.take(refused).texts() if len(refused) else ()
        ):
            try:
                nodes = self.language.parse(text)
            except NestingError:
                continue
            self._first_in_numpy = self._first_in_numpy or text[:200]
            if len(nodes) <= self.max_nodes and np.isfinite(outputs := self.outputs(nodes)).all():
                padded = np.resize(outputs, len(self.table.target))
                scores.fitness[index] = score_outputs(padded, self.table, scores.errors[index])[0]
                self.node_rows += len(nodes) * self.table.rows

    def outputs(self, nodes: Sequence[Node]) -> Floats:
        """A parsed formula's value in each row, before any scaling."""
        return self.language.evaluate(nodes, self.table.columns[:, : self.table.rows])

    def line(self, outputs: Floats) -> tuple[float, float]:
        """The slope and the intercept that these outputs are scored with."""
        if not self.table.scale or not np.isfinite(outputs).all():
            return 1.0, 0.0
        padded = np.resize(outputs, len(self.table.target))
        return score_outputs(padded, self.table, np.empty(0))[1:]


def default_threads() -> int:
    """One for each core, except in a pool's workers, which already share the cores among them."""
    if multiprocessing.parent_process() is not None:
        return 1
    return min(core_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def _better(population: Population, before: Outcomes, after: Outcomes) -> Outcomes:
    """Each program as it was before tuning, unless tuning has improved its score."""
    count = len(population)
    better = np.arange(count) + count * (after.fitness < before.fitness)
    errors = [each.errors for each in (before, after) if each.errors is not None]
    return Outcomes(
        np.concatenate([before.fitness, after.fitness])[better],
        np.concatenate(errors)[better] if errors else None,
        tuned=Population.join([population, after.tuned or population]).take(better),
        extra=after.extra + count,
    )


def _is_boolean(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _checked_data(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    columns, targets = as_columns(X), as_columns(y)
    if len(targets) != 1:
        raise InputError(f"y must be one column, not {len(targets)}.")
    if columns.shape[1] != targets.shape[1] or not targets.size:
        raise InputError(
            f"X has {columns.shape[1]:,} rows and y has {targets.size:,}. "
            "They need the same number, at least one: X is rows by columns."
        )
    for row in np.flatnonzero(~np.isfinite(targets[0]))[:1]:
        raise InputError(f"y[{row}] is {targets[0, row]}. Leave out the rows that have no target.")
    return columns, targets[0]


def _checked_names(headers: Any, names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return default_names(count) if headers is None else tuple(map(str, headers))
    if isinstance(names, str) or len(names) != count or len(set(names)) != count:
        raise InputError(f"names must be a list of {count} different names, one for each column.")
    for name in names:
        if not is_name(name):
            raise InputError(f"A column's name must be a Python name, and {name!r} is not.")
    return tuple(names)
