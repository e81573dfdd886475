"""Keeping the budget for programs that have not been seen."""

from dataclasses import dataclass, field

import numpy as np

from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.enumeration import can_enumerate, successors
from grammarevo.programs.fingerprints import Register
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

MOST_SEEN = 1_000_000
MOST_EFFORT = 4


@dataclass(eq=False)
class Novelty:
    """A bounded memory of programs."""

    by_tree: bool
    active: bool
    cursor: Population  # the last derivation taken in order, or none
    seen: Register = field(default_factory=Register)
    rates: Floats = field(default_factory=lambda: np.ones(2))  # of new offspring: main, scouts

    def unseen(self, programs: Population, among: Integers, most: int | None) -> Integers:
        """The first `most` of these programs that are new. They now count as seen."""
        if not self.active:
            return among[:most]
        if self.seen.count > MOST_SEEN:
            self.seen = Register()
        keys = fingerprints.of_programs(programs, self.by_tree)[among]
        return among[self.seen.enter(keys, ENDLESS if most is None else most)[1]]

    def effort(self) -> Floats:
        """How many offspring to make for each new one wanted, on the main line and on scouts."""
        return 1 / np.maximum(self.rates, 1 / MOST_EFFORT)

    def note(self, scouting: Flags, new: Integers, full: bool) -> None:
        """Learn which of a generation's offspring were new. If it was `full`, more of them were."""
        found, made = (np.bincount(each, minlength=2) + 1 for each in (scouting[new], scouting))
        self.rates = np.minimum((self.rates + found / made * (1.1 if full else 1)) / 2, 1)

    def in_order(self, base: Model, most: int) -> Population | None:
        """New programs among the next derivations in order; None once all have been seen."""
        if not can_enumerate(base):
            return self.cursor.take(np.arange(0))
        following = successors(base, self.cursor)
        if not len(following):
            return None
        new = self.unseen(following, np.arange(len(following)), most)
        self.cursor = following.take(
            new[-1:] if len(new) == most else np.array([len(following) - 1])
        )
        return following.take(new) if len(new) or len(successors(base, self.cursor)) else None
