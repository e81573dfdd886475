"""Array types, and idioms for grouped and ragged arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def offsets_of(lengths: ArrayLike) -> Integers:
    """Where each run of these lengths starts, then where the last one ends."""
    runs = np.asarray(lengths, np.int64)
    offsets = np.zeros(len(runs) + 1, np.int64)
    runs.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """The ranges `start..start+length-1`, joined end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def group_sums(groups: Integers, values: ArrayLike, count: int = 0) -> Floats:
    """The total of the values in each group, for at least `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)
