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
from grammarevo.programs.sampling import draw

MOST_SEEN = 1_000_000
MOST_EFFORT = 4
ROUNDS, DRAWS, DRAWN_ROOM = 20, 500, 1_000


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

    def remaining(self, base: Model, most: int, rng: np.random.Generator) -> Population:
        """New programs from anywhere in the language, or none if none can be found.

        Listing the derivations in order proves that none is left. Where they are too many, as an
        ambiguous grammar's are, long fruitless listing and drawing has to do.
        """
        least = int(base.bounds.smallest[-1, 0])
        sizes = least, min(least + DRAWN_ROOM, base.limits.max_size)
        for _ in range(ROUNDS):
            if can_enumerate(base):
                following = successors(base, self.cursor)
                new = self.unseen(following, np.arange(len(following)), most)
                if len(following):
                    last = new[-1] if len(new) == most else len(following) - 1
                    self.cursor = following.take(np.array([last]))
                if len(new) or not len(following):
                    return following.take(new)
            drawn = draw(base, DRAWS, rng, "ptc2", sizes)
            if len(new := self.unseen(drawn, np.arange(DRAWS), most)):
                break
        return drawn.take(new)
