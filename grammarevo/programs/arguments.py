"""Checks of the grammar and the seed that a caller gives."""

import numpy as np

from grammarevo.errors import InputError, whole_number
from grammarevo.grammar import Grammar


def generator(seed: int | None) -> np.random.Generator:
    """The random state for a checked seed."""
    return np.random.default_rng(None if seed is None else whole_number("seed", seed, 0))


def checked(grammar: Grammar) -> Grammar:
    """The grammar, if it is one."""
    if not isinstance(grammar, Grammar):
        raise InputError(
            f"Expected a Grammar, not {type(grammar).__name__}. "
            "Make one with Grammar.from_file or Grammar.from_text."
        )
    return grammar
