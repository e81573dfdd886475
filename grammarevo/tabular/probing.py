"""Made-up rows between and just beyond the real ones, to see whether a formula runs wild there.

A search fits an outlier with a pole or a steep exponential. That costs nothing on the training
rows, and ruins a new row that falls nearby.
"""

from collections.abc import Iterable

import numpy as np

from grammarevo.programs.arrays import Floats

PROBES = 16_384
LEVELS = 20  # a column with fewer values is left as it is
JITTER = 0.05  # of a column's ranks
REACH = 2  # beyond an end, in spans of the four values at that end
MARGIN = 0.5  # of the target's range, by which an output may leave it
UNSEEN = 10  # a sample misses most of the error near a pole


def probe_rows(X: Floats, columns: Iterable[int]) -> Floats:
    """Real rows, with these columns moved a little by rank. The others are left at 0."""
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


def wildness(outputs: Floats, y: Floats) -> float:
    """The squared error to expect from outputs far outside the target's range. NaN is not wild."""
    beyond = np.maximum(outputs - y.max(), y.min() - outputs) - MARGIN * np.ptp(y)
    return UNSEEN * float(np.mean(np.clip(np.nan_to_num(beyond), 0, 1e120) ** 2))
