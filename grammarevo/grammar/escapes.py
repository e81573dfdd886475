"""Backslash escapes: Python's, and those of SGE."""

import codecs
import re

from grammarevo.grammar.diagnostics import Mistake

SGE_ESCAPES = {r"\eb": "|", r"\le": "<=", r"\ge": ">=", r"\l": "<", r"\g": ">"}

ESCAPE = re.compile(
    r"""\\(?:[\\'"abfnrtv]|[0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}"""
    r"""|U[0-9a-fA-F]{8}|N\{[-A-Za-z0-9 ]+\}|eb|[lg]e?)"""
)


def decode(text: str, sge: bool) -> str:
    """Replace the known escapes in `text`, and keep the others as they are written."""
    return ESCAPE.sub(lambda match: _meaning(match[0], sge), text) if "\\" in text else text


def _meaning(escape: str, sge: bool) -> str:
    if escape in SGE_ESCAPES:
        return SGE_ESCAPES[escape] if sge else escape
    try:
        character = codecs.decode(escape, "unicode_escape")
        character.encode()  # Half of a surrogate pair could never be printed or saved.
    except UnicodeError:
        raise Mistake(f"{escape} is not a character. For a backslash, write \\\\.") from None
    return character
