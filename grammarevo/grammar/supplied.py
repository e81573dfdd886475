"""Rules that come from Python, such as a table's columns."""

import re
from collections.abc import Iterable, Mapping, Set
from numbers import Real

from grammarevo.grammar.diagnostics import Mistake, Report
from grammarevo.grammar.drafts import Draft, Option, join_text
from grammarevo.grammar.resolver import Resolver, Undefined
from grammarevo.grammar.rules import Symbol, Verbatim

_NAME = r"""[^\s<>|'"#]+"""
_FORM = re.compile(rf"<({_NAME})>")


def name_supplied(rules: object, report: Report) -> dict[str, object]:
    """Key the supplied rules by their names, which may be given with or without brackets."""
    if not isinstance(rules, Mapping):
        report.error("rules", 'Give a dict of lists, as in {"var": ["x", "y"]}.')
        return {}
    named = {}
    for key, alternatives in rules.items():
        name = str(key).removeprefix("<").removesuffix(">")
        if not re.fullmatch(_NAME, name):
            report.error(f"rules[{key!r}]", "Use a name with no white space, <, >, |, quote or #.")
        elif name in named:
            report.error(f"rules[{key!r}]", f"<{name}> is given twice. Join the two lists.")
        named[name] = alternatives
    return named


def draft_supplied(name: str, alternatives: object, resolver: Resolver, report: Report) -> Draft:
    """Read a rule in which each string is one alternative, and only `<...>` is special."""
    draft = Draft(f"rules[{name!r}]", [])
    if isinstance(alternatives, str | bytes) or not isinstance(alternatives, Iterable):
        report.error(draft.place, 'Give a list of alternatives, as in ["x", "y"].')
        return draft
    # A set's order changes from one process to the next, and a seeded run would with it.
    items = sorted(alternatives, key=str) if isinstance(alternatives, Set) else list(alternatives)
    if not items:
        report.error(draft.place, f"<{name}> has no alternatives. Give it at least one.")
    for item in items:
        try:
            symbols = _read_symbols(item, resolver, draft.place)
            draft.options.append(Option(symbols, None, draft.place))
        except Undefined as mistake:
            remedy = f"If it is plain text, pass grammarevo.grammar.Verbatim({item!r})."
            report.error(draft.place, f"{mistake}{resolver.nearest(mistake.name)} {remedy}")
        except Mistake as mistake:
            report.error(draft.place, f"{item!r}: {mistake}")
    return draft


def _read_symbols(item: object, resolver: Resolver, place: str) -> tuple[Symbol, ...]:
    if not isinstance(item, str | Real):
        raise Mistake("An alternative is a string or a number.")
    if isinstance(item, Verbatim):
        return join_text([item])
    parts = enumerate(_FORM.split(str(item)))
    return join_text(resolver.resolve(part, place) if index % 2 else part for index, part in parts)
