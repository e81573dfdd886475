"""Work on each formula of a front, shared among threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")

FEWEST_ROWS = 8_192
"""With fewer, NumPy holds Python's lock for too much of the time."""


def each_formula(
    work: Callable[[Item], Done], items: Iterable[Item], rows: int, threads: int
) -> list[Done]:
    """The results in order. `threads` must be 1 if formulas can call the user's own functions."""
    if threads == 1 or rows < FEWEST_ROWS:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
