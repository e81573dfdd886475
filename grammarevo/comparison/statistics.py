"""What the runs of a comparison come to: each algorithm's summary, and tests between them."""

import itertools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from grammarevo.comparison.trials import Trial
from grammarevo.programs.arrays import Floats
from grammarevo.search.result import finite

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Summary:
    """One algorithm's runs. A figure that they can't give is None."""

    algorithm: str
    runs: int
    successes: int | None
    success_interval: tuple[float, float] | None  # of the rate, by Clopper and Pearson
    mean_fitness: float | None
    sd_fitness: float | None
    mean_test: float | None
    sd_test: float | None
    median_solved_at: float | None  # among the runs that succeeded
    median_size: float | None
    median_seconds: float | None


@dataclass(frozen=True)
class Contrast:
    """Two algorithms on one measure. The p-values are two-sided, and corrected by Holm's method."""

    measure: str  # fitness, test or evaluations
    first: str
    second: str
    difference: float | None  # the first's mean less the second's
    first_lower: float  # how often a run of the first is below one of the second; ties count half
    welch_p: float | None
    rank_p: float | None  # Mann and Whitney's


@dataclass(frozen=True)
class Design:
    """What the statistics must know of a problem and its sweep."""

    maximize: bool
    solvable: bool
    tested: bool
    target: float | None  # where reaching it is what solves the problem
    weights: Mapping[str, float]  # by the repr of each combination of swept settings

    def by_seed(self, trials: Sequence[Trial], read: Callable[[Trial], float | None]) -> Floats:
        """One figure for each seed that has been through the whole sweep: its weighted mean.

        The runs of a sweep differ by design, so they are not independent samples.
        """
        seeds: dict[int, list[tuple[float | None, float]]] = {}
        for trial in trials:
            pair = read(trial), self.weights[repr(trial.settings)]
            seeds.setdefault(trial.seed, []).append(pair)
        whole = [pairs for pairs in seeds.values() if len(pairs) == len(self.weights)]
        values, weights = np.array(whole, np.float64).reshape(-1, len(self.weights), 2).T
        with np.errstate(all="ignore"):
            return (values * (weights / weights.sum(axis=0))).sum(axis=0)

    def ranked_fitness(self, trial: Trial) -> float:
        """A run's fitness for the tests. Successes tie, since they stop at the target."""
        if math.isnan(trial.fitness):
            return -math.inf if self.maximize else math.inf
        return self.target if trial.solved and self.target is not None else trial.fitness


def summarise_trials(algorithm: str, trials: Sequence[Trial], design: Design) -> Summary:
    """The summary of one algorithm's runs."""
    successes, interval = sum(trial.solved for trial in trials), None
    if design.solvable and trials:
        low, high = stats.binomtest(successes, len(trials)).proportion_ci(CONFIDENCE)
        interval = float(low), float(high)
    scored = [trial for trial in trials if trial.error is None]
    return Summary(
        algorithm,
        len(trials),
        successes if design.solvable else None,
        interval,
        *_mean_and_sd(design.by_seed(trials, lambda trial: trial.fitness)),
        *_mean_and_sd(design.by_seed(trials, lambda trial: trial.test)),
        _median([trial.solved_at for trial in scored if trial.solved_at is not None]),
        _median([trial.size for trial in scored]),
        _median([trial.seconds for trial in scored]),
    )


def contrasts(groups: Mapping[str, Sequence[Trial]], design: Design) -> list[Contrast]:
    """Every pair of algorithms, on each measure that the problem has."""
    readers: dict[str, Callable[[Trial], float | None]] = {"fitness": design.ranked_fitness}
    if design.tested:
        readers["test"] = lambda trial: trial.test
    if any(trial.solved for trials in groups.values() for trial in trials):
        readers["evaluations"] = lambda trial: trial.solved_at or math.inf
    found = []
    for measure, read in readers.items():
        samples = {label: design.by_seed(trials, read) for label, trials in groups.items()}
        found += _contrast(measure, {name: each[each == each] for name, each in samples.items()})
    return found


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. A test that could not be made still counts in the family."""
    corrected, floor = list(p_values), 0.0
    made = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    for rank, (p, place) in enumerate(made):
        corrected[place] = floor = max(floor, min(1.0, p * (len(p_values) - rank)))
    return corrected


def _contrast(measure: str, samples: Mapping[str, Floats]) -> list[Contrast]:
    pairs = list(itertools.combinations([name for name in samples if len(samples[name]) > 1], 2))
    rows, welch, rank = [], [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # runs that all agree are common here
        for first, second in pairs:
            left, right = samples[first], samples[second]
            ranked = stats.mannwhitneyu(left, right)
            lower = 1 - float(ranked.statistic) / (len(left) * len(right))
            rows.append((measure, first, second, finite(left.mean() - right.mean()), lower))
            rank.append(float(ranked.pvalue))
            varied = np.ptp(left) > 0 or np.ptp(right) > 0
            tested = stats.ttest_ind(left, right, equal_var=False)
            welch.append(finite(tested.pvalue) if varied else None)
    return [Contrast(*row, *tests) for row, *tests in zip(rows, holm(welch), holm(rank))]


def _mean_and_sd(values: Floats) -> tuple[float | None, float | None]:
    values = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        mean = finite(values.mean()) if len(values) else None
        return mean, finite(values.std(ddof=1)) if len(values) > 1 else None


def _median(values: Sequence[float]) -> float | None:
    return float(np.median(values)) if values else None
