"""One generation of `auto`: breed, select, adapt the operators' shares, and learn the model."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from grammarevo.algorithms.auto.breeding import OPERATORS, Candidates, OperatorCredit
from grammarevo.algorithms.auto.downsampling import MANY_CASES, CaseSampler
from grammarevo.algorithms.auto.islands import MAIN, MOST_ISLANDS, SCOUT_SIZE, Islands, mostly_small
from grammarevo.algorithms.auto.members import Members
from grammarevo.algorithms.auto.seen import SeenPrograms
from grammarevo.algorithms.base import Algorithm, Setup
from grammarevo.errors import InputError, one_of
from grammarevo.models.chosen_contexts import TrainingSet, best_kind
from grammarevo.models.learned import ProbabilityTable, context_tables
from grammarevo.operators.base import Context, Parents
from grammarevo.operators.variation import Variation
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Flags, Integers
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.scores import MOST_COLUMNS, Scores

FEATURES = ("contexts", "lexicase", "adaptation", "scouts", "restarts", "novelty")
SMALLEST_BATCH, LARGEST_BATCH = 16, 4_000  # a larger one would save no more overhead
DOUBLING = 150  # at most about so many generations double the evaluations, which bounds overhead
MOST_MEMBERS = 1_000  # on the main island, since lexicase selection slows with their number
TRAINING_PROGRAMS = 100  # the best, which the model is learned from
MOST_PARTS = 6  # batches within the lookahead; more would keep workers little busier
RELEARN, RECHOOSE, RESCORE = 3, 12, 4  # generations between those tasks, which each cost about one


class Auto(Algorithm):
    """Breed unseen programs from the best so far, with the operators that have been succeeding."""

    defaults: ClassVar[dict[str, Any]] = {"without": ()}
    saved = (
        *("members", "islands", "seen", "credit", "sampler", "training", "best_training"),
        *("spent", "steps", "progress", "direction", "task", "rescoring", "pending", "repeats"),
    )
    from_paper, asks_ahead = False, True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        without = self.options["without"]
        without = without if isinstance(without, list | tuple) else str(without).split(",")
        self.without = {one_of("without", name, (*OPERATORS, *FEATURES)) for name in without}
        self.context = Context(self.base, tunes_constants=setup.tunes_constants)
        self.variation = Variation([operator for operator, _ in OPERATORS.values()])
        self.uses_model = np.array([each.uses_model for each in self.variation.operators])
        self.weights = np.array(
            [
                float(weight) * (name not in self.without and operator.applies(self.context))
                for name, (operator, weight) in OPERATORS.items()
            ]
        )
        if not self.weights.any():
            raise InputError("without must leave at least one operator.")
        self.repeats = "novelty" in self.without
        self.method = "fitness" if "lexicase" in self.without else "cases"
        self.method = "objectives" if setup.objectives else self.method
        self.spent = self.steps = 0
        self.progress = 0.0  # the share of a generation that has been told since the last step
        self.direction = 0 if setup.aggregated and not setup.objectives else 1  # of the errors
        self._begin()
        self.training = self.best_training = TrainingSet(self.members.programs)

    def _begin(self) -> None:
        self.members, self.islands = Members.empty(self.setup.initial), Islands()
        self.islands.max_size[MAIN] = self.base.limits.max_size
        self.credit = OperatorCredit(self.weights)
        self.seen = SeenPrograms(self.setup.by_tree, "novelty" not in self.without)
        self.sampler: CaseSampler | None = None
        self.task, self.cases, self.rescoring = "breed", None, False
        self.pending: list[Candidates] = []  # generations that await their scores, oldest first

    def plan(self) -> tuple[int, int]:
        """The main island's offspring in this generation, and the number of scouts.

        Both grow with the evaluations spent, so that any budget gets enough generations.
        """
        batch = self._size()
        alone = self.setup.objectives or "scouts" in self.without or not self.steps
        scouts = min(int(self.islands.scout_share() * batch / SCOUT_SIZE), MOST_ISLANDS - 1)
        return (batch, 0) if alone else (batch - scouts * SCOUT_SIZE, scouts)

    def _size(self) -> int:
        grown = int(max(2 * math.sqrt(self.spent), self.spent / DOUBLING))
        return self.setup.population or min(max(grown, SMALLEST_BATCH), LARGEST_BATCH)

    def _extra(self) -> int:
        """Offspring beyond the plan, which fill the lookahead while generations are small."""
        needed = self.setup.lookahead * (MOST_PARTS + 1) // MOST_PARTS
        return 0 if self.setup.population else max(needed - self._size(), 0)

    def _part(self) -> float:
        """The share of a generation to ask for at once.

        With a lookahead, about one generation in all is being scored at any time. Parents are then
        no more out of date than in whole generations, and no worker waits for one to end.
        """
        ahead = self.setup.lookahead / (self._size() + self._extra())
        return min(max(min(1 - ahead, 0.5), ahead / MOST_PARTS), 1) if ahead else 1

    def ask(self) -> Population:
        if self.task == "breed":
            candidates = self._candidates()  # which may call `_begin`, and so replace `pending`
            self.pending += [candidates] if len(candidates.programs) else []
            return candidates.programs
        if self.pending or self.rescoring:  # the members must stand still while they are scored
            return self.members.programs.none()
        self.rescoring = True
        if self.task == "check" and self.sampler:
            elite, self.cases = self.members.elite(), None
            _, new = self.sampler.fully_scored.enter(fingerprints.of_programs(elite, True))
            if len(new):
                return elite.take(new)
            self.task = "rescore"
        self.cases = self.sampler.draw(self.rng) if self.sampler else None
        return self.members.programs

    def _candidates(self) -> Candidates:
        (wanted, scouts), part = self.plan(), self._part()
        wanted += self._extra()
        count = math.ceil(wanted * part)
        most = self.setup.population and math.ceil(self.setup.population * part)
        if not self.members.main:
            candidates = self._initial(most or 2 * count)
        else:
            offspring = self._offspring(wanted * part, SCOUT_SIZE * part, most)
            candidates = self._with_new_scouts(offspring, scouts, most)
        return candidates if len(candidates.programs) else self._without_breeding(count)

    def _offspring(self, wanted: float, a_scout: float, most: int | None) -> Candidates:
        rng, members = self.rng, self.members
        in_main, per_scout = np.ceil(self.seen.oversampling() * (wanted, a_scout)).astype(int)
        # Extra offspring slow the succession of generations, so they come from the best.
        greedy = self._extra() / (self._size() + self._extra())
        first, second = members.pairs(in_main, greedy, per_scout, rng)
        counts = rng.multinomial(len(first), self.credit.shares())
        operator = np.arange(len(counts)).repeat(counts)
        # The model is the main island's. Scouts that drew on it would only follow that island.
        modelled = self.uses_model[operator].nonzero()[0]
        first[modelled] = members.main_parents(len(modelled), rng)
        island = members.island[first]
        parents = Parents(members.programs, first, second, self.islands.max_size[island])
        context = self.context._replace(learned=self.training.estimate(self.base).model)
        children = self.variation(counts, parents, context, rng)

        valid = children.within(self.base.limits).nonzero()[0]
        new = self.seen.admit(children, rng.permutation(valid), most)
        self.seen.record_rates(island != MAIN, new, full=len(new) == most)
        parent_scores = members.scores.take(first[new])
        return Candidates(children.take(new), island[new], operator[new], parent_scores)

    def _with_new_scouts(self, offspring: Candidates, scouts: int, most: int | None) -> Candidates:
        """Add random programs for the scouts that have no members, and none pending."""
        taken = np.concatenate([self.members.island, *(each.island for each in self.pending)])
        empty = (np.bincount(taken, minlength=scouts + 1)[: scouts + 1] == 0).nonzero()[0]
        if not len(empty):
            return offspring
        drawn, island = self.islands.start_scouts(empty, self.base, self.rng)
        most = most and max(most - len(offspring.island), 0)
        new = self.seen.admit(drawn, self.rng.permutation(len(island)), most)
        programs = Population.join([offspring.programs, drawn.take(new)])
        island = np.concatenate([offspring.island, island[new]])
        return replace(offspring, programs=programs, island=island)

    def _initial(self, count: int) -> Candidates:
        """Random programs for the main island, after the user's own at the very start."""
        given = self.setup.initial.none() if self.steps else self.setup.initial
        method = self.setup.initialisation
        drawn = (
            draw(self.base, 2 * count, self.rng, method)
            if method
            else mostly_small(self.base, 2 * count, self.rng)
        )
        programs = Population.join([given, drawn])
        new = self.seen.admit(programs, np.arange(len(programs)), max(count, len(given)))
        return Candidates.without_parents(programs.take(new))

    def _without_breeding(self, count: int) -> Candidates:
        """When breeding finds nothing new. The result is empty only if no program is left."""
        programs = self._initial(count).programs or self.seen.search(self.base, count, self.rng)
        if not programs and self.pending:  # it is asked again when those have been told
            return Candidates.without_parents(programs)
        if not programs and (self.setup.noisy or self.sampler):
            self._begin()  # a noisy score, or one on a sample of the cases, is worth taking again
            return self._initial(count)
        if programs or self.seen.exhausted:
            return Candidates.without_parents(programs)
        # Unseen programs may remain, so the run goes on. Copies of one known program charge the
        # search to the budget, and the cache of scores answers all but the first.
        self.repeats = True
        copies = self.best_training.programs.take(np.zeros(count, np.int64))
        return Candidates.without_parents(copies, discarded=True)

    def tell(self, programs: Population, scores: Scores) -> None:
        self.spent += len(programs)
        self.direction = self.direction or scores.direction()
        if self.direction < 0:
            scores = Scores(scores.costs, -scores.errors)
        rescored, self.rescoring = self.rescoring, False
        if rescored and self.task == "check" and self.sampler:
            self.sampler.find_hard_cases(scores, self.rng)
            self.task = "rescore"
        elif rescored:
            self._rescored(programs, scores)
            self.task = "breed"
        elif self.pending[0].discarded:
            del self.pending[0]
        else:
            self.progress += self._part()
            whole = self.progress > 0.999 or not self.steps
            self._select(programs, scores, whole)
            if whole:
                self.steps, self.progress = self.steps + 1, 0.0
                self._learn()
                self._schedule(scores)

    def _select(self, programs: Population, scores: Scores, whole: bool) -> None:
        """Add the candidates to the members, and credit the operators.

        Stagnant islands restart once a `whole` generation has been told.
        """
        candidates, old = self.pending.pop(0), len(self.members.island)
        children = slice(old, old + len(candidates.operator))
        everyone = self.members.joined_by(programs, scores, candidates.island)
        ranking, errors = everyone.scores.ranking(), everyone.scores.errors
        may_restart = not self.setup.objectives and "restarts" not in self.without
        island, eligible = everyone.island, np.ones(len(ranking), bool)
        if whole:
            island, eligible = self.islands.advance(island, ranking, may_restart)
        kept = self._keep(replace(everyone, island=island), eligible)
        if "adaptation" not in self.without:
            # A child that beats its parent on anything is rewarded each time it is to breed.
            parents = candidates.parent_scores.widened(errors.shape[1])
            better = ranking[children] < parents.ranking()
            better |= (errors[children] < parents.errors).any(axis=1)
            chosen = np.bincount(kept[self.members.parents], minlength=len(island))[children]
            on_main = everyone.island[children] == MAIN
            self.credit.record(candidates.operator, on_main, chosen * better, self._part())
        if self.pending and whole:
            restarted = np.bincount(island[eligible], minlength=MOST_ISLANDS) == 0
            restarted &= np.bincount(everyone.island, minlength=MOST_ISLANDS) > 0
            self.pending = [each.after(restarted) for each in self.pending]

    def _keep(self, everyone: Members, eligible: Flags) -> Integers:
        size = min(self.plan()[0], self.setup.population or MOST_MEMBERS)
        self.members, kept = everyone.selected(eligible, size, self.method, self.rng)
        return kept

    def _rescored(self, programs: Population, scores: Scores) -> None:
        """Take fresh scores for the members, so that none stays by luck or by an easy sample."""
        self.islands.update_best(self.members.island, scores.ranking())
        self._keep(
            replace(self.members, programs=programs, scores=scores), np.ones(len(programs), bool)
        )

    def _learn(self) -> None:
        if self.steps % RELEARN != 1 or not self.members.main:
            return
        programs = self.members.programs.part(0, min(self.members.main, TRAINING_PROGRAMS))
        kind = self.training.kind
        if self.steps % RECHOOSE == RELEARN + 1 and "contexts" not in self.without:
            kind = best_kind(self.base, programs)
        self.training = TrainingSet(programs, kind, float(self.islands.best[MAIN]))
        # After a restart, the model to show stays the old one until the new programs are as good.
        if self.training.cost <= self.best_training.cost or self.sampler or self.setup.noisy:
            self.best_training = self.training

    def _schedule(self, scores: Scores) -> None:
        """Decide whether the members need new scores before they breed again."""
        setup = self.setup
        if self.steps == 1 and setup.can_downsample and not setup.objectives:
            width = scores.errors.shape[1]  # at MOST_COLUMNS, there may be more cases than this
            count = setup.case_count or width * (width < MOST_COLUMNS)
            if count > MANY_CASES:
                self.sampler, self.task = CaseSampler(count), "rescore"
        elif self.steps % RESCORE == 0 and self.members.main and (self.sampler or setup.noisy):
            self.task = "check" if self.sampler else "rescore"

    def unproven(self) -> Population:
        return self.members.elite() if self.sampler else super().unproven()

    def learned(self) -> tuple[Model, list[ProbabilityTable]]:
        contexts, model, uses = self.best_training.estimate(self.base)
        return model, context_tables(contexts, model, uses)
