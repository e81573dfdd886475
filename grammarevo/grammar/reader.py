"""Read a grammar from a file or a text."""

import gc
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from grammarevo.grammar import checks
from grammarevo.grammar.alternatives import AlternativeReader
from grammarevo.grammar.diagnostics import Diagnostic, GrammarError, Mistake, Report
from grammarevo.grammar.drafts import Draft, Option, finish_rule
from grammarevo.grammar.escapes import ESCAPE
from grammarevo.grammar.lark_import import Token
from grammarevo.grammar.limits import MAX_CHARACTERS
from grammarevo.grammar.resolver import Resolver
from grammarevo.grammar.rules import Rule, RuleSet, SuppliedRules
from grammarevo.grammar.supplied import draft_supplied, name_supplied
from grammarevo.grammar.syntax import Definition, Syntax, parse_syntax

_DIALECT = re.compile(r"#\s*dialect\s*:\s*(\w+)\s*", re.IGNORECASE)


def read_text_file(path: Path) -> str:
    """Read a grammar or a program, or say why that can't be done."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise _refusal(str(path), f"This file can't be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise _refusal(str(path), "This file is not UTF-8 text. Save it as UTF-8.") from None
    _check_length(text, str(path))
    return text


def _check_length(text: str, source: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise _refusal(source, f"This is longer than {MAX_CHARACTERS:,} characters, the limit.")
    if "\0" in text:
        raise _refusal(source, "This is not UTF-8 text: it holds zero bytes. Save it as UTF-8.")


def _refusal(source: str, message: str) -> GrammarError:
    return GrammarError([Diagnostic("error", message, source)])


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large file makes millions of live objects; searching them for cycles doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def read_rules(
    text: str, source: str, rules: SuppliedRules, sizes: Mapping[str, int], indented: bool
) -> tuple[tuple[Rule, ...], bool, tuple[Diagnostic, ...]]:
    """The rules in `text`, whether they are indented, and its warnings; or raise all its errors."""
    if not isinstance(text, str):
        raise _refusal(source, "Give the grammar as a string. For a path, use Grammar.from_file.")
    _check_length(text, source)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    syntax, report = parse_syntax(text), Report(text, source)
    if not isinstance(sizes, Mapping):
        raise _refusal("sizes", 'Give a dict of whole numbers, as in {"dataset_n_vars": 5}.')
    dialects = _dialects(syntax)
    indented = indented or "pybnf" in dialects
    supplied = name_supplied(rules, report)
    names = [*(definition.name for definition in syntax.definitions), *supplied]
    resolver = Resolver(names, "sge" in dialects)
    reader = AlternativeReader(resolver, report, sizes, "sge" in dialects)

    drafts: dict[str, Draft] = {}
    for definition in syntax.definitions:
        if definition.name in supplied:
            drafts[definition.name] = Draft(definition.head, [])
        else:
            drafts.setdefault(definition.name, _draft(definition, reader, report))
    for name, alternatives in supplied.items():
        drafts[name] = draft_supplied(name, alternatives, resolver, report)
    drafts |= resolver.implied

    reader.report_undefined(excused=checks.check_layout(syntax, report))
    checks.check_quotes(syntax, resolver.defined, report)
    checks.check_string_literals(syntax, report)
    if indented and "sge" not in dialects:
        checks.check_sge_escapes(syntax, report)
    finished = tuple(_finish(name, draft, report) for name, draft in drafts.items())
    if finished:
        checks.check_rules(RuleSet(finished), drafts, report)
    return finished, indented, report.finish()


def _finish(name: str, draft: Draft, report: Report) -> Rule:
    """A rule with an error gets a stand-in, so that the other rules can still be checked."""
    try:
        return finish_rule(name, draft.options or [Option((), None, draft.place)])
    except Mistake as mistake:
        report.error(draft.place, str(mistake))
        return finish_rule(name, [option._replace(weight=None) for option in draft.options])


def _dialects(syntax: Syntax) -> set[str]:
    """The dialects that a file names in comments, and SGE's if it uses `\\eb`."""
    found = set()
    for token in syntax.tokens():
        if token.type == "COMMENT":
            if match := _DIALECT.fullmatch(token):
                found.add(match[1].lower())
        elif "\\" in token and r"\eb" in ESCAPE.findall(token):
            found.add("sge")
    return found


def _draft(definition: Definition, reader: AlternativeReader, report: Report) -> Draft:
    draft = Draft(definition.head, [])
    bars = [alternative.opener for alternative in definition.alternatives[1:]]
    blanks: list[Token] = []
    for index, alternative in enumerate(definition.alternatives):
        options = reader.read(alternative)
        draft.options.extend(options)
        if not options:
            # The bar is what is left over: the one after a first alternative, else the one before.
            blanks.extend(bars[max(index - 1, 0) : max(index, 1)])
    if not draft.options:
        message = f'<{definition.name}> has no alternatives. For empty text, write "".'
        report.error(definition.head, message)
    for bar in blanks:
        report.warn(
            bar, 'A blank alternative is dropped. Remove the |, or write "" for empty text.'
        )
    checks.check_parentheses(definition, report)
    return draft
