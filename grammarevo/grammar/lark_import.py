"""Lark, checked. Its old package `lark-parser` has the same folder, and pip lets it overwrite."""

from grammarevo.errors import GrammarevoError

_REPAIR = "Run: pip uninstall -y lark-parser && pip install --force-reinstall lark"

try:
    from lark import Lark, Token, Transformer, __version__
except ImportError as error:
    raise GrammarevoError(
        f"Lark can't be imported ({error}). Installing or removing its old package, lark-parser, "
        f"does that. {_REPAIR}"
    ) from error

if __version__.startswith("0."):
    raise GrammarevoError(
        f"The old package lark-parser {__version__} has overwritten Lark, which grammarevo needs. "
        f"{_REPAIR}"
    )

__all__ = ["Lark", "Token", "Transformer"]
