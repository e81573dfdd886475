"""How a problem is to be searched: the options, the budget and the algorithm that they give."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import Any

import numpy as np

from grammarevo.algorithms import ALGORITHMS, DEFAULT_ALGORITHM, algorithm_named
from grammarevo.algorithms.base import Algorithm, Setup
from grammarevo.errors import InputError, one_of, real_number, suggest, whole_number
from grammarevo.evaluation.calls import Traits
from grammarevo.evaluation.compiled import MOST_TUNING, CompiledFitness
from grammarevo.problems.loading import OPTIONAL_NAMES, load_with_settings
from grammarevo.problems.problem import Problem
from grammarevo.problems.siblings import restore_siblings
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import Model, base_model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import METHODS
from grammarevo.programs.tree import Tree

DEFAULT_EVALUATIONS = 100_000
LARGEST_POPULATION = 10_000_000
LARGEST_LOOKAHEAD = 1_000_000
FINISHING_TIME, NOISY_FINISHING_TIME, TESTING_TIME = 0.02, 0.1, 0.05  # shares of the time limit
# What other libraries call our keywords.
_ELSEWHERE = {"n_jobs": "workers", "random_state": "seed", "verbose": "progress"}


@dataclass(frozen=True)
class Settings:
    """The options of one run, checked. A missing seed is drawn here."""

    algorithm: Any = DEFAULT_ALGORITHM  # a name, or a subclass of Algorithm
    seed: int | None = None
    population: int | None = None
    evaluations: int | None = None
    time: float | None = None
    initial: Sequence[str | Tree] = ()
    initialisation: str | None = None
    cache: bool = True
    lookahead: int | None = None  # None lets a compiled fitness go by the size of a generation
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checked = vars(self)
        if not isinstance(self.algorithm, type):
            one_of("algorithm", self.algorithm, ALGORITHMS)
        seed = secrets.randbelow(1 << 31) if self.seed is None else self.seed
        checked["seed"] = whole_number("seed", seed, 0)
        if self.population is not None:
            checked["population"] = whole_number(
                "population", self.population, 2, LARGEST_POPULATION
            )
        if self.evaluations is not None:
            checked["evaluations"] = whole_number("evaluations", self.evaluations, 1)
        if self.lookahead is not None:
            checked["lookahead"] = whole_number("lookahead", self.lookahead, 0, LARGEST_LOOKAHEAD)
        if self.time is not None:
            checked["time"] = real_number("time", self.time, 0.001)
        elif self.evaluations is None:
            checked["evaluations"] = DEFAULT_EVALUATIONS
        single = isinstance(self.initial, str | Tree)
        checked["initial"] = (self.initial,) if single else tuple(self.initial)
        if self.initialisation is not None:
            one_of("initialisation", self.initialisation, METHODS)

    @property
    def algorithm_class(self) -> Any:
        """The class to run."""
        return (
            algorithm_named(self.algorithm) if isinstance(self.algorithm, str) else self.algorithm
        )

    @property
    def algorithm_name(self) -> str:
        """The name to report."""
        return getattr(self.algorithm, "__name__", self.algorithm)


SETTING_NAMES = tuple(each.name for each in fields(Settings))


@dataclass(frozen=True)
class Budget:
    """A run's limits; one that was not given is infinite. The search leaves some for finishing."""

    evaluations: float
    reserve: int
    seconds: float
    searching_until: float  # seconds from the start
    finishing_until: float  # the rest is for `test`

    @classmethod
    def of(cls, settings: Settings, problem: Problem) -> "Budget":
        """The reserve is for a noisy winner's last calls, or else for shrinking and one check."""
        total, reserve, seconds = settings.evaluations, 0, settings.time or math.inf
        if total is not None and problem.noisy:
            reserve = min(max(total // 10, min(total // 2, 4)), 2_000)
        elif total is not None and total >= 10:
            reserve = 1 if settings.algorithm_class.from_paper else min(1 + total // 100, 500)
        end = 1 - TESTING_TIME * (problem.test is not None)
        finishing = NOISY_FINISHING_TIME if problem.noisy else FINISHING_TIME
        return cls(total or math.inf, reserve, seconds, seconds * (end - finishing), seconds * end)


def traits_of(problem: Problem) -> Traits:
    """Those of the evaluator that `solve` gives this problem."""
    if not isinstance(problem.fitness, CompiledFitness):
        return Traits(joint=problem.takes == "batch", samples_cases=problem.takes_cases)
    return Traits(
        joint=True,
        job_size=problem.fitness.batch_size,
        tuning=MOST_TUNING,
        samples_cases=problem.cases is not None,
        approximate=True,
    )


def make_algorithm(problem: Problem, settings: Settings, traits: Traits) -> Algorithm:
    """The algorithm that the settings name, told all that it may know of the problem."""
    kind, cases = settings.algorithm_class, problem.all_cases()
    if problem.objectives and kind.from_paper:
        raise InputError(
            f"{settings.algorithm_name} takes one fitness. Several objectives need auto."
        )
    base = base_model(layout_of(problem.grammar), problem.max_size, problem.max_depth)
    setup = Setup(
        base,
        np.random.default_rng(settings.seed),
        settings.population,
        _initial_programs(base, settings.initial),
        settings.initialisation,
        settings.options,
        by_tree=problem.takes == "tree",
        inputs=problem.inputs,
        noisy=bool(problem.noisy),
        aggregated=problem.aggregate is not None,
        objectives=len(problem.directions),
        can_downsample=traits.samples_cases,
        case_count=None if cases is None else len(cases),
        tunes_constants=bool(traits.tuning and not kind.from_paper and base.layout.constants),
        lookahead=0 if traits.job_size else settings.lookahead or 0,
    )
    return kind(setup)


def _initial_programs(base: Model, programs: Sequence[str | Tree]) -> Population:
    """Parse the user's own programs, and check them against the limits."""
    if not programs:
        return Population.of(base.layout, [], [], [])
    from grammarevo.programs.parsing import parse_programs

    trees = parse_programs(base.layout.grammar, programs)
    seeds = Population.join([tree.population() for tree in trees])
    depths = seeds.shape.height[seeds.offsets[:-1]]
    for index in np.flatnonzero(~seeds.within(base.limits)):
        limit = "max_size" if seeds.sizes[index] > base.limits.max_size else "max_depth"
        raise InputError(
            f"Initial program {index + 1} has {seeds.sizes[index]:,} nodes and depth "
            f"{depths[index]:,}, but {limit} is {getattr(base.limits, limit):,}. Raise {limit}."
        )
    return seeds


def prepare(subject: Any, fitness: Any, keywords: Mapping[str, Any]) -> tuple[Problem, Settings]:
    """Sort a caller's keywords into the problem's, the run's and the algorithm's own.

    `subject` is a grammar when there is a fitness; otherwise a Problem, a module or a bundled name.
    A keyword that is None is left at its default.
    """
    given = {name: value for name, value in keywords.items() if value is not None}
    module_settings = given.pop("settings", None)
    defined = {name: given.pop(name) for name in OPTIONAL_NAMES if name in given}
    settings = Settings(**{name: given.pop(name) for name in SETTING_NAMES if name in given})
    own = settings.algorithm_class.defaults
    options = {**settings.options, **given}
    for name in options:
        if name not in own:
            known = [*own, *SETTING_NAMES, *OPTIONAL_NAMES, *_ELSEWHERE.values(), "settings"]
            raise InputError(
                f"There is no option {name!r}."
                f"{suggest(_ELSEWHERE.get(name, name), known)} "
                f"The own options of {settings.algorithm_name} are: {', '.join(own) or 'none'}."
            )
    settings = replace(settings, options=options)
    problem = _problem(subject, fitness, defined, module_settings)
    if problem.default_evaluations and keywords.get("evaluations") is None and not settings.time:
        settings = replace(settings, evaluations=problem.default_evaluations)
    return problem, settings


def problem_of(subject: Any, fitness: Any, keywords: dict[str, Any]) -> Problem:
    """The problem alone, for several runs. Keywords that only loading can use are taken out."""
    once = {name: keywords.pop(name, None) for name in ("settings", "sizes")}
    return prepare(subject, fitness, once | {"rules": keywords.get("rules")})[0]


def _problem(subject: Any, fitness: Any, defined: Mapping[str, Any], settings: Any) -> Problem:
    if fitness is None and isinstance(subject, str | PathLike):
        subject = load_with_settings(subject, settings)
    elif settings:
        raise InputError("Settings need a problem module's path, or a bundled name.")
    if fitness is not None:
        return Problem(subject, fitness, **defined)
    if not isinstance(subject, Problem):
        raise InputError("Give a grammar and a fitness, or a Problem, or a problem module.")
    if subject.origin:
        restore_siblings(subject.origin.path)
    return replace(subject, **defined)
