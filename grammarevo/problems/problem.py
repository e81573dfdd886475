"""What is to be solved: a grammar, a fitness, and what goes with them."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from grammarevo.errors import InputError, one_of, real_number, suggest, whole_number
from grammarevo.evaluation.function import NO_GOAL, UserFunction
from grammarevo.grammar import Grammar
from grammarevo.problems.grammar_source import grammar_of
from grammarevo.programs.arrays import Floats

FUNCTIONS = ("fitness", "solved", "test", "aggregate")


@dataclass(frozen=True)
class Origin:
    """The module that a problem came from, the settings that it was given, and its warnings."""

    path: Path
    settings: Mapping[str, Any]
    warnings: tuple[str, ...]
    functions: Mapping[str, Callable[..., Any]]  # as the module gave them
    reload: Callable[[], "Problem"]  # for a worker that they can't be copied to


@dataclass(frozen=True, eq=False, kw_only=True)
class OptionalNames:
    """The optional names of a problem module; docs/problems.md describes them."""

    maximize: bool = False
    target: float | None = None
    solved: Callable[[str], Any] | None = None
    test: Callable[[str], Any] | None = None
    aggregate: Callable[[Floats], float] | None = None
    objectives: Sequence[str] | Mapping[str, str] | None = None
    takes: str = "text"
    cases: Any = None
    noisy: bool | None = None  # by default, whether the fitness takes `rng`
    timeout: float | None = None
    max_size: int | None = None
    max_depth: int | None = None
    inputs: Sequence[str] = ()
    language: str | None = None
    default_evaluations: int | None = None
    notes: Sequence[str] = ()
    baselines: Mapping[str, float] | None = None
    folds: Mapping[Any, int] | None = None


@dataclass(frozen=True, eq=False, init=False)
class Problem(OptionalNames):
    """A grammar, or its file's path, and a fitness. Keywords are a module's optional names."""

    grammar: Grammar
    fitness: Callable[..., Any]
    name: str
    origin: Origin | None

    def __init__(
        self,
        grammar: Grammar | str | PathLike[str],
        fitness: Callable[..., Any],
        *,
        rules: Mapping[str, Sequence[str]] | None = None,
        sizes: Mapping[str, int] | None = None,
        name: str = "problem",
        origin: Origin | None = None,
        **definition: Any,
    ) -> None:
        known = [each.name for each in fields(OptionalNames)]
        for keyword in definition:
            if keyword not in known:
                raise InputError(f"A Problem has no option {keyword!r}.{suggest(keyword, known)}")
        super().__init__(**definition)
        grammar = grammar_of(grammar, rules, sizes)
        vars(self).update(grammar=grammar, fitness=fitness, name=name, origin=origin)
        if self.noisy is None:
            vars(self)["noisy"] = self.takes_rng
        self._check()

    def _check(self) -> None:
        for name in FUNCTIONS:
            value = getattr(self, name)
            if not callable(value) and (value is not None or name == "fitness"):
                raise InputError(f"{name} must be a function, not a {type(value).__name__}.")
        for name in ("maximize", "noisy"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if self.target is not None:
            real_number("target, the fitness at which to stop,", self.target)
        if self.timeout is not None:
            real_number("timeout", self.timeout, 0.001)
        if self.default_evaluations is not None:
            whole_number("default_evaluations", self.default_evaluations, 1)
        one_of("takes", self.takes, ("text", "tree", "batch"))
        if self.objectives is not None:
            listed = isinstance(self.objectives, list | tuple | Mapping)
            if not listed or len(self.objectives) < 2:
                raise InputError(
                    'objectives must name two or more, as in ["error", "cost"] or '
                    f'{{"accuracy": "max", "cost": "min"}}, not {self.objectives!r}.'
                )
            for name, direction in self.directions.items():
                one_of(f"objectives[{name!r}]", direction, ("min", "max"))

    @property
    def directions(self) -> dict[str, str]:
        """Each objective's name, with "min" or "max". Empty for a single fitness."""
        if isinstance(self.objectives, Mapping):
            return dict(self.objectives)
        return dict.fromkeys(self.objectives or (), "max" if self.maximize else "min")

    @property
    def signs(self) -> Floats:
        """What turns each objective, or the single fitness, into a cost."""
        directions = list(self.directions.values()) or ["max" if self.maximize else "min"]
        return np.array([-1.0 if direction == "max" else 1.0 for direction in directions])

    @property
    def takes_cases(self) -> bool:
        """Whether the fitness has a `cases` parameter."""
        return _parameter(self.fitness, "cases") is not None

    @cached_property
    def takes_rng(self) -> bool:
        """Whether the fitness has an `rng` parameter, with no default."""
        return _takes_rng(self.fitness)

    def functions(self, seed: int) -> dict[str, UserFunction]:
        """The fitness and any `test`, as a run with this seed calls them."""
        goal = NO_GOAL
        if self.target is not None and self.solved is None and not self.noisy:
            goal = (-math.inf, self.target) if self.signs[0] > 0 else (self.target, math.inf)
        fitness = UserFunction(
            self.fitness,
            self.takes,
            self.aggregate,
            len(self.directions),
            goal,
            self.solved,
            self.all_cases(),
            seed if self.takes_rng else None,
            self.grammar if self.takes == "tree" else None,
        )
        if self.test is None:
            return {"fitness": fitness}
        own_seed = seed + (1 << 64) if _takes_rng(self.test) else None  # episodes never searched on
        return {
            "fitness": fitness,
            "test": UserFunction(self.test, "text", self.aggregate, seed=own_seed),
        }

    def all_cases(self) -> Any:
        """What the fitness's `cases` parameter picks from, where that is known."""
        parameter = _parameter(self.fitness, "cases")
        if parameter is None:
            return None
        if self.cases is None:
            if parameter.default is parameter.empty:
                raise InputError(
                    "The fitness takes `cases`, so define cases as the list of test cases or "
                    "their number, or give the parameter the default None."
                )
            return parameter.default if hasattr(parameter.default, "__len__") else None
        if isinstance(self.cases, Sequence | np.ndarray):
            return self.cases
        return np.arange(whole_number("cases, if not a list of test cases,", self.cases, 1))


def _parameter(function: Any, name: str) -> inspect.Parameter | None:
    try:
        return inspect.signature(function).parameters.get(name)
    except (ValueError, TypeError):  # some built-in functions have no signature
        return None


def _takes_rng(function: Any) -> bool:
    parameter = _parameter(function, "rng")
    return parameter is not None and parameter.default is parameter.empty
