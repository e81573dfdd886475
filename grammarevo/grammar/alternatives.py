"""Turn the tokens of one alternative into symbols and a weight."""

import re
from collections.abc import Mapping
from itertools import groupby
from math import isfinite
from numbers import Integral

from grammarevo.errors import suggest
from grammarevo.grammar.diagnostics import Mistake, Report
from grammarevo.grammar.drafts import Option, join_text
from grammarevo.grammar.escapes import decode
from grammarevo.grammar.forms import NUMBER
from grammarevo.grammar.lark_import import Token
from grammarevo.grammar.limits import MAX_RANGE
from grammarevo.grammar.resolver import Resolver, Undefined
from grammarevo.grammar.rules import Symbol
from grammarevo.grammar.syntax import Alternative, is_blank

_BARE = ("TEXT", "LESS", "BREAK")
_WEIGHT = re.compile(r"@([-+]?\.?[0-9][-+.,/%\w]*|[-+]?(?:nan|inf))")
_ALMOST_WEIGHT = re.compile(rf"@ ?{NUMBER}(?!\S)")
_RANGE = re.compile(r"GE_RANGE:\s*(\S*)")
_ALMOST_DEFINES = re.compile(r"\s*(:|=|-+>|→)")
_SPACED_ALTERNATIVES = re.compile(r"\s+[^\s|#]")
_INDENT = re.compile(r"\s*")


class AlternativeReader:
    """Reads the alternatives of one file, and reports what is wrong with them."""

    def __init__(
        self, resolver: Resolver, report: Report, sizes: Mapping[str, int], sge: bool
    ) -> None:
        self._resolver = resolver
        self._report = report
        self._sizes = sizes
        self._sge = sge
        self._undefined: dict[str, list[Token]] = {}

    def read(self, alternative: Alternative) -> list[Option]:
        """Return one option, or none for a blank alternative, or many for a `GE_RANGE`."""
        tokens = _trim(alternative.tokens)
        if not tokens:
            return []
        place = tokens[0]
        weight = self._take_weight(tokens)
        tokens = _trim(tokens)
        if not tokens:
            self._report.error(place, 'This weight has no alternative. For empty text, write "".')
            return [Option((), weight, place)]
        if len(tokens) == 1 and (match := _RANGE.fullmatch(tokens[0].strip())):
            size = self._range_size(match[1], place)
            share = None if weight is None else weight / size
            return [Option((str(number),), share, place) for number in range(size)]
        symbols = self._symbols(tokens)
        # An unclosed quote may hide the alternative that finishes; that is no second error.
        return [Option(() if tokens[-1].type == "UNCLOSED" else symbols, weight, place)]

    def report_undefined(self, excused: set[str]) -> None:
        """Report each undefined name once, but for those whose rule has an error of its own."""
        for name, uses in self._undefined.items():
            if name in excused:
                continue
            nearest = self._resolver.nearest(name)
            if head := next((use for use in uses if self._looks_like_head(use, nearest)), None):
                message = f"::= is missing. To start the rule for <{name}>, write <{name}> ::="
                self._report.error(head, message)
                continue
            count = f" It is used {len(uses)} times." if len(uses) > 1 else ""
            self._report.error(
                uses[0],
                f"<{name}> is not defined.{nearest}{count} Add a rule that begins <{name}> ::= "
                "or, if it is plain text, put it in quotes.",
            )

    def _looks_like_head(self, token: Token, nearest: str) -> bool:
        """Whether an undefined name begins a line that was meant as its rule."""
        assert token.line and token.column
        line, start = self._report.lines[token.line - 1], token.column - 1
        if not _INDENT.fullmatch(line, 0, start):
            return False
        end = start + len(token)
        spaced = start == 0 and not nearest and _SPACED_ALTERNATIVES.match(line, end)
        return bool(spaced or _ALMOST_DEFINES.match(line, end))

    def _take_weight(self, tokens: list[Token]) -> float | None:
        """Cut a weight from the end of the last token."""
        last = tokens[-1]
        if last.type != "TEXT" or "@" not in last:
            return None
        start = last.rindex("@")
        match = _WEIGHT.fullmatch(last[start:].rstrip())
        stands_alone = len(tokens) == 1 or tokens[-2].type == "BREAK"
        if not match or not (last[start - 1].isspace() if start else stands_alone):
            return None
        tokens[-1] = last.update(value=last[:start] + " ")
        if re.fullmatch(NUMBER, match[1]) and isfinite(weight := float(match[1])) and weight >= 0:
            return abs(weight)
        self._report.error(
            last,
            f"{match[0]} is not a weight. Write a number that is 0 or more, such as @0.25 or @3, "
            "or put it in quotes if it is plain text.",
            start,
        )
        return None

    def _range_size(self, written: str, place: Token) -> int:
        try:
            size = self._look_up_size(written)
            if size < 1:
                raise Mistake(f"GE_RANGE:{written} is empty. Its size must be 1 or more.")
            if size > MAX_RANGE:
                raise Mistake(
                    f"GE_RANGE:{written} has more than {MAX_RANGE:,} alternatives, which is the "
                    "limit. Use a constant such as <int:0..999999>, which is never listed out."
                )
            self._resolver.expand(int(size))
        except Mistake as mistake:
            self._report.error(place, str(mistake))
            return 1
        return int(size)

    def _look_up_size(self, written: str) -> float:
        if re.fullmatch("[0-9]+", written):
            return float(written)
        if not written.isidentifier():
            raise Mistake("GE_RANGE takes a whole number or a name, as in GE_RANGE:10.")
        if written not in self._sizes:
            raise Mistake(
                f"The size {written} is not known.{suggest(written, map(str, self._sizes))} "
                f'Give it as sizes={{"{written}": 5}} in Python or in the problem module, '
                f"or as --size {written}=5 to check and sample."
            )
        size = self._sizes[written]
        if not isinstance(size, Integral):
            raise Mistake(f"The size {written} is {size!r}. Give a whole number.")
        return int(size)

    def _symbols(self, tokens: list[Token]) -> tuple[Symbol, ...]:
        symbols: list[Symbol] = []
        for bare, group in groupby(tokens, lambda token: token.type in _BARE):
            run = list(group)
            if not bare:
                symbols.extend(map(self._symbol, run))
                continue
            text = "".join(run)
            if "@" in text or "GE_" in text:
                self._warn_of_plain_text(run)
            if "\n" in text:
                text = _drop_spaces_at_breaks(text)
            # Escapes are decoded last, so that white space written as one is never trimmed.
            text = text.lstrip() if run[0] is tokens[0] else text
            text = text.rstrip() if run[-1] is tokens[-1] else text
            symbols.append(self._decode(text, run[0]))
        return join_text(symbols)

    def _symbol(self, token: Token) -> Symbol:
        if token.type == "QUOTED":
            return self._decode(token[1:-1], token)
        if token.type in ("NAME", "FORM"):
            try:
                return self._resolver.resolve(token[1:-1], token)
            except Undefined as mistake:
                self._undefined.setdefault(mistake.name, []).append(token)
            except Mistake as mistake:
                self._report.error(token, str(mistake))
        return ""

    def _decode(self, text: str, place: Token) -> str:
        try:
            return decode(text, self._sge)
        except Mistake as mistake:
            self._report.error(place, str(mistake))
            return ""

    def _warn_of_plain_text(self, tokens: list[Token]) -> None:
        for token in tokens:
            if match := _ALMOST_WEIGHT.search(token):
                message = (
                    f"{match[0]} is read as plain text. A weight ends its alternative, with a "
                    "space before the @ and none after. If text is meant, put it in quotes."
                )
                self._report.warn(token, message, match.start())
            if "GE_RANGE:" in token:
                message = (
                    "GE_RANGE is read as plain text here, as it is not a whole alternative. "
                    "Give it a rule of its own."
                )
                self._report.warn(token, message, token.index("GE_RANGE:"))
            if "GE_GENERATE:" in token:
                message = "GE_GENERATE is read as plain text. Supply this rule with `rules`."
                self._report.warn(token, message, token.index("GE_GENERATE:"))


def _trim(tokens: list[Token]) -> list[Token]:
    """Leave out comments, and blank tokens at both ends."""
    filled = [index for index, token in enumerate(tokens) if not is_blank(token)]
    kept = tokens[filled[0] : filled[-1] + 1] if filled else []
    return [token for token in kept if token.type != "COMMENT"]


def _drop_spaces_at_breaks(text: str) -> str:
    """Tabs stay, as in PonyGE2: files use them to indent the code that they derive."""
    first, *middle, last = text.split("\n")
    return "\n".join([first.rstrip(" "), *(line.strip(" ") for line in middle), last.lstrip(" ")])
