"""The rows that formulas are fitted to, laid out for the kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from grammarevo.programs.arrays import Floats

METRICS = ("rmse", "mse", "mae", "errors", "hinge")
RMSE, MSE, MAE, ERRORS, HINGE = range(len(METRICS))
LANES = 32
"""Columns are padded to a multiple of this, so that no vectorised loop has a scalar tail."""

ROUGH_ROWS = 512
ROUGH_RANGE, ROUGH_SPREAD = 1e6, 1e-2


class Table(NamedTuple):
    """Rows past `rows` are padding: copies of the last row, with a weight of 0."""

    columns: Floats
    target: Floats
    weight: Floats
    labels: Floats  # for "errors": the outputs that are nearest to each row's label lie between
    rows: int
    metric: int
    scale: bool


def aligned(rows: int, columns: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """A matrix of zeros that starts on a cache line."""
    # Unlike np.zeros, a bytearray keeps Python's lock; see `brief`.
    spare = np.frombuffer(bytearray((rows * columns + 16) * np.dtype(dtype).itemsize), dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


def table_of(columns: Floats, target: Floats, labels: Floats, metric: int, scale: bool) -> Table:
    """Lay out columns by rows and their target. `labels` is every class's label, in order."""
    count, rows = columns.shape
    padded = aligned(count + 2, -(-rows // LANES) * LANES)
    padded[:count, :rows], padded[count, :rows] = columns, target
    padded[:, rows:] = padded[:, rows - 1 : rows]
    padded[-1, :rows] = 1
    between = np.empty((2, 0))
    if metric == ERRORS:
        edges = np.concatenate([[-np.inf], (labels[1:] + labels[:-1]) / 2, [np.inf]])
        place = np.searchsorted(labels, padded[count])
        between = np.array([edges[place], edges[place + 1]])
    return Table(padded[:count], padded[count], padded[-1], between, rows, metric, scale)


def rough_table(table: Table) -> Table | None:
    """The table with float32 columns, if it is long enough to gain and float32 does it justice.

    That rules out very large and very small values, and columns such as timestamps.
    """
    if table.rows < ROUGH_ROWS or table.metric == ERRORS:
        return None
    for column in table.columns:
        low, high = float(column.min()), float(column.max())
        size = max(-low, high)
        ordinary = 1 / ROUGH_RANGE < size < ROUGH_RANGE and not 0 < high - low < ROUGH_SPREAD * size
        if size and not ordinary:
            return None
    columns = aligned(len(table.columns), len(table.target), np.float32)
    columns[:] = table.columns
    return table._replace(columns=columns)
