"""Which formula of a front should do best on new rows, judged from the training rows alone."""

import math
from collections.abc import Sequence

import numpy as np

from grammarevo.tabular.model import Model
from grammarevo.tabular.threads import each_formula

_EXACT = 1e-14  # of the target's variance; a smaller error is rounding


def choose(front: Sequence[Model], X: np.ndarray, y: np.ndarray, threads: int = 1) -> int:
    """The place of the model with the least negative log-likelihood plus one nat for each node.

    That is Akaike's criterion with every node as a parameter, since the search fitted them all.
    A classifier then gives way to a smaller one that is as accurate.
    """
    best = int(np.argmin(each_formula(lambda each: _criterion(each, X, y), front, len(y), threads)))
    return _smallest_as_accurate(front[: best + 1], X, y) if front[best].classes else best


def _smallest_as_accurate(front: Sequence[Model], X: np.ndarray, y: np.ndarray) -> int:
    """The first classifier that gets no more rows wrong than the last.

    Its log loss must also be within a standard error of the last's, since with a rare class a
    poor formula can be as accurate as a good one.
    """
    wrong, losses = [], []
    for model in front:
        outputs = model.outputs(X)
        wrong.append((model.predictions(outputs) != y).sum())
        losses.append(model.losses(outputs, y))
    bound = losses[-1].mean() + losses[-1].std() / math.sqrt(len(y))
    return int(np.argmax((np.array(wrong) <= wrong[-1]) & (np.mean(losses, axis=1) <= bound)))


def _criterion(model: Model, X: np.ndarray, y: np.ndarray) -> float:
    losses, rows = model.losses(model.outputs(X), y), len(y)
    if model.classes:
        return float(losses.sum()) + model.size
    # With nearly a constant for each row, a small error proves nothing.
    spare = rows - 1 - sum(node.kind == "number" for node in model.nodes()[0])
    if spare <= 0:
        return math.inf
    variance = max(losses.mean(), _EXACT * y.var(), np.finfo(float).tiny)
    return rows / 2 * math.log(variance) + model.size * rows / spare
