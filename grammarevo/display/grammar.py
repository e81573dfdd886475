"""A grammar as it was understood, and what follows from it."""

from decimal import Decimal
from math import isfinite, isnan

from rich.text import Text

from grammarevo.display.text import counted, escaped
from grammarevo.grammar import Grammar, Production, Reference, Rule
from grammarevo.grammar.analysis import Analysis, analyse
from grammarevo.grammar.writer import quote, symbol_text

_LARGEST_IN_FULL = 10**15
_MOST_NAMED = 8


def check_view(grammar: Grammar, width: int) -> Text:
    """Every rule, with its text in quotes, and then the grammar's analysis."""
    analysis, view = analyse(grammar), Text()
    for rule in grammar.rules:
        _add_heading(view, rule, analysis)
        _add_alternatives(view, rule, width)
    for label, fact in _facts(grammar, analysis):
        view.append(f"\n{label:<18}", "bold" if label else None).append(fact)
    return view


def _is_uniform(rule: Rule) -> bool:
    return len({production.probability for production in rule.productions}) == 1


def _add_heading(view: Text, rule: Rule, analysis: Analysis) -> None:
    count = len(rule.productions)
    notes = {
        "recursive": rule.name in analysis.recursive,
        "never reached": rule.name not in analysis.reachable,
        f"{count:,} alternatives at {_percent(1 / count)} each": count > 1 and _is_uniform(rule),
    }
    view.append(_name(rule.name), "bold cyan").append(" ::=")
    if shown := [note for note, holds in notes.items() if holds]:
        view.append("  # " + ", ".join(shown), "dim")


def _add_alternatives(view: Text, rule: Rule, width: int) -> None:
    uniform, column = _is_uniform(rule), 0
    for number, production in enumerate(rule.productions):
        pieces = _pieces(production)
        length = 2 + sum(len(text) + 1 for text, _ in pieces)
        if number == 0 or not uniform or column + length > width:
            view.append("\n ")
            column = 1
        if uniform:
            view.append(" |" if number else "  ", "dim")
        else:
            view.append(f"{_percent(production.probability):>7} ", "yellow")
        for text, style in pieces:
            view.append(" " + text, style)
        column += length
    view.append("\n")


def _pieces(production: Production) -> list[tuple[str, str]]:
    return [
        (quote(symbol), "green")
        if isinstance(symbol, str)
        else (_name(symbol.name), "cyan")
        if isinstance(symbol, Reference)
        else (symbol_text(symbol), "magenta")
        for symbol in production.symbols or ("",)
    ]


def _name(name: str) -> str:
    return f"<{escaped(name)}>"


def _names(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(_name, names[:_MOST_NAMED])) + more


def _percent(probability: float) -> str:
    return f"{100 * probability:.3g}%"


def _facts(grammar: Grammar, analysis: Analysis) -> list[tuple[str, str]]:
    alternatives = sum(len(rule.productions) for rule in grammar.rules)
    looping = analysis.recursive & analysis.reachable
    recursive = [rule.name for rule in grammar.rules if rule.name in looping]
    counts = [
        f"depth {depth} or less: {_large(count)}" for depth, count in analysis.counts.items()
    ] or ["not counted, as the grammar is too deep"]
    size = f"{counted(len(grammar.rules), 'rule')}, {counted(alternatives, 'alternative')}"
    smallest = f"{quote(analysis.smallest_text)} ({counted(analysis.smallest_size, 'node')})"
    return [
        ("Grammar", size + ", with indentation marks" * grammar.indented),
        ("Start", _name(grammar.start)),
        ("Recursive rules", _names(recursive) or "none, so there are finitely many programs"),
        ("Smallest program", smallest),
        ("Least depth", str(analysis.least_depth)),
        *zip(["Derivations", *[""] * len(counts)], counts),
        *zip(["Expected size", "", ""], _expectation(analysis)),
    ]


def _large(count: Decimal) -> str:
    if not count.is_finite():
        return "too many to write"
    return f"{int(count):,}" if count < _LARGEST_IN_FULL else f"{count:.2e}"


def _expectation(analysis: Analysis) -> list[str]:
    if isfinite(analysis.expected_size):
        return [f"finite: {analysis.expected_size:,.1f} nodes on average"]
    if isnan(analysis.expected_size):
        return ["not known: the equations for it did not converge"]
    return [
        f"infinite: the recursion of {_names(analysis.explosive)} does not die out on average.",
        "Sampling and search still end, as they keep within the size limit.",
        "For smaller programs, give more weight to the alternatives that finish.",
    ]
