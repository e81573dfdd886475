"""The default search. docs/algorithms.md explains it, and what each ingredient is worth."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.base import Algorithm, Setup
from grammarevo.algorithms.breeding import REGROW, SOURCES, TUNE, Account, Brood, breed
from grammarevo.algorithms.downsampling import MANY_CASES, CaseSampler
from grammarevo.algorithms.islands import MAIN, MOST_ISLANDS, SCOUT_SIZE, Islands, first_settlers
from grammarevo.algorithms.novelty import Novelty
from grammarevo.algorithms.pool import Pool
from grammarevo.errors import InputError, one_of
from grammarevo.models.chosen_contexts import Lesson, best_kind
from grammarevo.models.learned import ProbabilityTable, context_tables
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Flags, Integers
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.scores import MOST_COLUMNS, Scores

INGREDIENTS = (*SOURCES, "contexts", "lexicase", "adaptation", "scouts", "restarts", "novelty")
SMALLEST_BATCH, LARGEST_BATCH, LARGEST_POOL = 16, 4_000, 1_000
LESSON = 100  # programs that the model is learned from
RELEARN, RECHOOSE, RESCORE = 3, 12, 4  # generations between those tasks
AHEAD = 2


class Auto(Algorithm):
    """Breed unseen programs from a pool of the best, by whichever means is paying."""

    defaults: ClassVar[dict[str, Any]] = {"without": ()}
    saved = (
        *("pool", "islands", "novelty", "account", "sampler", "lesson", "best_lesson"),
        *("spent", "steps", "direction", "task", "broods"),
    )
    from_paper = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        without = self.options["without"]
        without = without if isinstance(without, list | tuple) else str(without).split(",")
        self.without = {one_of("without", name, INGREDIENTS) for name in without}
        self.enabled = np.array([name not in self.without for name in SOURCES])
        self.enabled[TUNE] &= bool(self.base.layout.constants) and not setup.tunes_constants
        if not self.enabled.any():
            raise InputError("without must leave at least one source of offspring.")
        self.repeats = "novelty" in self.without
        self.method = "fitness" if "lexicase" in self.without else "cases"
        self.method = "objectives" if setup.objectives else self.method
        self.spent = self.steps = 0
        self.direction = 0 if setup.aggregated and not setup.objectives else 1  # of the errors
        self._begin()
        self.lesson = self.best_lesson = Lesson(self.pool.programs)

    def _begin(self) -> None:
        self.pool, self.account, self.islands = Pool.empty(self.setup.initial), Account(), Islands()
        self.islands.max_size[MAIN] = self.base.limits.max_size
        self.novelty = Novelty(self.setup.by_tree, not self.repeats, self.pool.programs)
        self.sampler: CaseSampler | None = None
        self.task, self.cases = "breed", None
        self.broods: list[Brood] = []  # that of the last `ask`, then any that is bred ahead

    def plan(self) -> tuple[int, int]:
        """The main line's offspring in this generation, and the number of scouts.

        Both grow with the evaluations spent, so that any budget gets enough generations.
        """
        grown = int(max(2 * math.sqrt(self.spent), self.spent / 150))
        batch = self.setup.population or min(max(grown, SMALLEST_BATCH), LARGEST_BATCH)
        alone = self.setup.objectives or "scouts" in self.without or not self.steps
        scouts = min(int(self.islands.scout_share() * batch / SCOUT_SIZE), MOST_ISLANDS - 1)
        return (batch, 0) if alone else (batch - scouts * SCOUT_SIZE, scouts)

    def ask(self) -> Population:
        if self.task == "check" and self.sampler:
            leaders, self.cases = self.pool.leaders(), None
            _, new = self.sampler.champions.enter(fingerprints.of_programs(leaders, True))
            if len(new):
                return leaders.take(new)
            self.task = "rescore"
        if self.task == "rescore":
            self.cases = self.sampler.draw(self.rng) if self.sampler else None
            return self.pool.programs
        while len(self.broods) <= self._ahead():
            brood = self._brood()  # which may begin anew, with another list
            self.broods.append(brood)
        self.upcoming = tuple(brood.programs for brood in self.broods[1:])
        return self.broods[0].programs

    def _ahead(self) -> int:
        """How many generations to breed before this one is scored, to keep other cores busy.

        Tiny generations are not worth sharing, and huge ones have work enough for all.
        """
        job = self.setup.job_size if self.pool.main else 0
        return AHEAD if job / 4 <= self.plan()[0] <= 8 * job else 0

    def _brood(self) -> Brood:
        wanted, scouts = self.plan()
        if not self.pool.main:
            brood = self._founders(self.setup.population or 2 * wanted)
        else:
            brood = self._with_settlers(self._offspring(wanted), scouts)
        return brood if len(brood.programs) else self._last_resort()

    def _offspring(self, wanted: int) -> Brood:
        rng, pool = self.rng, self.pool
        in_main, per_scout = np.ceil(self.novelty.effort() * (wanted, SCOUT_SIZE)).astype(int)
        mothers, fathers = pool.couples(in_main, per_scout, rng)
        counts = rng.multinomial(len(mothers), self.account.shares(self.enabled))
        # The model is the main line's. Scouts that drew on it would only follow that line.
        modelled = counts[: REGROW + 1].sum()
        mothers[:modelled] = pool.parents[rng.integers(0, len(pool.parents), modelled)]
        learned, homes = self.lesson.learned(self.base), pool.homes[mothers]
        room = self.islands.max_size[homes]
        children = breed(pool.programs, counts, mothers, fathers, room, self.base, learned, rng)

        fits = children.within(self.base.limits)
        new = self.novelty.unseen(
            children, rng.permutation(fits.nonzero()[0]), self.setup.population
        )
        self.novelty.note(homes != MAIN, new, full=len(new) == self.setup.population)
        sources = np.arange(len(counts)).repeat(counts)[new]
        return Brood(children.take(new), homes[new], sources, pool.scores.take(mothers[new]))

    def _with_settlers(self, brood: Brood, scouts: int) -> Brood:
        """Add random programs for the scouts that have no members, and none on their way."""
        taken = np.concatenate([self.pool.homes, *(each.homes for each in self.broods)])
        empty = (np.bincount(taken, minlength=scouts + 1)[: scouts + 1] == 0).nonzero()[0]
        if not len(empty):
            return brood
        settlers, homes = self.islands.settle(empty, self.base, self.rng)
        most = self.setup.population and max(self.setup.population - len(brood.homes), 0)
        new = self.novelty.unseen(settlers, self.rng.permutation(len(homes)), most)
        programs = Population.join([brood.programs, settlers.take(new)])
        return replace(brood, programs=programs, homes=np.concatenate([brood.homes, homes[new]]))

    def _founders(self, count: int) -> Brood:
        """Random programs for the main line, after the user's own at the very start."""
        given = self.setup.initial.none() if self.steps else self.setup.initial
        method = self.setup.initialisation
        drawn = (
            draw(self.base, 2 * count, self.rng, method)
            if method
            else first_settlers(self.base, 2 * count, self.rng)
        )
        programs = Population.join([given, drawn])
        new = self.novelty.unseen(programs, np.arange(len(programs)), max(count, len(given)))
        return Brood.of_founders(programs.take(new))

    def _last_resort(self) -> Brood:
        """When breeding finds nothing new: a wider search, and an end if that finds nothing."""
        count = self.plan()[0]
        programs = self._founders(count).programs
        programs = programs or self.novelty.remaining(self.base, count, self.rng)
        if not programs and (self.setup.noisy or self.sampler):
            self._begin()  # every program has had a score, but not one that settles the matter
            return self._founders(count)
        return Brood.of_founders(programs)

    def tell(self, programs: Population, scores: Scores) -> None:
        self.spent += len(programs)
        self.direction = self.direction or scores.direction()
        if self.direction < 0:
            scores = Scores(scores.costs, -scores.errors)
        if self.task == "check" and self.sampler:
            self.sampler.note(scores, self.rng)
            self.task = "rescore"
        elif self.task == "rescore":
            self._rescored(programs, scores)
            self.task = "breed"
        elif self.broods[0].orphaned:
            del self.broods[0]
        else:
            self._select(programs, scores)
            self.steps += 1
            self._learn()
            self._schedule(scores)

    def _select(self, programs: Population, scores: Scores) -> None:
        """Merge the newcomers into the pool, restart the stuck islands, and pay the sources."""
        brood = self.broods.pop(0)
        children = slice(len(self.pool.homes), len(self.pool.homes) + len(brood.sources))
        everyone = self.pool.joined_by(programs, scores, brood.homes)
        ranking, errors = everyone.scores.ranking(), everyone.scores.errors
        may_restart = not self.setup.objectives and "restarts" not in self.without
        homes, staying = self.islands.move_on(everyone.homes, ranking, may_restart)
        kept = self._keep(replace(everyone, homes=homes), staying)
        if "adaptation" not in self.without:
            better = ranking[children] < brood.mothers.ranking()
            better |= (errors[children] < brood.mothers.widened(errors.shape[1]).errors).any(axis=1)
            bred = np.bincount(kept[self.pool.parents], minlength=len(homes))[children]
            self.account.enter(brood.sources, everyone.homes[children] == MAIN, bred * better)
        ended = np.bincount(homes[staying], minlength=MOST_ISLANDS) == 0
        ended &= np.bincount(everyone.homes, minlength=MOST_ISLANDS) > 0
        self.broods = [each.after(ended) for each in self.broods]

    def _keep(self, candidates: Pool, staying: Flags) -> Integers:
        size = min(self.plan()[0], self.setup.population or LARGEST_POOL)
        self.pool, kept = candidates.selected(staying, size, self.method, self.rng)
        return kept

    def _rescored(self, programs: Population, scores: Scores) -> None:
        """Take fresh scores for the pool. Noisy ones are averaged, so that luck wears off."""
        old = self.pool.scores
        if not self.sampler and scores.errors.shape == old.errors.shape:
            with np.errstate(invalid="ignore"):
                scores = Scores(
                    scores.costs / 2 + old.costs / 2, scores.errors / 2 + old.errors / 2
                )
        self.islands.measure(self.pool.homes, scores.ranking())
        self._keep(
            replace(self.pool, programs=programs, scores=scores), np.ones(len(programs), bool)
        )

    def _learn(self) -> None:
        if self.steps % RELEARN != 1 or not self.pool.main:
            return
        programs, kind = self.pool.programs.part(0, min(self.pool.main, LESSON)), self.lesson.kind
        if self.steps % RECHOOSE == RELEARN + 1 and "contexts" not in self.without:
            kind = best_kind(self.base, programs)
        self.lesson = Lesson(programs, kind, float(self.islands.best[MAIN]))
        # After a restart, the model to show stays the old line's until the new one is as good.
        if self.lesson.cost <= self.best_lesson.cost or self.sampler or self.setup.noisy:
            self.best_lesson = self.lesson

    def _schedule(self, scores: Scores) -> None:
        """Decide whether the pool needs new scores before it breeds again."""
        setup = self.setup
        if self.steps == 1 and setup.can_downsample and not setup.objectives:
            width = scores.errors.shape[1]  # at the most, it hides how many cases there are
            count = setup.case_count or width * (width < MOST_COLUMNS)
            if count > MANY_CASES:
                self.sampler, self.task = CaseSampler(count), "rescore"
        elif self.steps % RESCORE == 0 and self.pool.main and (self.sampler or setup.noisy):
            self.task = "check" if self.sampler else "rescore"

    def unproven(self) -> Population:
        return self.pool.leaders() if self.sampler else super().unproven()

    def learned(self) -> tuple[Model, list[ProbabilityTable]]:
        contexts, model, uses = self.best_lesson.learned(self.base)
        return model, context_tables(contexts, model, uses)
