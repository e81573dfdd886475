"""Which formula should do best on new rows, judged from the training rows alone.

A formula costs its negative log-likelihood plus one nat for each node. That is Akaike's criterion
with every node as a parameter, since the search fitted them all.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from grammarevo.programs.arrays import Floats
from grammarevo.tabular.formulas.front import each_formula
from grammarevo.tabular.model import FormulaModel

_EXACT = 1e-14  # of the target's variance; a smaller error is rounding
_LAW = 0.1  # of the plain formula's median squared error
_OUTLIER = 35  # likewise: a row that gains more than this may have been fitted alone
_NODES_AN_OUTLIER = 6  # about what it takes to fit one row alone
_SMALLEST = 5  # the nodes of the grammar's smallest formula, which a linear one pays for too
_BY_CHANCE = 2  # nats that a free choice gains on noise: a node, or the column of a linear term

PROBES = 16_384  # made-up rows between and just beyond the real ones
LEVELS = 20  # a column with fewer values is left as it is
JITTER = 0.05  # of a column's ranks
REACH = 2  # beyond an end, in spans of the four values at that end
MARGIN = 0.5  # of the target's range, by which an output may leave it
UNSEEN = 10  # a sample misses most of the error near a pole


class LinearModel(NamedTuple):
    """Its cost includes the columns that it picked, or else its `optimism`."""

    model: FormulaModel
    picked: int = 0
    optimism: float = 0.0


def choose(
    front: Sequence[FormulaModel],
    linear: Sequence[LinearModel],
    X: np.ndarray,
    y: np.ndarray,
    threads: int = 1,
) -> FormulaModel:
    """The best of the front, or a linear model if chance explains all the front's gain on it."""
    models = [*front, *(candidate.model for candidate in linear)]
    if front[0].classes:
        return _classifier(front, linear, each_formula(_judge(X, y), models, len(y), threads))
    errors = each_formula(lambda each: each.losses(each.outputs(X), y), models, len(y), threads)
    return _Regression(front, linear, errors, X, y).best()


def _judge(X: np.ndarray, y: np.ndarray) -> Callable[[FormulaModel], tuple[np.ndarray, int]]:
    def losses_and_misses(model: FormulaModel) -> tuple[np.ndarray, int]:
        outputs = model.outputs(X)
        return model.losses(outputs, y), int((model.predictions(outputs) != y).sum())

    return losses_and_misses


def _classifier(
    front: Sequence[FormulaModel],
    linear: Sequence[LinearModel],
    judged: Sequence[tuple[np.ndarray, int]],
) -> FormulaModel:
    """The best gives way to the smallest that gets no more rows wrong.

    Its log loss must also be within a standard error of the best's, since with a rare class a
    poor formula can be as accurate as a good one.
    """
    totals, wrong = np.array([(losses.sum(), misses) for losses, misses in judged]).T
    costs = totals[: len(front)] + [model.size for model in front]
    best = int(costs.argmin())
    for candidate, total in zip(linear, totals[len(front) :]):
        if total + candidate.optimism + _SMALLEST * len(candidate.model.expressions) < costs[best]:
            return candidate.model
    losses = judged[best][0]
    bound = totals[best] + losses.std() * math.sqrt(len(losses))
    return front[int(np.argmax((wrong <= wrong[best]) & (totals <= bound)))]


class _Regression:
    """`errors` has the squared errors of the front, and then those of the linear models."""

    def __init__(
        self,
        front: Sequence[FormulaModel],
        linear: Sequence[LinearModel],
        errors: Sequence[np.ndarray],
        X: np.ndarray,
        y: np.ndarray,
    ) -> None:
        self.front, self.linear, self.X, self.y = front, linear, X, y
        self.means = np.array([each.mean() for each in errors])
        self.errors, self.plain = errors, errors[-1 if linear else 0]
        self.floor = max(_EXACT * y.var(), np.finfo(float).tiny)
        self.overfit = cache(self._overfit)
        # Where a few rows hold most of the error, a node gains more by chance.
        with np.errstate(all="ignore"):
            peaks = [np.mean((each / mean) ** 2) for each, mean in zip(errors, self.means)]
        self.nats = math.sqrt(max((np.median(np.nan_to_num(peaks, nan=1)) - 1) / 3, 1))

    def best(self) -> FormulaModel:
        rows, sizes = len(self.y), np.array([model.size for model in self.front])
        _, least = self._least(_BY_CHANCE * self.nats * sizes)
        costs = [
            self._surprise(mean) + self._penalty(candidate)
            for candidate, mean in zip(self.linear, self.means[len(sizes) :])
        ]
        if costs and min(costs) <= least and self.means[: len(sizes)].min() > self.floor:
            return self.linear[int(np.argmin(costs))].model
        # With nearly a constant for each row, a small error proves nothing.
        numbers = [sum(node.kind == "number" for node in each.nodes[0]) for each in self.front]
        spare = rows - 1 - np.array(numbers)
        penalties = np.where(spare > 0, self.nats * sizes * rows / np.maximum(spare, 1), np.inf)
        return self.front[self._least(penalties)[0]]

    def _penalty(self, candidate: LinearModel) -> float:
        """On a near tie, the model that picked its columns beats the one that has them all."""
        rows = len(self.y)
        picked = candidate.picked * rows / max(rows - 1 - candidate.picked, 1)
        choices = picked + (_SMALLEST if candidate.model.size > 1 else 1)
        unpicked = candidate.optimism + _SMALLEST if candidate.optimism else 0
        return _BY_CHANCE * self.nats * choices + unpicked

    def _least(self, penalties: np.ndarray) -> tuple[int, float]:
        """The place and cost of the front's best. Only those that might be it are probed."""
        bounds = [self._surprise(mean) + penalty for mean, penalty in zip(self.means, penalties)]
        best, least = 0, math.inf
        for place in np.argsort(bounds, kind="stable").tolist():
            if bounds[place] >= least:
                break
            cost = self._surprise(self.means[place] + self.overfit(place)) + penalties[place]
            best, least = (place, cost) if cost < least else (best, least)
        return best, least

    def _surprise(self, mean_error: float) -> float:
        return len(self.y) / 2 * math.log(max(mean_error, self.floor))

    def _overfit(self, place: int) -> float:
        """The further error to expect on new rows, from having fitted a few training rows alone.

        A formula that is far better than the plain one on the typical row is a law, and is trusted.
        """
        model, errors = self.front[place], self.errors[place]
        if self.means[place] <= self.floor:
            return 0.0
        usual = max(float(np.median(self.plain)), self.floor)
        doubt = min(np.median(errors) / (_LAW * usual), 1) ** 2
        gains = np.sort(self.plain - errors)[len(errors) - model.size // _NODES_AN_OUTLIER :]
        error = float(gains[gains > _OUTLIER * usual].sum()) / len(errors)
        if not model.functions:  # which get no made-up rows
            error += _overshoot(model.outputs(self._probes)[:, 0], self.y)
        return float(doubt * error)

    @cached_property
    def _probes(self) -> np.ndarray:
        return _probe_rows(self.X, {place for model in self.front for place in model.used_inputs()})


def _probe_rows(X: Floats, columns: Iterable[int]) -> Floats:
    """Real rows, with these columns moved a little by rank. The others are left at 0.

    A search fits an outlier with a pole or a steep exponential. That costs nothing on the training
    rows, and ruins a new row that falls nearby.
    """
    rng, rows = np.random.default_rng(0), len(X)
    chosen, probes = rng.integers(rows, size=PROBES), np.zeros((PROBES, X.shape[1]), order="F")
    for column in sorted(columns):
        order = X[:, column].argsort(kind="stable")
        ordered, ranks = X[order, column], np.empty(rows)
        if rows <= 4 or np.count_nonzero(np.diff(ordered)) < min(rows / 4, LEVELS):
            probes[:, column] = X[chosen, column]
            continue
        low, high = ordered[[0, -1]] + REACH * (ordered[[0, -1]] - ordered[[3, -4]])
        knots = np.r_[max(low, ordered[0] / 2) if ordered[0] >= 0 else low, ordered, high]
        ranks[order] = np.arange(1, rows + 1)
        moved = ranks[chosen] + rng.normal(0, JITTER * rows + 1, PROBES)
        shares, below = np.modf(np.abs(rows + 1 - np.abs(rows + 1 - np.abs(moved))))  # reflected
        places = below.astype(int).clip(0, rows)
        probes[:, column] = knots[places] + shares * np.diff(knots)[places]
    return probes


def _overshoot(outputs: Floats, y: Floats) -> float:
    """The squared error to expect from outputs far outside the target's range. NaN adds none."""
    beyond = np.maximum(outputs - y.max(), y.min() - outputs) - MARGIN * np.ptp(y)
    return UNSEEN * float(np.mean(np.clip(np.nan_to_num(beyond), 0, 1e120) ** 2))
