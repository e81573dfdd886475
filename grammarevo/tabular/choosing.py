"""Which formula of a front should do best on new rows, judged from the training rows alone."""

from collections.abc import Sequence

import numpy as np

from grammarevo.tabular.model import Model

NATS_A_NODE = 1.0
_EXACT = 1e-14  # of the target's variance; a smaller error is rounding


def choose(front: Sequence[Model], X: np.ndarray, y: np.ndarray, seed: int) -> int:
    """The place of the model with the shortest description of itself and of the targets."""
    return int(np.argmin([_misfit(model, X, y) + NATS_A_NODE * model.size for model in front]))


def _misfit(model: Model, X: np.ndarray, y: np.ndarray) -> float:
    """The negative log-likelihood, up to a constant; errors in regression count as normal."""
    losses = model.losses(model.outputs(X), y)
    if model.classes:
        return float(losses.sum())
    return len(y) / 2 * float(np.log(max(losses.mean(), _EXACT * y.var(), np.finfo(float).tiny)))
