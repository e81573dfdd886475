"""Linear formulas to set beside a front.

On a short or wide table a search finds curves in the noise. They push the linear formula off the
front, although it does better on new rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grammarevo.programs.arrays import Floats
from grammarevo.tabular.formulas.default_grammar import written_columns
from grammarevo.tabular.formulas.finishing import Finisher
from grammarevo.tabular.formulas.front import Formula, joined, measured
from grammarevo.tabular.formulas.linear import ridge, rows_to_fit


class LinearFormula(NamedTuple):
    """It has `picked` some of the columns, or has them all, at the price of some `optimism`."""

    formula: Formula
    picked: int = 0
    optimism: float = 0.0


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


def combined_rivals(classes: Sequence[list[LinearFormula]]) -> list[LinearFormula]:
    """Each kind of linear formula that every class has, as one."""
    return [
        LinearFormula(
            joined([each.formula for each in parts]),
            sum(each.picked for each in parts),
            sum(each.optimism for each in parts),
        )
        for parts in zip(*classes)
    ]
