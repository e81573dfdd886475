"""Formulas from tables."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grammarevo.tabular.estimators import GrammarClassifier, GrammarRegressor

__all__ = ["GrammarClassifier", "GrammarRegressor"]


def __getattr__(name: str) -> Any:
    """Load the estimators on first use: the search for formulas needs no scikit-learn."""
    if name in __all__:
        from grammarevo.tabular import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
