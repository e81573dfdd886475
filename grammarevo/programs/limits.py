"""Limits on a derivation's size and depth."""

from typing import NamedTuple

DEFAULT_MAX_SIZE = 1_000
LARGEST_MAX_SIZE = 10_000_000
ENDLESS = 1 << 30
"""A size or depth beyond every limit."""


class Limits(NamedTuple):
    """The most nodes in a derivation, and the depth of its deepest, with the root at 0."""

    max_size: int
    max_depth: int = ENDLESS
