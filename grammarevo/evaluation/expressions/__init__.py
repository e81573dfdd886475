"""Programs that are arithmetic, comparison or Boolean expressions, scored in compiled code."""

from grammarevo.evaluation.expressions.fitness import FormulaFitness
from grammarevo.evaluation.expressions.formula import Node, evaluate_formula, fold, parse_formula
from grammarevo.evaluation.expressions.operations import OPERATIONS, RESERVED_NAMES

__all__ = [
    "OPERATIONS",
    "RESERVED_NAMES",
    "FormulaFitness",
    "Node",
    "evaluate_formula",
    "fold",
    "parse_formula",
]
