"""Write a grammar as BNF that reads back equal."""

import re
from fractions import Fraction
from math import lcm

from grammarevo.grammar.drafts import probabilities
from grammarevo.grammar.rules import Constant, Production, Reference, Rule, RuleSet, Symbol

_WIDTH = 100
_WIDEST_ALIGNED_NAME = 20
_LARGEST_WHOLE_WEIGHT = 1000
_NEEDS_QUOTES = re.compile(r"""[|'"#@\\]|::=|GE_RANGE|<[^\s<>][^<>]*>""")


def grammar_text(grammar: RuleSet) -> str:
    """Write every rule, with the `::=` lined up."""
    width = min(max(len(rule.name) for rule in grammar.rules), _WIDEST_ALIGNED_NAME)
    header = "# dialect: pybnf\n" if grammar.indented else ""
    return header + "".join(_rule_text(rule, width) for rule in grammar.rules)


def production_text(production: Production) -> str:
    """Write one alternative, with no weight. Text is quoted only where it has to be."""
    last = len(production.symbols) - 1
    parts = (
        quote(symbol)
        if isinstance(symbol, str) and _needs_quotes(symbol, index == 0, index == last)
        else symbol_text(symbol)
        for index, symbol in enumerate(production.symbols)
    )
    return "".join(parts) or '""'


def symbol_text(symbol: Symbol) -> str:
    """Write a reference or a constant in its angle brackets. Text is returned as it is."""
    if isinstance(symbol, Reference):
        return f"<{symbol.name}>"
    if isinstance(symbol, Constant):
        kind = "int" if symbol.integer else "float"
        form = f"{kind}:{_number(symbol.low)}..{_number(symbol.high)}"
        if symbol.mean is not None and symbol.sd is not None:
            form += f" mean={_number(symbol.mean)} sd={_number(symbol.sd)}"
        return f"<{form}>"
    return symbol


def quote(text: str) -> str:
    """Put text in quotes, with escapes for whatever would not be seen."""
    written = repr(str(text))
    return written if '"' in text else f'"{written[1:-1]}"'


def _needs_quotes(text: str, first: bool, last: bool) -> bool:
    trimmed = (first and text.startswith(" ")) or (last and text.endswith(" "))
    return trimmed or not text.isprintable() or bool(_NEEDS_QUOTES.search(text))


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _rule_text(rule: Rule, width: int) -> str:
    head = f"<{rule.name}>".ljust(width + 2) + " ::= "
    texts = [production_text(production) for production in rule.productions]
    weights = _weights([production.probability for production in rule.productions])
    if weights:
        texts = [f"{text} @{_number(weight)}" for text, weight in zip(texts, weights)]
    line = head + " | ".join(texts)
    if len(line) <= _WIDTH:
        return line + "\n"
    rows = texts if weights else _fill_rows(texts, _WIDTH - len(head))
    return head + ("\n" + " " * (width + 5) + "| ").join(rows) + "\n"


def _fill_rows(texts: list[str], room: int) -> list[str]:
    rows = texts[:1]
    for text in texts[1:]:
        if len(joined := f"{rows[-1]} | {text}") <= room:
            rows[-1] = joined
        else:
            rows.append(text)
    return rows


def _weights(shares: list[float]) -> list[float]:
    """The plainest weights that give exactly these probabilities: none, if they are uniform."""
    if shares == probabilities([None] * len(shares)):
        return []
    if all(round(share, 6) == share for share in shares):
        return shares
    scale = 1
    for share in shares:
        scale = lcm(scale, Fraction(share).limit_denominator(_LARGEST_WHOLE_WEIGHT).denominator)
        if scale > _LARGEST_WHOLE_WEIGHT:
            return shares
    whole = [float(round(share * scale)) for share in shares]
    return whole if any(whole) and probabilities([*whole]) == shares else shares
