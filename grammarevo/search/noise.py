"""A fitness whose scores vary from call to call.

The scores that make a program look best flatter it. So three kinds of call are kept apart: retests
choose the leader, a trial on new calls decides whether it reaches the target, and an estimate on
yet newer ones is what the result reports.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from grammarevo.operators.selection import pareto_order
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Flags, Floats, Integers, group_sums
from grammarevo.programs.population import Population
from grammarevo.programs.scores import WORST, Scores
from grammarevo.search.batch import RETEST, TRIAL
from grammarevo.search.front import Front

RETEST_SHARE = 0.2  # of the algorithm's own evaluations
CONTENDERS = 8
DOUBT = 2.0  # standard errors by which a mean is handicapped in choosing the leader
TESTED = 5  # scores before a program competes on equal terms
FLAKY = 0.2  # the share of a program's calls that may fail

RISK = 0.002  # that the first test passes wrongly; the k-th has RISK / k^1.5, 0.5% in all
FIRST_LOOK, LONGEST_LOOK = 12, 200  # calls of a trial; each look doubles them, up to so many more
FEWEST_FOR_PROOF = 96  # so that a bad outcome of one call in 20 is missed under once in 100
FEWEST_FOR_VERDICT = 20  # for the final estimate, which is tested only once
SELF_EVIDENT = 590  # calls after which a program is judged by its own bad outcomes alone
TRIAL_START, TRIAL_SHARE = 200, 0.5  # trials go on while within so many calls and such a share


@dataclass(frozen=True, eq=False)
class Tally:
    """Programs, each with a summary of all its scores."""

    programs: Population
    by_tree: bool
    counts: Floats
    means: Floats  # by program: the cost, then each objective
    scatter: Floats  # the sum of the costs' squared deviations
    worst: Floats
    failures: Floats  # calls that gave no score

    @classmethod
    def empty(cls, like: Population, by_tree: bool, objectives: int) -> "Tally":
        """No programs, of the same grammar as these."""
        none = np.empty(0)
        return cls(like.none(), by_tree, none, np.empty((0, 1 + objectives)), none, none, none)

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, kept: Integers) -> "Tally":
        """The programs at these indices."""
        columns = (self.counts, self.means, self.scatter, self.worst, self.failures)
        return Tally(self.programs.take(kept), self.by_tree, *(each[kept] for each in columns))

    @np.errstate(all="ignore")
    def add(self, programs: Population, scores: Scores) -> "Tally":
        """Take in the scores of the first of these programs."""
        new, objectives = programs.sizes[: len(scores.costs)].nonzero()[0], self.means.shape[1] - 1
        scores = scores.take(new).widened(objectives or scores.errors.shape[1])
        failed = np.isnan(scores.costs)
        programs = Population.join([self.programs, programs.take(new)])
        keys = fingerprints.of_programs(programs, self.by_tree)
        which, firsts = fingerprints.Register().enter(keys)
        weights = np.concatenate([self.counts, ~failed])
        rows = np.column_stack([scores.costs, scores.errors[:, :objectives]])
        rows = np.where(weights[:, None] > 0, np.concatenate([self.means, rows]), 0)
        counts = group_sums(which, weights)
        # Summing deviations from one of a program's own scores keeps equal scores' mean exact.
        origins = np.zeros((len(firsts), rows.shape[1]))
        origins[which[weights > 0]] = np.nan_to_num(rows[weights > 0], posinf=0, neginf=0)
        sums = np.zeros_like(origins)
        np.add.at(sums, which, weights[:, None] * (rows - origins[which]))
        means = origins + sums / np.maximum(counts, 1)[:, None]
        scatter = weights * (rows[:, 0] - means[which, 0]) ** 2
        scatter[: len(self)] += self.scatter
        worst = np.full(len(firsts), -np.inf)
        np.fmax.at(worst, which, np.concatenate([self.worst, scores.costs]))
        failures = group_sums(which, np.concatenate([self.failures, failed]))
        columns = counts, means, group_sums(which, scatter), worst, failures
        return Tally(programs.take(firsts), self.by_tree, *columns)

    def scores(self, doubt: float = 0.0) -> Scores:
        """The mean scores; infinite for a program that fails too often, by so many deviations."""
        calls = self.counts + self.failures
        unreliable = self.failures > FLAKY * calls + doubt * np.sqrt(FLAKY * (1 - FLAKY) * calls)
        unreliable |= self.counts == 0
        means = np.where(np.isnan(self.means) | unreliable[:, None], np.inf, self.means)
        return Scores(means[:, 0], means[:, 1:])

    @np.errstate(all="ignore")
    def standard_errors(self) -> Floats:
        """Of each mean cost, from that program's own scores; NaN with fewer than two."""
        return np.sqrt(self.scatter / (self.counts - 1) / self.counts)

    @np.errstate(all="ignore")
    def setbacks(self) -> Floats:
        """How much worse than its mean each program's worst cost is."""
        return np.nan_to_num(self.worst - self.means[:, 0], posinf=0, neginf=0)

    @np.errstate(all="ignore")
    def has_outlier(self) -> Flags:
        """Whose worst cost is far too bad to have come from the normal spread of its others."""
        counts, setbacks = self.counts, self.setbacks()
        others = np.maximum(self.scatter - setbacks**2 * counts / (counts - 1), 0) / (counts - 2)
        # This is about the largest value of Student's t in 100,000.
        return (counts > 3) & (setbacks > 4 * 15 ** (3 / (counts - 1.5)) * np.sqrt(others))

    @np.errstate(all="ignore")
    def bounds(self, errors: float) -> Floats:
        """Each mean cost plus so many standard errors, for ranking.

        A few scores say little of a program's variance, so the others' median counts too, at first.
        """
        variances = self.standard_errors() ** 2 * self.counts
        known = variances[np.isfinite(variances)]
        typical = np.median(known) if len(known) else 0.0
        weight = 2 * np.minimum(TESTED / self.counts, 1) ** 4
        variances = np.fmin((self.scatter + weight * typical) / (self.counts - 1 + weight), WORST)
        return self.scores().costs + errors * np.sqrt(variances / self.counts)

    def steadiest(self) -> Integers:
        """The two best by their own variance alone, of those with two scores or more."""
        doubted = self.scores().costs + 2 * DOUBT * self.standard_errors()
        return doubted.argsort(kind="stable")[: min(2, np.isfinite(doubted).sum())]

    @np.errstate(all="ignore")
    def most_provable(self, goal: float) -> "Tally":
        """The tested program whose mean is most standard errors below the goal, if any is below."""
        order, costs = self.standings(), self.scores().costs
        order = order[(self.counts[order] >= TESTED) & (costs[order] <= goal)]
        # A program that always gives the goal itself has NaN here, and comes first.
        margins = ((goal - costs) / self.standard_errors())[order]
        return self.take(order[np.argsort(-np.nan_to_num(margins, nan=np.inf), kind="stable")[:1]])

    def strongest(self) -> "Tally":
        """The programs worth keeping: the proven, the best looking, and the steadiest."""
        tally = self.take(self.counts.nonzero()[0])
        means = tally.scores()
        by_mean = means.costs.argsort(kind="stable")
        # The best single scores are those of the noisiest programs, so a merely good one stays too.
        single = by_mean[tally.counts[by_mean] == 1]
        good = single[len(single) // 4 :][:1]
        orders = (tally.standings(), by_mean, tally.steadiest(), good)
        kept = np.unique(np.concatenate([order[:CONTENDERS] for order in orders]))
        if means.errors.size:
            order, undominated = pareto_order(means.errors, 4 * CONTENDERS)
            kept = np.union1d(kept, order[:undominated])
        return tally.take(kept)

    def standings(self) -> Integers:
        """The programs from best to worst. One that is barely tested can't pass one that is."""
        doubted = self.bounds(DOUBT)
        return np.lexsort((doubted, -np.minimum(self.counts, TESTED), doubted == np.inf))


@dataclass(eq=False)
class Noise:
    """The programs that may be best, and the trial of one of them."""

    goal: float | None  # the target, as a cost
    contenders: Tally
    trial: Tally  # the new scores of the program on trial, if one is
    estimates: Tally  # the new scores of the final programs
    owed: float = 0.0  # retests
    looking: bool = False  # a batch of the trial is being scored
    trial_calls: int = 0
    tests: int = 0  # of a mean against the target
    setback: float = 0.0  # the most that any contender's score has been worse than its mean
    outlier: float = 0.0  # the same, of scores that the contender's others gave no sign of

    def add(self, programs: Population, scores: Scores) -> None:
        """Take in scores that may go towards choosing the leader."""
        # Before any is dropped, since a bad score is what drops a contender.
        tally = self.contenders.add(programs, scores)
        known = tally.take(np.arange(len(self.contenders)))
        setbacks = known.setbacks()
        self.setback = max(self.setback, setbacks.max(initial=0))
        self.outlier = max(self.outlier, setbacks[known.has_outlier()].max(initial=0))
        self.contenders = tally.strongest()

    def next_batch(self, evaluations: int) -> tuple[str, Population] | None:
        """The calls that are due, if any are."""
        contenders, trial, goal = self.contenders, self.trial, self.goal
        if self.owed >= 2 and len(contenders):
            count, self.owed = int(self.owed), 0.0
            return RETEST, self.retests(count)
        affordable = self.trial_calls <= TRIAL_START + TRIAL_SHARE * evaluations
        if goal is None or self.looking or not affordable or not len(contenders):
            return None
        trial = trial or contenders.most_provable(goal)
        if not trial:
            return None
        made = int(self.trial.counts.sum() + self.trial.failures.sum())
        count = min(made, LONGEST_LOOK) or FIRST_LOOK
        self.looking, self.trial_calls = True, self.trial_calls + count
        return TRIAL, trial.programs.take(np.zeros(count, np.int64))

    def retests(self, count: int) -> Population:
        """Programs to score again: the leader, and those with most hope of beating it."""
        hopeful = self.contenders.bounds(-DOUBT).argsort(kind="stable")[:CONTENDERS]
        leader, steady = self.contenders.standings()[:1], self.contenders.steadiest()
        single = np.flatnonzero(self.contenders.counts == 1)
        least_lucky = single[self.contenders.means[single, 0].argsort(kind="stable")[-1:]]
        turns = np.concatenate([leader, hopeful[:2], least_lucky, steady, hopeful[2:]])
        return self.contenders.programs.take(np.resize(turns, count))

    def judge_trial(self, programs: Population, scores: Scores) -> Tally | None:
        """Take in a trial's next scores. Return its program, if that now reaches the target."""
        self.looking, trial, goal = False, self.trial.add(programs, scores), self.goal or 0.0
        if trial.counts[0] >= FEWEST_FOR_PROOF and self._reaches(trial, goal):
            return trial
        # A trial goes on while it has a fair chance, which takes more as it grows long.
        margin = trial.standard_errors()[0] * (0.5 if trial.counts[0] >= FEWEST_FOR_PROOF else -1)
        hopeful = trial.scores().costs[0] + margin <= goal
        self.trial = trial if hopeful else trial.take(np.arange(0))
        return None

    def stated_errors(self) -> Floats:
        """Each estimate's standard error. One of equal scores allows for a single bad outcome."""
        errors, counts = self.estimates.standard_errors(), self.estimates.counts
        return np.where(errors == 0, self.setback / np.maximum(counts, 1), errors)

    def judge_estimate(self) -> Tally | None:
        """The winner, if its final calls alone show that it reaches the target."""
        winner = self.estimates.take(np.arange(len(self.estimates))[:1])
        if self.goal is None or winner.counts.sum() < FEWEST_FOR_VERDICT:
            return None
        return winner if self._reaches(winner, self.goal) else None

    def _reaches(self, tally: Tally, goal: float) -> bool:
        """Whether one program's mean cost is at most the goal, beyond doubt.

        The bound is the normal one, plus an allowance for bad outcomes too rare to have come up:
        as in the rule of three, they may have a chance of -ln(risk) / count.
        """
        self.tests += 1
        risk, count, error = RISK / self.tests**1.5, tally.counts[0], tally.standard_errors()[0]
        others = 0.0 if count >= SELF_EVIDENT else self.outlier if error else self.setback
        setback = max(tally.setbacks()[0] - 3 * error * count**0.5, others)  # past a normal tail
        doubt = -NormalDist().inv_cdf(risk) * error
        return bool(tally.scores().costs[0] + doubt - math.log(risk) * setback / count <= goal)


def front_of(contenders: Tally) -> Front:
    """The trade-offs by mean score, among the programs that were scored often enough."""
    scores = contenders.scores()
    empty = Front.empty(contenders.programs, scores.errors.shape[1])
    if not len(contenders):
        return empty
    leader = contenders.standings()[0]
    # A newcomer with one lucky score must not pass the leader.
    kept = np.flatnonzero((scores.costs > scores.costs[leader]) & (contenders.counts > 1))
    kept = np.concatenate([[leader], kept])
    return empty.add(contenders.programs.take(kept), scores.take(kept))
