"""A formula with all that it takes to apply it to a table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from grammarevo.evaluation.expressions import Node, parse_formula
from grammarevo.evaluation.expressions.formula import Language, as_columns
from grammarevo.evaluation.expressions.operations import Functions
from grammarevo.tabular.encoding import Encoding
from grammarevo.tabular.export_python import as_module

_TINY = 1e-15


@dataclass(frozen=True)
class FormulaModel:
    """One expression predicts a number, or the log-odds of the second of two classes.

    With more classes, each has an expression for its log-odds against the rest.
    """

    expressions: tuple[str, ...]
    programs: tuple[str, ...]  # the same without added scaling: in the grammar's language
    size: int
    encoding: Encoding
    classes: tuple[Any, ...]  # none for regression
    baseline: tuple[float, ...]  # the training rows' mean, or each class's share of them
    functions: Functions = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The formula as one Python expression: a list, if there are several."""
        joined = ", ".join(self.expressions)
        return f"[{joined}]" if len(self.expressions) > 1 else joined

    @cached_property
    def nodes(self) -> list[list[Node]]:
        """Each expression in postfix order."""
        names = self.encoding.names
        return [parse_formula(text, names, self.functions) for text in self.expressions]

    def used_inputs(self) -> list[int]:
        """The places of the inputs that the formula reads."""
        return sorted({node.value for each in self.nodes for node in each if node.kind == "column"})

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Rows by expressions, from encoded rows."""
        language = Language(self.encoding.names, self.functions)
        return np.column_stack([language.evaluate(nodes, as_columns(X)) for nodes in self.nodes])

    def baseline_outputs(self) -> np.ndarray:
        """The outputs that would predict the baseline."""
        values = np.array(self.baseline)
        if not self.classes:
            return values
        return np.log(values / (1 - values))[-len(self.expressions) :]

    def undefined(self, outputs: np.ndarray) -> np.ndarray:
        """The rows for which the formula has no answer."""
        return (np.isnan(outputs) if self.classes else ~np.isfinite(outputs)).any(axis=1)

    def estimates(self, outputs: np.ndarray) -> np.ndarray:
        """Rows by one predicted number, or by class probabilities; the baseline if undefined."""
        estimates = outputs
        if self.classes:
            odds = np.hstack([-outputs, outputs]) if len(self.classes) == 2 else outputs
            with np.errstate(invalid="ignore"):
                logs = -np.logaddexp(0.0, -np.clip(odds, -1e300, 1e300))
                weights = np.exp(logs - logs.max(axis=1, keepdims=True))
            estimates = weights / weights.sum(axis=1, keepdims=True)
        return np.where(self.undefined(outputs)[:, None], self.baseline, estimates)

    def winners(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's class index. Probabilities would tie where several round to 1."""
        winners = outputs[:, 0] > 0 if len(self.classes) == 2 else outputs.argmax(axis=1)
        return np.where(self.undefined(outputs), np.argmax(self.baseline), winners)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's number, or class index."""
        return self.winners(outputs) if self.classes else self.estimates(outputs)[:, 0]

    def losses(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's squared error or log loss. A class of -1 is one that the model lacks."""
        estimates = self.estimates(outputs)
        if self.classes:
            return -np.log(np.maximum(estimates[np.arange(len(y)), y] * (y >= 0), _TINY))
        with np.errstate(over="ignore"):
            return (estimates[:, 0] - y) ** 2

    def to_sympy(self) -> Any:
        """The formula as a SymPy expression; with more than two classes, a list of them."""
        from grammarevo.tabular.export_sympy import as_sympy

        expressions = [as_sympy(nodes, self.encoding.names) for nodes in self.nodes]
        return expressions if len(expressions) > 1 else expressions[0]

    def to_latex(self) -> str:
        """The formula in LaTeX's math mode."""
        from grammarevo.tabular.export_sympy import as_latex

        return as_latex(self.to_sympy(), self.encoding.names)

    def to_python(self, by_name: bool = True) -> str:
        """The source of a module that needs only NumPy, with a function `predict(table)`."""
        return as_module(self.nodes, self.encoding, self.classes, self.functions, by_name)


Model = FormulaModel  # the class's name in estimators that 0.2.0 pickled
