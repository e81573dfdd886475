"""What is to be solved: a grammar, a fitness, and what goes with them."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from grammarevo.errors import InputError, one_of, real_number, suggest, whole_number
from grammarevo.evaluation.function import Caller
from grammarevo.grammar import Grammar
from grammarevo.problems.grammar_source import grammar_of
from grammarevo.programs.arrays import Floats


@dataclass(frozen=True)
class Origin:
    """The module that a problem came from, the settings that it was given, and its warnings."""

    path: Path
    settings: Mapping[str, Any]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Definition:
    """The optional names of a problem module; docs/problems.md describes them."""

    maximize: bool = False
    target: float | None = None
    solved: Callable[[str], Any] | None = None
    test: Callable[[str], Any] | None = None
    aggregate: Callable[[Floats], float] | None = None
    objectives: Sequence[str] | Mapping[str, str] | None = None
    takes: str = "text"
    cases: Any = None
    noisy: bool = False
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
class Problem(Definition):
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
        known = [each.name for each in fields(Definition)]
        for keyword in definition:
            if keyword not in known:
                raise InputError(f"A Problem has no option {keyword!r}.{suggest(keyword, known)}")
        super().__init__(**definition)
        grammar = grammar_of(grammar, rules, sizes)
        vars(self).update(grammar=grammar, fitness=fitness, name=name, origin=origin)
        self._check()

    def _check(self) -> None:
        for name in ("fitness", "solved", "test", "aggregate"):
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
    def can_downsample(self) -> bool:
        """Whether the fitness has a `cases` parameter."""
        return self._cases_parameter() is not None

    def _cases_parameter(self) -> inspect.Parameter | None:
        try:
            return inspect.signature(self.fitness).parameters.get("cases")
        except ValueError:  # some built-in functions have no signature
            return None

    def caller(self) -> Caller:
        """How to call the fitness and read its results."""
        goal = (math.inf, -math.inf)
        if self.target is not None and self.solved is None and not self.noisy:
            goal = (-math.inf, self.target) if self.signs[0] > 0 else (self.target, math.inf)
        return Caller(
            self.fitness,
            self.takes,
            self.aggregate,
            len(self.directions),
            goal,
            self.solved,
            self._all_cases(),
        )

    def _all_cases(self) -> Any:
        parameter = self._cases_parameter()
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
