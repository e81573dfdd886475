"""Which formula should do best on new rows, judged from the training rows alone.

A formula costs its negative log-likelihood plus one nat for each node. That is Akaike's criterion
with every node as a parameter, since the search fitted them all.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from grammarevo.tabular.model import Model
from grammarevo.tabular.probing import probe_rows, wildness
from grammarevo.tabular.threads import each_formula

_EXACT = 1e-14  # of the target's variance; a smaller error is rounding
_LAW = 0.1  # of the plain formula's median squared error
_FLUKE = 35  # likewise: a row that gains more than this may have been fitted alone
_NODES_A_FLUKE = 6  # about what it takes to fit one row alone
_SMALLEST = 5  # the nodes of the grammar's smallest formula, which a linear one pays for too
_BY_CHANCE = 2  # nats that a free choice gains on noise: a node, or the column of a linear term


class Rival(NamedTuple):
    """A linear model. It pays for the columns that it picked, or for its `optimism`."""

    model: Model
    picked: int = 0
    optimism: float = 0.0


def choose(
    front: Sequence[Model], rivals: Sequence[Rival], X: np.ndarray, y: np.ndarray, threads: int = 1
) -> Model:
    """The best of the front, or a rival if chance explains all that the front gains on it."""
    models = [*front, *(rival.model for rival in rivals)]
    if front[0].classes:
        return _classifier(front, rivals, each_formula(_judge(X, y), models, len(y), threads))
    errors = each_formula(lambda each: each.losses(each.outputs(X), y), models, len(y), threads)
    return _Regression(front, rivals, errors, X, y).best()


def _judge(X: np.ndarray, y: np.ndarray) -> Callable[[Model], tuple[np.ndarray, int]]:
    def losses_and_misses(model: Model) -> tuple[np.ndarray, int]:
        outputs = model.outputs(X)
        return model.losses(outputs, y), int((model.predictions(outputs) != y).sum())

    return losses_and_misses


def _classifier(
    front: Sequence[Model], rivals: Sequence[Rival], judged: Sequence[tuple[np.ndarray, int]]
) -> Model:
    """The best gives way to the smallest that gets no more rows wrong.

    Its log loss must also be within a standard error of the best's, since with a rare class a
    poor formula can be as accurate as a good one.
    """
    totals, wrong = np.array([(losses.sum(), misses) for losses, misses in judged]).T
    costs = totals[: len(front)] + [model.size for model in front]
    best = int(costs.argmin())
    for rival, total in zip(rivals, totals[len(front) :]):
        if total + rival.optimism + _SMALLEST * len(rival.model.expressions) < costs[best]:
            return rival.model
    losses = judged[best][0]
    bound = totals[best] + losses.std() * math.sqrt(len(losses))
    return front[int(np.argmax((wrong <= wrong[best]) & (totals <= bound)))]


class _Regression:
    """`errors` has the squared errors of the front, and then those of the rivals."""

    def __init__(
        self,
        front: Sequence[Model],
        rivals: Sequence[Rival],
        errors: Sequence[np.ndarray],
        X: np.ndarray,
        y: np.ndarray,
    ) -> None:
        self.front, self.rivals, self.X, self.y = front, rivals, X, y
        self.means = np.array([each.mean() for each in errors])
        self.errors, self.plain = errors, errors[-1 if rivals else 0]
        self.floor = max(_EXACT * y.var(), np.finfo(float).tiny)
        self.wild = cache(self._wild)
        # Where a few rows hold most of the error, a node gains more by chance.
        with np.errstate(all="ignore"):
            peaks = [np.mean((each / mean) ** 2) for each, mean in zip(errors, self.means)]
        self.nats = math.sqrt(max((np.median(np.nan_to_num(peaks, nan=1)) - 1) / 3, 1))

    def best(self) -> Model:
        rows, sizes = len(self.y), np.array([model.size for model in self.front])
        _, least = self._least(_BY_CHANCE * self.nats * sizes)
        costs = [
            self._surprise(mean) + self._price(rival)
            for rival, mean in zip(self.rivals, self.means[len(sizes) :])
        ]
        if costs and min(costs) <= least and self.means[: len(sizes)].min() > self.floor:
            return self.rivals[int(np.argmin(costs))].model
        # With nearly a constant for each row, a small error proves nothing.
        numbers = [sum(node.kind == "number" for node in each.nodes[0]) for each in self.front]
        spare = rows - 1 - np.array(numbers)
        prices = np.where(spare > 0, self.nats * sizes * rows / np.maximum(spare, 1), np.inf)
        return self.front[self._least(prices)[0]]

    def _price(self, rival: Rival) -> float:
        """On a near tie, the rival that picked its columns beats the one that has them all."""
        rows = len(self.y)
        picked = rival.picked * rows / max(rows - 1 - rival.picked, 1)
        choices = picked + (_SMALLEST if rival.model.size > 1 else 1)
        unpicked = rival.optimism + _SMALLEST if rival.optimism else 0
        return _BY_CHANCE * self.nats * choices + unpicked

    def _least(self, prices: np.ndarray) -> tuple[int, float]:
        """The place and cost of the front's best. Only those that might be it are probed."""
        hopes = [self._surprise(mean) + price for mean, price in zip(self.means, prices)]
        best, least = 0, math.inf
        for place in np.argsort(hopes, kind="stable").tolist():
            if hopes[place] >= least:
                break
            cost = self._surprise(self.means[place] + self.wild(place)) + prices[place]
            best, least = (place, cost) if cost < least else (best, least)
        return best, least

    def _surprise(self, mean_error: float) -> float:
        return len(self.y) / 2 * math.log(max(mean_error, self.floor))

    def _wild(self, place: int) -> float:
        """The further error to expect on new rows, from having fitted a few training rows alone.

        A formula that is far better than the plain one on the typical row is a law, and is trusted.
        """
        model, errors = self.front[place], self.errors[place]
        if self.means[place] <= self.floor:
            return 0.0
        usual = max(float(np.median(self.plain)), self.floor)
        doubt = min(np.median(errors) / (_LAW * usual), 1) ** 2
        flukes = np.sort(self.plain - errors)[len(errors) - model.size // _NODES_A_FLUKE :]
        error = float(flukes[flukes > _FLUKE * usual].sum()) / len(errors)
        if not model.functions:  # which get no made-up rows
            error += wildness(model.outputs(self._probes)[:, 0], self.y)
        return float(doubt * error)

    @cached_property
    def _probes(self) -> np.ndarray:
        return probe_rows(self.X, {place for model in self.front for place in model.used_inputs()})
