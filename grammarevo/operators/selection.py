"""Choosing among scored programs. A ranking has one number for each; lower is better."""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating

PRESSURE = 6  # half of the choices by rank fall on the best 1/64, and nine in ten on the best half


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


def by_rank(
    members: Integers | int, shape: int | tuple[int, int], rng: np.random.Generator
) -> Integers:
    """Random indices among so many members in order, most of them near the first."""
    return (members * rng.random(shape) ** PRESSURE).astype(np.int64)


def pareto_order(objectives: Floats, most: int) -> tuple[Integers, int]:
    """The best `most` rows in order, as in NSGA-II, and how many of them nothing dominates.

    Rows are ordered by front, then by crowding distance. Of equal rows, the first dominates.
    """
    objectives = np.clip(objectives, -1e300, 1e300)
    order = np.lexsort(objectives.T[::-1])
    fronts = np.empty(len(order), np.int64)
    fronts[order] = _fronts(objectives[order])
    rows = np.flatnonzero(fronts <= np.bincount(fronts).cumsum().searchsorted(most))
    fronts, distance = fronts[rows], np.zeros(len(rows))
    for column in objectives[rows].T:
        along = np.lexsort((column, fronts))
        values, front = column[along], fronts[along]
        gaps = np.full(len(rows), np.inf)
        inside = np.flatnonzero(front[:-2] == front[2:]) + 1
        scale = np.ptp(column[fronts == 0]) if len(inside) else 0
        gaps[inside] = (values[inside + 1] - values[inside - 1]) / (scale or 1.0)
        distance[along] += gaps
    return rows[np.lexsort((-distance, fronts))[:most]], min(int((fronts == 0).sum()), most)


@allocating
def _fronts(objectives: Floats) -> Integers:
    """The front of each row, by binary search (Zhang, Tian, Cheng and Jin's ENS-BS).

    The rows are sorted, so only earlier ones can dominate. Each front is a list, newest first.
    """
    count, width = objectives.shape
    fronts, older = np.empty(count, np.int64), np.empty(count, np.int64)
    newest, known = np.empty(count, np.int64), 0
    for row in range(count):
        low, high = 0, known
        while low < high:
            middle = (low + high) // 2
            other, dominated = newest[middle], False
            while other >= 0 and not dominated:
                dominated = True
                for column in range(1, width):
                    dominated &= objectives[other, column] <= objectives[row, column]
                # With two objectives, a front's newest row is its best in the second.
                other = older[other] if width > 2 else -1
            low, high = (middle + 1, high) if dominated else (low, middle)
        older[row] = newest[low] if low < known else -1
        fronts[row], newest[low], known = low, row, max(known, low + 1)
    return fronts
