"""Choosing among scored programs. A ranking has one number for each; lower is better."""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating


def better_half(ranking: Floats, rng: np.random.Generator) -> Integers:
    """Pair everyone off at random and keep the winners, so the best always survives."""
    order = rng.permutation(len(ranking))
    half = (len(order) + 1) // 2
    left, right = order[:half], order[-half:]
    return np.where(ranking[left] <= ranking[right], left, right)


def tournament(ranking: Floats, count: int, size: int, rng: np.random.Generator) -> Integers:
    """The winners of `count` tournaments, each among `size` members drawn with replacement."""
    entrants = rng.integers(0, len(ranking), (count, size))
    return entrants[np.arange(count), ranking[entrants].argmin(axis=1)]


def pareto_order(objectives: Floats) -> tuple[Integers, int]:
    """Rows from best to worst, as in NSGA-II, and how many of them nothing dominates.

    Rows are ordered by front, then by the room around them. Of equal rows, the first dominates.
    """
    objectives = np.clip(objectives, -1e300, 1e300)
    order = np.lexsort(objectives.T[::-1])
    fronts = np.empty(len(order), np.int64)
    fronts[order] = _fronts(objectives[order])
    room = np.zeros(len(order))
    for column in objectives.T:
        along = np.lexsort((column, fronts))
        values, front = column[along], fronts[along]
        gaps = np.full(len(order), np.inf)
        inside = np.flatnonzero(front[:-2] == front[2:]) + 1
        scale = np.ptp(column[fronts == 0]) if len(inside) else 0
        gaps[inside] = (values[inside + 1] - values[inside - 1]) / (scale or 1.0)
        room[along] += gaps
    return np.lexsort((-room, fronts)), int((fronts == 0).sum())


@allocating
def _fronts(objectives: Floats) -> Integers:
    """The front of each row. The rows are sorted, so only earlier ones can dominate."""
    fronts = np.zeros(len(objectives), np.int64)
    for row in range(len(objectives)):
        for other in range(row - 1, -1, -1):
            if fronts[other] >= fronts[row]:
                dominates = True
                for column in range(objectives.shape[1]):
                    dominates &= objectives[other, column] <= objectives[row, column]
                if dominates:
                    fronts[row] = fronts[other] + 1
    return fronts
