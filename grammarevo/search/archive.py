"""The best programs of a run. An archive never changes; adding to it gives another."""

from dataclasses import dataclass

import numpy as np

from grammarevo.operators.selection import pareto_order
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Floats, Integers, group_sums
from grammarevo.programs.population import Population
from grammarevo.programs.scores import WORST, Scores

MOST_TRADE_OFFS = 200
CONTENDERS = 8
DOUBT = 2.0  # standard errors
PROOF = 10  # scores before a mean can count as reaching the target
TESTED = 5  # scores before a program competes on equal terms
FLAKY = 0.2  # the share of a contender's calls that may fail


def size_front(sizes: Integers, costs: Floats) -> Integers:
    """The programs that beat every smaller one, smallest first. Of equals, the first stays."""
    order = np.lexsort((costs, sizes))
    ordered = costs[order]
    better = np.ones(len(order), np.bool_)
    better[1:] = ordered[1:] < np.minimum.accumulate(ordered)[:-1]
    return order[better]


@dataclass(frozen=True, eq=False)
class Front:
    """The trade-offs: of fitness against size, or among the objectives. The best comes last."""

    programs: Population
    scores: Scores  # with a column for each objective, and none for test cases

    def add(self, programs: Population, scores: Scores, objectives: int) -> "Front":
        """Take in the scores of the first of these programs."""
        costs = scores.costs
        if objectives or not len(self.programs):
            hopeful = ~np.isnan(costs)
        else:
            rival = self.programs.sizes.searchsorted(programs.sizes[: len(costs)], "right") - 1
            hopeful = (costs < self.scores.costs[rival]) | ((rival < 0) & (costs == costs))
        new = hopeful.nonzero()[0]
        if not len(new):
            return self
        programs = Population.join([self.programs, programs.take(new)])
        scores = Scores.join([self.scores, Scores(costs[new], scores.errors[new, :objectives])])
        kept: Integers
        if objectives:
            by_size = np.argsort(programs.sizes, kind="stable")
            order, undominated = pareto_order(scores.errors[by_size], MOST_TRADE_OFFS)
            kept = by_size[order[:undominated]]
            kept = kept[np.lexsort(scores.errors[kept].T[::-1])[::-1]]
        else:
            kept = size_front(programs.sizes, scores.costs)
        return Front(programs.take(kept), scores.take(kept))

    def front(self) -> "Front":
        """Itself."""
        return self


@dataclass(frozen=True, eq=False)
class Contenders:
    """For a noisy fitness: the programs that may be best, with all their scores so far."""

    programs: Population
    by_tree: bool
    counts: Floats
    sums: Floats  # by program: the cost, then each objective
    squares: Floats  # of the costs
    failures: Floats  # calls that gave no score

    @classmethod
    def empty(cls, none: Population, by_tree: bool, objectives: int) -> "Contenders":
        """No contenders yet."""
        nothing = np.empty(0)
        return cls(none, by_tree, nothing, np.empty((0, 1 + objectives)), nothing, nothing)

    def _take(self, kept: Integers) -> "Contenders":
        columns = (self.counts, self.sums, self.squares, self.failures)
        return Contenders(self.programs.take(kept), self.by_tree, *(each[kept] for each in columns))

    @np.errstate(all="ignore")
    def add(self, programs: Population, scores: Scores, objectives: int) -> "Contenders":
        """Take in the scores of the first of these programs. Those of one program are pooled."""
        new = programs.sizes[: len(scores.costs)].nonzero()[0]
        scores = scores.take(new).widened(objectives or scores.errors.shape[1])
        failed = np.isnan(scores.costs)
        programs = Population.join([self.programs, programs.take(new)])
        which, firsts = fingerprints.Register().enter(
            fingerprints.of_programs(programs, self.by_tree)
        )
        rows = np.column_stack([scores.costs, scores.errors[:, :objectives]])
        rows[failed] = 0
        sums = np.zeros((len(firsts), 1 + objectives))
        np.add.at(sums, which, np.concatenate([self.sums, rows]))
        pooled = Contenders(
            programs.take(firsts),
            self.by_tree,
            group_sums(which, np.concatenate([self.counts, ~failed])),
            sums,
            group_sums(which, np.concatenate([self.squares, rows[:, 0] ** 2])),
            group_sums(which, np.concatenate([self.failures, failed])),
        )
        pooled = pooled._take(pooled.counts.nonzero()[0])
        # Keep the proven, and the newcomers that look best.
        orders = (pooled.standings(), pooled.bound(0).argsort(kind="stable"))
        kept = np.unique([order[:CONTENDERS] for order in orders])
        if objectives:
            order, undominated = pareto_order(pooled.means()[:, 1:], 4 * CONTENDERS)
            kept = np.union1d(kept, order[:undominated])
        return pooled._take(kept)

    def means(self) -> Floats:
        """Each program's mean cost and objectives; infinite if it fails too often to rely on."""
        means = self.sums / self.counts[:, None]
        unreliable = self.failures > FLAKY * (self.counts + self.failures)
        return np.where(np.isnan(means) | unreliable[:, None], np.inf, means)

    @np.errstate(all="ignore")
    def bound(self, errors: float) -> Floats:
        """Each mean cost, plus so many standard errors of the noise seen in repeated scores."""
        means = self.means()[:, 0]
        scatter = self.squares - self.counts * means**2
        known = np.isfinite(scatter)
        variance = scatter[known].sum() / max((self.counts[known] - 1).sum(), 1)
        return means + errors * np.sqrt(min(max(variance, 0), WORST) / self.counts)

    def standings(self) -> Integers:
        """The programs from best to worst. One that is barely tested can't pass one that is."""
        doubted = self.bound(DOUBT)
        return np.lexsort((doubted, -np.minimum(self.counts, TESTED), doubted == np.inf))

    def proven(self, goal: float) -> bool:
        """Whether some program's mean is at most this cost, beyond doubt."""
        return bool(((self.counts >= PROOF) & (self.bound(DOUBT) <= goal)).any())

    def retests(self, count: int) -> Population:
        """Programs to score again: the leader, and those with most hope of beating it."""
        hopeful = self.bound(-DOUBT).argsort(kind="stable")[:CONTENDERS]
        leader = self.standings()[:1]
        return self.programs.take(np.resize(np.concatenate([leader, hopeful]), count))

    def front(self) -> Front:
        """The trade-offs by mean score, among the programs that were scored often enough."""
        means = self.means()
        scores = Scores(means[:, 0], means[:, 1:])
        empty = Front(self.programs.none(), scores.take(np.arange(0)))
        if not len(means):
            return empty
        leader = self.standings()[0]
        # A newcomer with one lucky score must not pass the leader.
        kept = np.flatnonzero((scores.costs > scores.costs[leader]) & (self.counts > 1))
        kept = np.concatenate([[leader], kept])
        return empty.add(self.programs.take(kept), scores.take(kept), scores.errors.shape[1])
