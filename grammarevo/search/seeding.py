"""The user's own programs, as a population to start from."""

from collections.abc import Sequence

import numpy as np

from grammarevo.errors import InputError
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.tree import Tree


def initial_programs(base: Model, programs: Sequence[str | Tree]) -> Population:
    """Parse the programs, and check them against the limits."""
    if not programs:
        return Population.of(base.layout, [], [], [])
    from grammarevo.programs.parsing import parse_programs

    trees = parse_programs(base.layout.grammar, programs)
    seeds = Population.join([tree.population() for tree in trees])
    depths = seeds.shape.height[seeds.offsets[:-1]]
    for index in np.flatnonzero(~seeds.within(base.limits)):
        limit = "max_size" if seeds.sizes[index] > base.limits.max_size else "max_depth"
        raise InputError(
            f"Initial program {index + 1} has {seeds.sizes[index]:,} nodes and depth "
            f"{depths[index]:,}, but {limit} is {getattr(base.limits, limit):,}. Raise {limit}."
        )
    return seeds
