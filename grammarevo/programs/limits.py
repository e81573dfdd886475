"""Limits on a derivation's size and depth."""

from typing import NamedTuple

from grammarevo.programs.arrays import Flags, Integers

DEFAULT_MAX_SIZE = 1_000
LARGEST_MAX_SIZE = 10_000_000
ENDLESS = 1 << 30
"""A size or depth beyond every limit."""


class Limits(NamedTuple):
    """The most nodes in a derivation, and the depth of its deepest, with the root at 0."""

    max_size: int
    max_depth: int = ENDLESS

    def admit(self, sizes: Integers, depths: Integers) -> Flags:
        """Which programs of these sizes and depths are within the limits."""
        return (sizes <= self.max_size) & (depths <= self.max_depth)
