"""Formulas from tables."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grammarevo.tabular.estimators import GrammarClassifier as GrammarClassifier
    from grammarevo.tabular.estimators import GrammarRegressor as GrammarRegressor

# Names load on first use, so that the search for formulas needs neither pandas nor scikit-learn.
_HOMES = {
    "GrammarClassifier": "estimators",
    "GrammarRegressor": "estimators",
    "load_fit": "saved_fit",
    "read_table": "reading",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'grammarevo.tabular' has no attribute {name!r}")
    return getattr(importlib.import_module(f"grammarevo.tabular.{_HOMES[name]}"), name)
