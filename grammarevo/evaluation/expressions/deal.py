"""Sharing a population among threads, so that no result depends on their number."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np


class Deal:
    """Programs dealt out in turn, a hand to a thread.

    The threads end with the `with` block, so a fork or a pickle never meets one.
    """

    def __init__(self, count: int, threads: int) -> None:
        self.hands = [np.arange(first, count, threads) for first in range(threads)]
        self.order = np.argsort(np.concatenate(self.hands), kind="stable")
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def map(self, work: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        """Do the work for each hand. The calling thread takes the first."""
        first, *others = zip(*arguments)
        pending = [self._pool.submit(work, *each) for each in others]
        return [work(*first), *(future.result() for future in pending)]

    def gather(self, parts: Iterable[np.ndarray]) -> np.ndarray:
        """Each hand's array, merged back into the population's order."""
        parts = list(parts)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)[self.order]
