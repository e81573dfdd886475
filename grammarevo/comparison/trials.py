"""The runs of a comparison: what they are to be, and what is kept of each."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple

from grammarevo.errors import GrammarevoError, InputError, RunError
from grammarevo.evaluation.compiled import CompiledFitness
from grammarevo.problems.loading import load_problem
from grammarevo.problems.problem import Problem
from grammarevo.search.ask_tell import Search
from grammarevo.search.result import Result
from grammarevo.search.settings import prepare
from grammarevo.solving import solve

MOST_TRIALS = 1_000_000
MOST_SWEPT = 1_000
MOST_STEPS = 200


@dataclass(frozen=True)
class Trial:
    """One finished run."""

    algorithm: str  # the variant's label
    seed: int
    settings: dict[str, Any]  # the swept ones
    solved: bool = False
    fitness: float = math.nan
    test: float | None = None
    solved_at: int | None = None
    evaluations: int = 0
    fitness_calls: int = 0
    seconds: float = 0.0
    size: int = 0
    program: str = ""
    error: str | None = None  # why the run gave no program
    failed_calls: int = 0
    curve: list[list[float]] = field(default_factory=list)  # evaluations, and the best by then


class Job(NamedTuple):
    """One run to make."""

    algorithm: str
    seed: int
    place: int  # in the sweep


class Plan(NamedTuple):
    """All that a process needs to make the runs of a comparison."""

    variants: Mapping[str, Mapping[str, Any]]  # each label's keywords for `solve`
    sweep: list[dict[str, Any]]  # each combination of the swept settings
    problems: list[Problem]  # one for each of those
    warm: set[str]  # the variants that this process has tried

    def problem(self, place: int, label: str | None = None) -> Problem:
        """The problem as a variant's keywords leave it; by default, the first variant's."""
        keywords = self.variants[label or next(iter(self.variants))]
        return prepare(self.problems[place], None, keywords)[0]

    def jobs(self, seeds: range) -> list[Job]:
        """Seed by seed, so that the algorithms have had equal turns wherever it is stopped."""
        if len(seeds) * len(self.sweep) * len(self.variants) > MOST_TRIALS:
            raise InputError(f"That is more than {MOST_TRIALS:,} runs, the limit of a comparison.")
        turns = itertools.product(seeds, range(len(self.sweep)), self.variants)
        return [Job(label, seed, place) for seed, place, label in turns]


def make_plan(
    subject: Any,
    variants: Mapping[str, Mapping[str, Any]],
    settings: Mapping[str, Any],
    sweep: Mapping[str, Iterable[Any]],
) -> Plan:
    """Load the problem for each swept setting, and refuse a bad option before any run is made.

    A problem's `folds` are swept too, unless `fold` is given.
    """
    if twice := settings.keys() & sweep.keys():
        raise InputError(f"{min(twice)} is both set and swept. Keep one of the two.")
    combinations = _combinations(sweep)
    if isinstance(subject, str | PathLike):
        first = load_problem(subject, **settings, **combinations[0])
    elif settings or sweep:
        raise InputError("Settings and sweeps need a problem module's path, or a bundled name.")
    else:
        first = prepare(subject, None, {})[0]
    problems = [first]
    if origin := first.origin:
        if first.folds and origin.settings.get("fold") is None:
            combinations, problems = _combinations({**sweep, "fold": first.folds}), []
        for swept in combinations[len(problems) :]:
            problems.append(load_problem(origin.path, **{**origin.settings, **swept}))
    for label, keywords in variants.items():
        try:
            Search(first, **keywords)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
    return Plan(variants, combinations, problems, set())


def run_job(plan: Plan, job: Job) -> Trial | None:
    """The finished run, or None if Ctrl-C cut it short."""
    problem, keywords = plan.problems[job.place], plan.variants[job.algorithm]
    trial = Trial(job.algorithm, job.seed, plan.sweep[job.place])
    if job.algorithm not in plan.warm:
        plan.warm.add(job.algorithm)
        if not _warm_up(problem, keywords):
            return None
    try:
        result = solve(problem, seed=job.seed, **keywords)
    except RunError as error:
        return replace(trial, error=str(error))
    untested = keywords.get("test", problem.test) is not None and result.test is None
    return None if result.stop_reason == "interrupted" or untested else _filled(trial, result)


def _warm_up(problem: Problem, keywords: Mapping[str, Any]) -> bool:
    """Load the kernels with a tiny run, or the first algorithm would pay for that from its time.

    It makes no call to a user's own fitness. Return False after Ctrl-C.
    """
    fitness = problem.fitness if isinstance(problem.fitness, CompiledFitness) else len
    names = ("algorithm", "max_size", "max_depth")
    own = {name: keywords.get(name, getattr(problem, name, None)) for name in names}
    try:
        result = solve(problem.grammar, fitness, seed=0, population=20, evaluations=200, **own)
    except GrammarevoError:  # the real run says what is wrong, if anything is
        return True
    return result.stop_reason != "interrupted"


def _combinations(sweep: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Every combination of the swept settings' values; just one, if there are none."""
    values = {}
    for name, given in sweep.items():
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InputError(f"The sweep of {name} must be a list of values, not {given!r}.")
        values[name] = list(itertools.islice(given, MOST_SWEPT + 1))
        if not values[name] or len(set(map(repr, values[name]))) < len(values[name]):
            raise InputError(f"The sweep of {name} needs one value or more, each given once.")
    if math.prod(map(len, values.values())) > MOST_SWEPT:
        raise InputError(f"A sweep can have at most {MOST_SWEPT:,} combinations of values.")
    return [dict(zip(values, each)) for each in itertools.product(*values.values())]


def _filled(trial: Trial, result: Result) -> Trial:
    steps = itertools.groupby(result.history, lambda milestone: milestone.best)
    curve = [[next(level).evaluations, best] for best, level in steps if not math.isnan(best)]
    curve = curve[:: 1 + len(curve) // MOST_STEPS]
    copied = ("solved", "fitness", "test", "solved_at", "evaluations", "fitness_calls", "seconds")
    return replace(
        trial,
        **{name: getattr(result, name) for name in copied},
        size=result.best.size,
        program=result.program,
        failed_calls=sum(each.count for each in result.failures),
        curve=[*curve, [result.evaluations, result.fitness]],
    )
