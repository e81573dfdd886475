"""Linear and logistic regression, which an evolved formula has to beat.

The search must run without scikit-learn, which also has no leave-one-out loss for a logistic fit.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from grammarevo.programs.arrays import Flags, Floats

MOST_COLUMNS = 1_000
MOST_WORK = 1e10  # multiplications: a few tenths of a second
NEWTON_STEPS = 10  # about as many as a logistic fit takes
RIDGES = 10.0 ** np.arange(-6, 1.1, 0.5)  # for each row


class Linear(NamedTuple):
    """`optimism` is how many nats worse it does on rows that are left out, one at a time."""

    weights: Floats
    intercept: float
    optimism: float


def rows_to_fit(rows: int, columns: int, logistic_fits: int) -> int:
    """How many rows a fit of all the columns can afford, or 0 if that is too few."""
    most = int(MOST_WORK / (columns**2 * max(NEWTON_STEPS * logistic_fits, 4)))
    return min(rows, most) if columns <= MOST_COLUMNS and most >= min(rows, 2 * columns) else 0


def ridge(columns: Floats, target: Floats, classify: bool) -> Linear:
    """A fit with a penalty on the weights of the standardised columns."""
    mean, spread = columns.mean(axis=1), columns.std(axis=1)
    spread[spread == 0] = math.inf
    standard = (columns - mean[:, None]) / spread[:, None]
    fit = (_logistic if classify else _least_squares)(standard, target)
    weights = fit.weights / spread
    return Linear(weights, float(fit.intercept - weights @ mean), fit.optimism)


def _least_squares(columns: Floats, target: Floats) -> Linear:
    """With the penalty that has the least leave-one-out error."""
    rows, centred = len(target), target - target.mean()
    squares, basis = np.linalg.eigh(columns @ columns.T)
    rotated = basis.T @ columns
    shrinking = 1 / (np.maximum(squares, 0) + rows * RIDGES[:, None])
    weights = shrinking * (rotated @ centred)
    errors, leverages = centred - weights @ rotated, shrinking @ rotated**2 + 1 / rows
    left_out = np.mean((errors / np.maximum(1 - leverages, 1e-12)) ** 2, axis=1)
    best = left_out.argmin()
    ratio = left_out[best] / max(np.mean(errors[best] ** 2), 1e-300)
    return Linear(basis @ weights[best], target.mean(), rows / 2 * math.log(max(ratio, 1)))


def _logistic(columns: Floats, target: Floats) -> Linear:
    """With a standard normal prior. Leaving a row out is one Newton step (Rad and Maleki 2020)."""
    design = np.vstack([columns, np.ones(len(target))])
    line, curvature = _newton(design, target, np.array([1.0] * len(columns) + [1e-6]))
    odds = line @ design
    chance, reach = expit(odds), np.einsum("ij,ij->j", design, np.linalg.solve(curvature, design))
    moved = reach * (target - chance) / np.maximum(1 - reach * chance * (1 - chance), 1e-12)
    return Linear(line[:-1], line[-1], _log_loss(odds - moved, target) - _log_loss(odds, target))


def log_odds_line(outputs: Floats, positive: Flags) -> tuple[float, float]:
    """The slope and intercept that turn outputs into log-odds, by Platt's (1999) method."""
    ones = float(positive.sum())
    target = np.where(positive, (ones + 1) / (ones + 2), 1 / (len(positive) - ones + 2))
    mean, spread = float(outputs.mean()), float(outputs.std())
    spread = spread if 1e-12 * abs(mean) < spread else math.inf
    design = np.array([(outputs - mean) / spread, np.ones(len(outputs))])
    line, _ = _newton(design, target, np.full(2, 1e-9))
    return float(line[0] / spread), float(line[1] - line[0] * mean / spread)


def _newton(design: Floats, target: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """The weights with the least penalised log loss, and its curvature. The last row is ones."""
    line, step = np.zeros((2, len(design)))
    line[-1] = math.log((target.sum() + 1) / (len(target) - target.sum() + 1))
    loss, curvature = math.inf, np.diag(penalties)
    for _ in range(60):
        odds = (line + step) @ design
        found = _log_loss(odds, target) + float(penalties @ (line + step) ** 2) / 2
        if found > loss:
            step /= 2
            continue
        line, gain, loss, chance = line + step, loss - found, found, expit(odds)
        if gain < 1e-7 * loss:
            break
        curvature = (design * (chance * (1 - chance))) @ design.T + np.diag(penalties)
        step = np.linalg.solve(curvature, design @ (target - chance) - penalties * line)
    return line, curvature


def _log_loss(odds: Floats, target: Floats) -> float:
    return float(np.logaddexp(0, odds).sum() - target @ odds)
