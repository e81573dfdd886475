"""The user's own programs, as a population to start from."""

from collections.abc import Sequence

import numpy as np

from grammarevo.errors import InputError
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.tree import Tree


def initial_programs(base: Model, programs: Sequence[str | Tree]) -> Population:
    """Parse the programs, and check them against the limits."""
    none = Population.of(base.layout, [], [], [])
    if not programs:
        return none
    from grammarevo.programs.parsing import parse_programs

    grammar = base.layout.grammar
    # A tree from another grammar, such as a learned one, is read again from its text.
    ready = {n: each for n, each in enumerate(programs) if getattr(each, "grammar", 0) == grammar}
    others = [n for n in range(len(programs)) if n not in ready]
    if others:
        ready |= zip(others, parse_programs(grammar, [str(programs[n]) for n in others]))
    seeds = Population.join([none, *(tree.population() for _, tree in sorted(ready.items()))])  # type: ignore[union-attr]
    depths = seeds.shape.height[seeds.offsets[:-1]]
    for index in np.flatnonzero(~seeds.within(base.limits)):
        limit = "max_size" if seeds.sizes[index] > base.limits.max_size else "max_depth"
        raise InputError(
            f"Initial program {index + 1} has {seeds.sizes[index]:,} nodes and depth "
            f"{depths[index]:,}, but {limit} is {getattr(base.limits, limit):,}. Raise {limit}."
        )
    return seeds
