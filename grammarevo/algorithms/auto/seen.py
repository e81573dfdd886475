"""The programs that `auto` has put forward, and the search for those that it has not."""

from dataclasses import dataclass, field, replace

import numpy as np

from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.distinct_texts import distinct_texts
from grammarevo.programs.enumeration import successors
from grammarevo.programs.fingerprints import Register
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.mapper import grow, whole_programs
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

MOST_SEEN = 1_000_000  # about 16 MB; past it the memory starts again, which no proof depends on
MOST_OVERSAMPLING = 4  # where new children are rarer than this, a generation is smaller instead
DRAWS, DRAWN_NODES = 1_000, 500_000  # the most in one search, which then takes milliseconds


@dataclass(eq=False)
class SeenPrograms:
    """A bounded memory of programs. If it is not `active`, every program counts as new."""

    by_tree: bool
    active: bool
    register: Register = field(default_factory=Register)
    rates: Floats = field(default_factory=lambda: np.ones(2))  # of new offspring: main, scouts
    cursor: Population | None = None  # every derivation up to this one has been seen
    texts: Population | None = None  # what is left of the list of distinct texts, once it is made
    all_texts: bool = False  # that list had the whole language
    wait: int = 0  # evaluations to go before the next search
    exhausted: bool = False  # a list of the whole language has been gone through

    def admit(self, programs: Population, among: Integers, most: int | None) -> Integers:
        """The first `most` of these programs that are new. They now count as seen."""
        if not self.active:
            return among[:most]
        if self.register.count > MOST_SEEN:
            self.register = Register()
        keys = fingerprints.of_programs(programs, self.by_tree)[among]
        return among[self.register.enter(keys, ENDLESS if most is None else most)[1]]

    def oversampling(self) -> Floats:
        """How many children to make for each new one wanted, on the main island and on scouts."""
        return 1 / np.maximum(self.rates, 1 / MOST_OVERSAMPLING)

    def record_rates(self, on_scout: Flags, new: Integers, full: bool) -> None:
        """Learn which children were new. In a `full` generation, some were never looked at."""
        found, made = (np.bincount(each, minlength=2) + 1 for each in (on_scout[new], on_scout))
        self.rates = np.minimum((self.rates + found / made * (1.1 if full else 1)) / 2, 1)

    def search(self, base: Model, most: int, rng: np.random.Generator) -> Population:
        """Up to `most` new programs from anywhere in the language.

        If there are none, `exhausted` says whether that is proved. If it is not, the caller is to
        spend `most` evaluations, and the search is repeated once they add up to its draws.
        """
        found = Population.of(base.layout, [], [], [])
        if self.wait <= 0 and not self.exhausted:
            drawn = _evenly(base, rng)
            found = drawn.take(self.admit(drawn, np.arange(len(drawn)), most))
            if not found and not self.all_texts:
                found = self._next_derivations(base, most)
            if not found and not self.exhausted and not self.by_tree:
                found = self._next_texts(base, most)
            self.wait = 0 if found else DRAWS
        self.wait -= most
        return found

    def _next_derivations(self, base: Model, most: int) -> Population:
        """Go on listing derivations, until some are new or most of them repeat a text."""
        listed = 0
        while True:
            batch = successors(base, self.cursor)
            new = self.admit(batch, np.arange(len(batch)), most)
            if not batch:
                self.exhausted = True
                return batch
            self.cursor = batch.take(new[-1:] if len(new) == most else np.array([len(batch) - 1]))
            listed += len(batch)
            distinct = Register(fingerprints.of_programs(batch, self.by_tree)).count
            if len(new) or len(batch) > 2 * distinct or listed > 2 * self.register.count:
                return batch.take(new)

    def _next_texts(self, base: Model, most: int) -> Population:
        if self.texts is None:
            self.texts, self.all_texts = distinct_texts(base)
        texts = self.texts
        new = self.admit(texts, np.arange(len(texts)), most)
        self.texts = texts.take(
            np.arange(new[-1] + 1 if len(new) == most else len(texts), len(texts))
        )
        self.exhausted = self.all_texts and not len(new)
        return texts.take(new)


def _evenly(base: Model, rng: np.random.Generator) -> Population:
    """Random programs of every size, with all weights above 0 made equal and constants uniform."""
    layout, (least, largest) = base.layout, (base.bounds.smallest[-1, 0], base.bounds.largest[0])
    weighted = layout.probability > 0
    counts = np.add.reduceat(weighted, layout.first[:-1], dtype=np.int64)
    uniform = np.full(len(weighted), np.nan)
    model = replace(base, probability=weighted / counts[layout.symbol], mean=uniform, sd=uniform)
    span = min(largest, base.limits.max_size) - least
    sizes = least - 1 + ((span + 2) ** rng.random(DRAWS)).astype(np.int64)
    sizes = sizes[: 1 + sizes.cumsum().searchsorted(DRAWN_NODES)]
    # Aiming at a size passes over the alternatives that can't reach it, so only half do.
    jobs = whole_programs(model, len(sizes))._replace(
        size=np.minimum(2 * sizes + 2 * least, base.limits.max_size),
        aim=sizes * (np.arange(len(sizes)) % 2),
    )
    return grow(model, jobs, rng)
