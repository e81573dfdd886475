"""The front of loss against size that a user chooses from, and linear formulas to compare it with.

On a short or wide table a search finds curves in the noise. They push the linear formula off the
front, although it does better on new rows.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from grammarevo.evaluation.expressions import FormulaFitness
from grammarevo.evaluation.expressions.table import HINGE
from grammarevo.programs.arrays import Floats
from grammarevo.search.front import size_front
from grammarevo.tabular.formulas.default_grammar import written_columns
from grammarevo.tabular.formulas.finishing import Finisher
from grammarevo.tabular.formulas.linear import log_odds_line, ridge, rows_to_fit

MOST_FORMULAS = 48  # about one for each size, at the default limit
THREADED_ROWS = 8_192  # with fewer, NumPy holds Python's lock for too much of the time

Item = TypeVar("Item")
Done = TypeVar("Done")


@dataclass(frozen=True)
class Formula:
    """One expression: a prediction, or the log-odds of class 1. With more classes, one for each."""

    expressions: tuple[str, ...]
    programs: tuple[str, ...]  # the same without added scaling
    size: int  # nodes, over all the expressions
    loss: float  # on training rows: mean squared error, or the sum of each expression's log loss


class LinearFormula(NamedTuple):
    """It has `picked` some of the columns, or has them all, at the price of some `optimism`."""

    formula: Formula
    picked: int = 0
    optimism: float = 0.0


def finished_front(programs: Sequence[str], finisher: Finisher, refit: bool) -> list[Formula]:
    """The formulas of these programs that beat every smaller one. Of very many, an even spread."""
    fitness = finisher.fitness
    formulas = each_formula(
        lambda program: finished(program, finisher, refit),
        _thinned(programs),
        fitness.table.rows,
        1 if fitness.language.functions else fitness.thread_count(),
    )
    formulas = [formula for formula in formulas if math.isfinite(formula.loss)]
    sizes, losses = np.array([(each.size, each.loss) for each in formulas]).reshape(-1, 2).T
    return [formulas[index] for index in size_front(sizes, losses)]


def finished(program: str, finisher: Finisher, refit: bool) -> Formula:
    """A program as the formula that is shown. With `refit`, its constants are first tuned again."""
    fitness, table = finisher.fitness, finisher.fitness.table
    classify, target = table.metric == HINGE, table.target[: table.rows]
    nodes = fitness.language.parse(program)
    if not table.scale:
        nodes = finisher.tuned(nodes) if refit else nodes
        nodes = nodes if classify else finisher.snapped(nodes)
    outputs = fitness.outputs(nodes)
    if not np.abs(outputs).max() < 1e150:
        return Formula((program,), (program,), len(nodes), math.inf)
    line = log_odds_line(outputs, target > 0) if classify else None
    if table.scale:
        expression = finisher.scaled(program, outputs, line)
    else:
        expression = program = finisher.text(nodes, line)
    return measured(expression, program, fitness)


def measured(expression: str, program: str, fitness: FormulaFitness) -> Formula:
    """An expression with its size and its loss."""
    classify, target = fitness.table.metric == HINGE, fitness.table.target[: fitness.table.rows]
    nodes = fitness.language.parse(expression)
    outputs = fitness.outputs(nodes)
    losses = np.logaddexp(0, -target * outputs) if classify else (outputs - target) ** 2
    return Formula((expression,), (program,), len(nodes), float(losses.mean()))


def combined_front(fronts: list[list[Formula]]) -> list[Formula]:
    """From every class's smallest formula on, take the step that gains most for each node."""
    if len(fronts) == 1:
        return fronts[0]
    chosen, stages = [front[0] for front in fronts], []
    while True:
        stages.append(tuple(chosen))
        steps = [
            ((other.loss - now.loss) / (other.size - now.size), place, index)
            for place, (now, front) in enumerate(zip(chosen, fronts))
            for index, other in enumerate(front)
            if other.size > now.size
        ]
        if not steps:
            return [joined(stage) for stage in _thinned(stages)]
        _, place, index = min(steps)
        chosen[place] = fronts[place][index]


def joined(parts: Sequence[Formula]) -> Formula:
    """One formula from each class's."""
    return Formula(
        tuple(each.expressions[0] for each in parts),
        tuple(each.programs[0] for each in parts),
        sum(each.size for each in parts),
        sum(each.loss for each in parts),
    )


def of_all_columns(X: Floats, y: Floats, finisher: Finisher, logistic: int) -> list[LinearFormula]:
    """Ridge regression or one of so many `logistic` ones, unless that is too much work."""
    rows, fitness = rows_to_fit(len(X), X.shape[1], logistic), finisher.fitness
    columns = written_columns(X[:rows], fitness.names) if rows else []
    if not columns:
        return []
    fit = ridge(np.array([values for _, values in columns]), y[:rows], logistic > 0)
    terms = [f"{weight!r}*{text}" for weight, (text, _) in zip(fit.weights.tolist(), columns)]
    nodes = fitness.language.parse(" + ".join([*terms, repr(fit.intercept)]))
    text = finisher.text(nodes, None)
    return [LinearFormula(measured(text, text, fitness), optimism=max(fit.optimism, 1e-9))]


def combined_linear(classes: Sequence[list[LinearFormula]]) -> list[LinearFormula]:
    """Each kind of linear formula that every class has, as one."""
    return [
        LinearFormula(
            joined([each.formula for each in parts]),
            sum(each.picked for each in parts),
            sum(each.optimism for each in parts),
        )
        for parts in zip(*classes)
    ]


def each_formula(
    work: Callable[[Item], Done], items: Iterable[Item], rows: int, threads: int
) -> list[Done]:
    """The results in order. `threads` must be 1 if formulas can call the user's own functions."""
    if threads == 1 or rows < THREADED_ROWS:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def _thinned(items: Sequence[Item]) -> list[Item]:
    places = np.linspace(len(items) - 1, 0, min(len(items), MOST_FORMULAS)).astype(int)
    return [items[place] for place in places[::-1]]
