"""What a variation operator is given, and what it returns."""

from typing import NamedTuple, Protocol

import numpy as np

from grammarevo.programs.arrays import Integers
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population


class Parents(NamedTuple):
    """The parents of a batch of children. Each array has an entry for each child."""

    population: Population
    first: Integers  # the program that the child is a variant of
    second: Integers  # the program that may give it a part
    max_size: Integers  # the caller has no use for a larger child

    def part(self, start: int, stop: int) -> "Parents":
        """The parents of the children `start` up to `stop`."""
        return Parents(self.population, *(each[start:stop] for each in self[1:]))


class Context(NamedTuple):
    """What an operator may know of the run."""

    base: Model  # the grammar's own probabilities, under the run's limits
    learned: Model | None = None  # each of its states has all of its symbol's productions
    tunes_constants: bool = False  # the evaluator does it


class Operator(Protocol):
    """A way to make programs from programs. A subclass need only define `__call__`."""

    def __call__(self, parents: Parents, context: Context, rng: np.random.Generator) -> Population:
        """One child for each first parent, in order.

        A child may be empty or break a limit, so the caller keeps those `within` its limits.
        """

    def applies(self, context: Context) -> bool:
        """Whether it has anything to do in this run."""
        return True

    @property
    def uses_model(self) -> bool:
        """Whether it draws from the learned model."""
        return False
