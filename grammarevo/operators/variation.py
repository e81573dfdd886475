"""Applying several operators to one batch of parents."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from grammarevo.operators.base import Context, Operator, Parents
from grammarevo.operators.subtree import SubtreeOperator, apply_together
from grammarevo.programs.arrays import Integers
from grammarevo.programs.population import Population


class Variation:
    """A list of operators. Subtree operators that are next to each other run as one."""

    def __init__(self, operators: Sequence[Operator]) -> None:
        self.operators = tuple(operators)
        self._groups: list[tuple[int, tuple[SubtreeOperator, ...]]] = []  # first index, members
        for _, group in groupby(enumerate(operators), lambda each: _group(*each)):
            indices, members = zip(*group)
            fused = isinstance(members[0], SubtreeOperator)
            self._groups.append((indices[0], members if fused else ()))

    def __call__(
        self, counts: Integers, parents: Parents, context: Context, rng: np.random.Generator
    ) -> Population:
        """A child for each first parent, in order: so many from each operator in turn."""
        children, start = [], 0
        for index, fused in self._groups:
            own = counts[index : index + max(len(fused), 1)]
            if count := sum(own.tolist()):
                part, start = parents.part(start, start + count), start + count
                children.append(
                    apply_together(fused, own, part, context, rng)
                    if fused
                    else self.operators[index](part, context, rng)
                )
        return Population.join(children or [parents.population.none()])


def _group(index: int, operator: Operator) -> int:
    return -1 if isinstance(operator, SubtreeOperator) else index
