"""Evolve programs from a BNF grammar and a Python fitness function."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grammarevo.errors import GrammarevoError as GrammarevoError
    from grammarevo.errors import InputError as InputError
    from grammarevo.errors import RunError as RunError
    from grammarevo.grammar import Grammar as Grammar

# Names load on first use, so that reading a grammar or asking for help imports no Numba.
_HOMES = {
    "Grammar": "grammar",
    "GrammarevoError": "errors",
    "InputError": "errors",
    "Problem": "search.problem",
    "Result": "search.result",
    "RunError": "errors",
    "Search": "search.ask_tell",
    "Tree": "programs.tree",
    "Verbatim": "grammar",
    "compare": "search.comparison",
    "fit_probabilities": "models.examples",
    "load_problem": "search.loading",
    "load_run": "search.saved",
    "map_codons": "programs.sampling",
    "parse_program": "programs.parsing",
    "sample": "programs.sampling",
    "show": "display.results",
    "solve": "search.solving",
    "trace": "search.traces",
    "FormulaFitness": "evaluation.expressions",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'grammarevo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"grammarevo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
