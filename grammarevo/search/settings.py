"""How a problem is to be searched."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import Any

from grammarevo.algorithms import ALGORITHMS, DEFAULT_ALGORITHM, algorithm_named
from grammarevo.errors import InputError, one_of, real_number, suggest, whole_number
from grammarevo.problems.loading import OPTIONAL_NAMES, load_for_run
from grammarevo.problems.neighbours import bring_back_neighbours
from grammarevo.problems.problem import Problem
from grammarevo.programs.sampling import METHODS
from grammarevo.programs.tree import Tree

DEFAULT_EVALUATIONS = 100_000
LARGEST_POPULATION = 10_000_000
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
        subject = load_for_run(subject, settings)
    elif settings:
        raise InputError("Settings need a problem module's path, or a bundled name.")
    if fitness is not None:
        return Problem(subject, fitness, **defined)
    if not isinstance(subject, Problem):
        raise InputError("Give a grammar and a fitness, or a Problem, or a problem module.")
    if subject.origin:
        bring_back_neighbours(subject.origin.path)
    return replace(subject, **defined)
