"""The default search. docs/algorithms.md explains it, and what each ingredient is worth."""

import math
from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Algorithm, Setup
from grammarevo.algorithms.breeding import SOURCES, TUNE, P, breed, shares
from grammarevo.algorithms.survival import select
from grammarevo.errors import one_of
from grammarevo.models.chosen_contexts import Learned, best_kind, learn
from grammarevo.models.learned import ProbabilityTable, context_tables
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Integers
from grammarevo.programs.enumeration import can_enumerate, successors
from grammarevo.programs.fingerprints import Register
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.scores import Scores

INGREDIENTS = (*SOURCES, "contexts", "lexicase", "adaptation", "restarts", "novelty")
SMALLEST_BATCH, LARGEST_BATCH = int(P("MINB", 16)), 2_000
RATE = P("RATE", 2)
POOL = P("POOL", 1)
PATIENCE = P("PATIENCE", 30)
STALL = P("STALL", 1)
MEMORY = P("MEMORY", 0.9)
FIRST = P("FIRST", 2)
MOST_SEEN = 1_000_000
LESSON = 100
RELEARN, RECHOOSE = 3, 12


class Auto(Algorithm):
    """Breed new programs from a pool of the best, by whichever means is paying."""

    defaults: ClassVar[dict[str, Any]] = {"without": ()}
    saved = (
        "pool",
        "scores",
        "parents",
        "seen",
        "lesson",
        "kind",
        "tried",
        "paid",
        "novelty",
        "cursor",
        "spent",
        "steps",
        "sources",
        "mothers",
        "began",
        "improved",
        "idle",
        "best",
    )
    from_paper = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        without = self.options["without"]
        without = without.split(",") if isinstance(without, str) else without
        self.without = {one_of("without", name, INGREDIENTS) for name in without}
        self.enabled = np.array([name not in self.without for name in SOURCES])
        self.enabled[TUNE] &= bool(self.base.layout.constants) and not setup.tunes_constants
        self.none = setup.initial.take(np.arange(0))
        self.seen = Register()
        self.cursor = self.lesson = self.none
        self.kind = self.spent = self.steps = 0
        self.novelty = 1.0
        self._model: tuple[Population, Learned] | None = None
        self._restart()

    def _restart(self) -> None:
        self.pool, self.scores = self.none, Scores(np.empty(0), np.empty((0, 0)))
        self.parents = self.sources = self.mothers = np.arange(0)
        self.tried, self.paid = np.zeros((2, len(SOURCES)))
        self.began = self.improved = self.spent
        self.idle, self.best = 0, math.inf

    @property
    def batch(self) -> int:
        """The offspring in a generation: few at first, so that a small budget gets many generations."""
        grown = int(RATE * math.sqrt(self.spent))
        return self.setup.population or min(max(grown, SMALLEST_BATCH), LARGEST_BATCH)

    def ask(self) -> Population:
        if self.seen.count > MOST_SEEN:
            self.seen = Register()
        self.sources = self.mothers = np.arange(0)
        if len(self.pool) and len(offspring := self._offspring()):
            return offspring
        return self._immigrants()

    def _offspring(self) -> Population:
        rng, wanted = self.rng, self.batch
        attempts = int(wanted / max(self.novelty, 0.2))
        adapt = "adaptation" not in self.without
        counts = rng.multinomial(attempts, shares(self.tried, self.paid * adapt, self.enabled))
        mothers, fathers = self.parents[rng.integers(0, len(self.parents), (2, attempts))]
        children = breed(self.pool, counts, mothers, fathers, self.base, self.model(), rng)
        new = self._unseen(children, attempts if not self.setup.population else wanted)
        self.novelty = (self.novelty + len(new) / attempts) / 2
        self.sources, self.mothers = np.repeat(np.arange(len(counts)), counts)[new], mothers[new]
        return children.take(new)

    def _unseen(self, programs: Population, most: int) -> Integers:
        """Up to `most` programs that are new and within the limits. They now count as seen."""
        fitting = self.rng.permutation(programs.within(self.base.limits).nonzero()[0])
        if "novelty" in self.without:
            return fitting[:most]
        keys = fingerprints.of_programs(programs, self.setup.by_tree)
        return fitting[self.seen.enter(keys[fitting], most)[1]]

    def _immigrants(self) -> Population:
        """Random programs; when no new one turns up, the next in order; when none is left, none."""
        count = self.setup.population or int(FIRST * self.batch)
        programs = draw(self.base, 2 * count, self.rng, self.setup.initialisation or "ptc2")
        given = self.none if self.spent else self.setup.initial
        given = given.take(np.sort(self._unseen(given, len(given))))
        new = programs.take(self._unseen(programs, max(count - len(given), 0)))
        if len(given) or len(new):
            return Population.join([given, new])
        if can_enumerate(self.base):
            following = successors(self.base, self.cursor)
            if not len(following):
                return following
            new = following.take(self._unseen(following, count))
            if len(new) < count:
                self.cursor = following.take(np.array([len(following) - 1]))
            if len(new):
                return new
        return programs

    def tell(self, programs: Population, scores: Scores) -> None:
        old = len(self.pool)
        self.spent += len(programs)
        self.steps += 1
        everyone, scores = (
            Population.join([self.pool, programs]),
            Scores.join([self.scores, scores]),
        )
        if "lexicase" in self.without and not self.setup.objectives:
            scores = Scores(scores.costs, scores.errors[:, :0])
        survivors, self.parents = select(
            everyone.sizes, scores, int(POOL * self.batch), bool(self.setup.objectives), self.rng
        )
        ranking = scores.ranking()
        if len(self.sources):
            paid = np.zeros(len(everyone))
            paid[survivors] = 1
            paid = paid[old:] * (ranking[old:] < ranking[self.mothers])
            if P("TOP", 1):
                paid *= np.bincount(survivors[self.parents], minlength=len(everyone))[old:] ** P(
                    "TOPP", 1
                )
            self.tried = MEMORY * self.tried + np.bincount(self.sources, minlength=len(SOURCES))
            self.paid = MEMORY * self.paid + np.bincount(self.sources, paid, len(SOURCES))
        self.pool, self.scores = everyone.take(survivors), scores.take(survivors)
        if self.steps % RELEARN == 1 or not old:
            self.lesson = self.pool.take(np.arange(min(len(self.pool), LESSON)))
            if self.steps % RECHOOSE == 1 and "contexts" not in self.without:
                self.kind = best_kind(self.base, self.lesson)

        self.idle += 1
        if ranking[survivors[0]] < self.best:
            self.best, self.improved, self.idle = float(ranking[survivors[0]]), self.spent, 0
        stuck = self.idle > PATIENCE and self.spent - self.improved > STALL * (
            self.improved - self.began
        )
        if stuck and not self.setup.objectives and "restarts" not in self.without:
            self._restart()

    def model(self) -> Learned:
        """The model of the last lesson."""
        if self._model is None or self._model[0] is not self.lesson:
            self._model = self.lesson, learn(self.base, self.kind, self.lesson)
        return self._model[1]

    def learned(self) -> tuple[Model, list[ProbabilityTable]]:
        contexts, model, uses = self.model()
        return model, context_tables(contexts, model, uses)
