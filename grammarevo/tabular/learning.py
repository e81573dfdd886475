"""From training rows to a chosen model. The command and the estimators both come through here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from grammarevo.errors import InputError, require, whole_number
from grammarevo.evaluation.expressions.fitness import default_threads
from grammarevo.evaluation.expressions.operations import Functions
from grammarevo.grammar import Grammar, GrammarError
from grammarevo.grammar.reader import read_text_file
from grammarevo.grammar.syntax import parse_syntax
from grammarevo.interruption import Interruption
from grammarevo.problems.grammar_source import grammar_of
from grammarevo.search.settings import Settings
from grammarevo.search.summary import PRESSING
from grammarevo.tabular.choosing import LinearModel, choose
from grammarevo.tabular.encoding import learn_encoding
from grammarevo.tabular.formulas.front import Formula
from grammarevo.tabular.formulas.search import search_formulas
from grammarevo.tabular.model import FormulaModel

pd = require("pandas", "tabular")

DEFAULT_EVALUATIONS = 200_000
MOST_CLASSES = 100
MOST_SCORED = 50_000  # rows; more would cost time and change no score that is shown
_LARGEST_TARGET = 1e100  # its errors are squared and summed
_MOST_CELLS = 20_000_000  # encoded at once; categories can make a table 100 times as wide


@dataclass(frozen=True)
class Options:
    """How to search. `workers` is the number of threads, or None for all cores."""

    seed: Any = None  # an int, once it has been drawn here
    grammar: Grammar | str | PathLike[str] | None = None
    time: float | None = None
    evaluations: int | None = None
    max_size: int | None = None
    workers: int | None = None
    functions: Functions = field(default_factory=dict)
    progress: Callable[[Any], Any] | None = None
    interruption: Interruption = field(default_factory=Interruption)

    def __post_init__(self) -> None:
        budget = self.evaluations
        if budget is None and self.time is None:
            budget = DEFAULT_EVALUATIONS
        checked = Settings(seed=self.seed, evaluations=budget, time=self.time)
        vars(self).update(seed=checked.seed, evaluations=checked.evaluations, time=checked.time)
        if self.workers == -1:
            vars(self).update(workers=None)
        if self.workers is not None:
            whole_number("workers", self.workers, 1)


class FittedFront(NamedTuple):
    """The models by rising size, the place of the chosen one, and the searches behind them."""

    front: list[FormulaModel]
    chosen: int
    results: tuple[Any, ...]
    notes: list[str]

    @property
    def model(self) -> FormulaModel:
        """The chosen model."""
        return self.front[self.chosen]

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the search."""
        return any(result.stop_reason == "interrupted" for result in self.results)


def learn(table: Any, target: Any, rows: np.ndarray, task: str, options: Options) -> FittedFront:
    """Search on some rows of a data frame and of a series. No other row is looked at."""
    started, notes = monotonic(), list[str]()
    classes = _classes(target.iloc[rows]) if task == "classification" else ()
    y = target_values(target.iloc[rows], classes)
    if np.abs(y).max() > _LARGEST_TARGET:
        raise InputError(
            f"The target reaches {np.abs(y).max():.3g}, and the limit is {_LARGEST_TARGET:g}. "
            "Change its unit, or fit its logarithm."
        )
    baseline = (np.bincount(y) / len(y)).tolist() if classes else [float(y.mean())]
    encoding = learn_encoding(table, rows, notes)
    if len(rows) > (most := max(_MOST_CELLS // len(encoding.inputs), MOST_SCORED)):
        # The search takes a smaller sample still, but it needs a row of each class.
        each_class = np.unique(y, return_index=True)[1] if classes else [0]
        kept = np.union1d(at_most(np.arange(len(rows)), most, options.seed), each_class)
        rows, y = rows[kept], y[kept]
    X = encoding.apply(table, rows)
    grammar = _grammar(options.grammar, encoding.names)
    search = search_formulas(
        X,
        y,
        names=encoding.names,
        grammar=grammar,
        task=task,
        functions=options.functions or None,
        time=options.time and max(options.time - (monotonic() - started), options.time / 4),
        evaluations=options.evaluations,
        max_size=options.max_size,
        n_jobs=options.workers,
        seed=options.seed,
        progress=options.progress,
        callbacks=options.interruption.after_generation,
    )
    common = (encoding, classes, tuple(baseline), options.functions)

    def model_of(formula: Formula) -> FormulaModel:
        return FormulaModel(formula.expressions, formula.programs, formula.size, *common)

    front = list(map(model_of, search.front))
    linear = [
        LinearModel(model_of(each.formula), each.picked, each.optimism) for each in search.linear
    ]
    scored = at_most(np.arange(len(y)), MOST_SCORED, options.seed)
    threads = 1 if options.functions else options.workers or default_threads()
    model = choose(front, linear, np.asfortranarray(X[scored]), y[scored], threads)
    if grammar is not None:
        notes += map(str, grammar.warnings)
    if any(model is each.model for each in linear):
        others = (each for each in front if each.size != model.size)
        front = sorted([*others, model], key=lambda each: each.size)
        notes.append("No formula beat the best linear one by more than chance would explain.")
    elif len(classes) <= 2 and model.size >= PRESSING * search.limit:
        notes.append("The chosen formula is near the size limit. A larger max_size may do better.")
    chosen = [each.size for each in front].index(model.size)
    return FittedFront(front, chosen, search.results, notes + search.notes)


def target_values(target: Any, classes: tuple[Any, ...]) -> np.ndarray:
    """Floats, or each row's place among the classes: -1 if it is not among them."""
    if not classes:
        return target.to_numpy(dtype=np.float64)
    return pd.Index(classes, dtype=object).get_indexer(target.to_numpy(dtype=object))


def at_most(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The rows, or a sample of them if there are too many."""
    if len(rows) <= count:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False))


def _classes(target: Any) -> tuple[Any, ...]:
    classes = sorted(target.drop_duplicates().tolist())
    if len(classes) < 2:
        raise InputError(
            f"The training rows hold only one class, {classes[0]!r}. Classification needs two."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The target has {len(classes):,} classes, and the limit is {MOST_CLASSES}. "
            "Is it the right column?"
        )
    return tuple(classes)


def _grammar(source: Any, names: list[str]) -> Grammar | None:
    """A file may leave <column> undefined, and may use GE_RANGE:dataset_n_vars."""
    if source is None or isinstance(source, Grammar):
        return source
    sizes = {"dataset_n_vars": len(names)}
    try:
        return grammar_of(source, sizes=sizes)
    except GrammarError:
        inline = isinstance(source, str) and "::=" in source
        definitions = parse_syntax(source if inline else read_text_file(Path(source))).definitions
        if any(each.name == "column" for each in definitions):
            raise
    return grammar_of(source, {"column": names}, sizes)
