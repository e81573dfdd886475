"""Evolve programs from a BNF grammar and a Python fitness function."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grammarevo.comparison.comparison import compare as compare
    from grammarevo.comparison.traces import trace as trace
    from grammarevo.display.results import show as show
    from grammarevo.errors import GrammarevoError as GrammarevoError
    from grammarevo.errors import InputError as InputError
    from grammarevo.errors import RunError as RunError
    from grammarevo.evaluation.expressions import FormulaFitness as FormulaFitness
    from grammarevo.grammar import Grammar as Grammar
    from grammarevo.grammar import Verbatim as Verbatim
    from grammarevo.models.examples import fit_probabilities as fit_probabilities
    from grammarevo.problems.loading import load_problem as load_problem
    from grammarevo.problems.problem import Problem as Problem
    from grammarevo.programs.codons import map_codons as map_codons
    from grammarevo.programs.parsing import parse_program as parse_program
    from grammarevo.programs.sampling import sample as sample
    from grammarevo.programs.tree import Tree as Tree
    from grammarevo.search.ask_tell import Search as Search
    from grammarevo.search.result import Result as Result
    from grammarevo.solving import solve as solve
    from grammarevo.storage.saved import load_run as load_run

# Names load on first use, so that reading a grammar or asking for help imports no Numba.
_HOMES = {
    "Grammar": "grammar",
    "GrammarevoError": "errors",
    "InputError": "errors",
    "Problem": "problems.problem",
    "Result": "search.result",
    "RunError": "errors",
    "Search": "search.ask_tell",
    "Tree": "programs.tree",
    "Verbatim": "grammar",
    "compare": "comparison.comparison",
    "fit_probabilities": "models.examples",
    "load_problem": "problems.loading",
    "load_run": "storage.saved",
    "map_codons": "programs.codons",
    "parse_program": "programs.parsing",
    "sample": "programs.sampling",
    "show": "display.results",
    "solve": "solving",
    "trace": "comparison.traces",
    "FormulaFitness": "evaluation.expressions",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'grammarevo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"grammarevo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
