"""The errors and warnings that take more than one token to see."""

import re
from collections import defaultdict
from collections.abc import Callable, Container
from itertools import pairwise

from grammarevo.grammar.diagnostics import Report
from grammarevo.grammar.drafts import Draft
from grammarevo.grammar.escapes import ESCAPE, SGE_ESCAPES
from grammarevo.grammar.lark_import import Token
from grammarevo.grammar.limits import MAX_SMALLEST_PROGRAM
from grammarevo.grammar.rules import Constant, Reference, RuleSet, Symbol
from grammarevo.grammar.structure import HUGE, least_sizes, reach, rule_graph
from grammarevo.grammar.syntax import Definition, Syntax, is_blank

_WORD = re.compile(r"[^\W\d][\w-]*")
_WANTS_STRING = re.compile(r"(\w\[|[=>]|\b(LIKE|like))$")
_NAME = re.compile(r"<([^\s<>]+)>")
_POWER = re.compile(r"\s*(\*\*|\^)")
_PARENTHESIS = re.compile(r"[()]")


def check_layout(syntax: Syntax, report: Report) -> set[str]:
    """Check that the file is a list of rules. Return the names whose rule is misspelled."""
    excused = _check_preamble(syntax, report)
    previous = ""
    for token in syntax.tokens():
        if token.type == "UNCLOSED":
            other = '"\'"' if token[0] == "'" else "'\"'"
            message = f"This quote is not closed on its line. For the mark itself, write {other}."
            report.error(token, message)
        elif token.type == "STRAY":
            report.error(
                token,
                "This ::= starts no rule. A rule begins its line with <name> ::=, and a name has "
                'no white space, <, >, |, quote or #. For plain text, write "::=".',
            )
            excused.add(previous.strip().strip("<>"))
        if not is_blank(token):
            previous = token
    heads: dict[str, Token] = {}
    for name, head, _ in syntax.definitions:
        if heads.setdefault(name, head) is not head:
            report.error(
                head,
                f"<{name}> is defined twice, first on line {heads[name].line}. "
                "Join the two rules with |, or rename one.",
            )
    return excused


def _check_preamble(syntax: Syntax, report: Report) -> set[str]:
    """Report text before the first rule once, and each line of it that begins like a rule."""
    firsts: dict[int | None, Token] = {}
    for token in syntax.preamble:
        if not is_blank(token):
            firsts.setdefault(token.line, token)
    if not firsts and not syntax.definitions:
        start = Token("TEXT", "", line=1, column=1)
        report.error(start, "The grammar is empty. Write a rule, such as <bit> ::= 0 | 1")
    # A line with a stray ::= has that error instead.
    strays = {token.line for token in syntax.preamble if token.type == "STRAY"}
    for index, (line, token) in enumerate(firsts.items()):
        if line not in strays and token.type == "NAME":
            report.error(token, f"::= is missing. To start a rule, write {token} ::=")
        elif line not in strays and index == 0:
            report.error(
                token,
                "This text comes before the first rule. Put # before it to make it a comment, "
                "or start a rule with <name> ::=",
            )
    return {token[1:-1] for token in firsts.values() if token.type == "NAME"}


def check_quotes(syntax: Syntax, defined: Container[str], report: Report) -> None:
    """Warn of a rule's name in quotes, where it is not expanded."""
    for token in syntax.tokens():
        if token.type == "QUOTED":
            for match in _NAME.finditer(token):
                if match[1] in defined:
                    message = (
                        f"{match[0]} is in quotes, so it is plain text. "
                        "To expand it, close the quotes before it. To write quote marks around "
                        f"it, escape them: \\{token[0]}{match[0]}\\{token[0]}"
                    )
                    report.warn(token, message, match.start())


def check_string_literals(syntax: Syntax, report: Report) -> None:
    """Warn of a quoted word where the derived language wants a string, as in row['age']."""
    bodies = (each.tokens for rule in syntax.definitions for each in rule.alternatives)
    triples = (each for tokens in bodies for each in zip(tokens, tokens[1:], [*tokens[2:], ""]))
    for before, token, after in triples:
        if token.type != "QUOTED" or before.type != "TEXT" or not _WORD.fullmatch(token[1:-1]):
            continue
        is_key = before.rstrip().endswith(("{", ",")) and after.startswith(":")
        if is_key or _WANTS_STRING.search(before.rstrip()[-5:]):
            quote, word = token[0], token[1:-1]
            message = (
                f"These quotes are dropped, which leaves {word}. To keep them in the program, "
                f"write \\{quote}{word}\\{quote}"
            )
            report.warn(token, message)


def check_sge_escapes(syntax: Syntax, report: Report) -> None:
    """In Python code, a lone `\\l` or `\\g` can only be SGE's comparison, and would stay text."""
    for token in syntax.tokens():
        if token.type not in ("TEXT", "QUOTED"):
            continue
        for match in ESCAPE.finditer(token):
            escape = match[0]
            if escape in SGE_ESCAPES and not token[match.end() : match.end() + 1].isalpha():
                note = report.error if len(escape) == 2 else report.warn
                message = (
                    f"{escape} means {SGE_ESCAPES[escape]} only in SGE's files. If this is one, "
                    f"add the comment '# dialect: sge'. For a backslash, write \\{escape}."
                )
                note(token, message, match.start())


def check_parentheses(definition: Definition, report: Report) -> None:
    """Warn of a bar between a bare `(` and the `)` that closes it in a later alternative."""
    # For each open parenthesis, the index of its alternative.
    opened: list[int] = []
    splits = set()
    for index, alternative in enumerate(definition.alternatives):
        bare = "".join(token for token in alternative.tokens if token.type == "TEXT")
        if "".join(alternative.tokens).strip() in ("(", ")"):
            continue  # A list of characters, such as `( | )`.
        for parenthesis in _PARENTHESIS.findall(bare):
            if parenthesis == "(":
                opened.append(index)
            elif opened and (start := opened.pop()) != index:
                splits.add(start + 1)
    for index in splits:
        report.warn(
            definition.alternatives[index].opener,
            "This | splits the alternative, although it is inside parentheses. "
            'Give the choice a rule of its own or, for plain text, write "|".',
        )


def check_rules(grammar: RuleSet, drafts: dict[str, Draft], report: Report) -> None:
    """Check that every rule is reached and can finish, at a size that can be held."""
    graph, sizes = rule_graph(grammar), least_sizes(grammar)
    reachable = reach(graph, [grammar.start])
    for name, draft in drafts.items():
        if draft.implied:
            continue
        if name not in reachable:
            message = f"<{name}> is never reached from <{grammar.start}>, the first rule."
            report.warn(draft.place, f"{message} Use it in another rule, or remove it.")
        elif name not in sizes:
            endless = [f"<{other}>" for other in graph[name] if other not in sizes]
            report.error(
                draft.place,
                f"<{name}> can never finish: each of its alternatives needs "
                f"{' or '.join(endless[:5])}{' or more' * (len(endless) > 5)}. "
                "Add an alternative that ends the recursion.",
            )
    for name in (name for name in drafts if name in reachable and name in sizes):
        if (size := sizes[name].value) > MAX_SMALLEST_PROGRAM:
            report.error(
                drafts[name].place,
                f"The smallest derivation of <{name}> has {'over ' * (size == HUGE)}{size:,} "
                f"nodes, and the limit is {MAX_SMALLEST_PROGRAM:,}. Give it a shorter alternative.",
            )
            break
    _check_signs(drafts, report)


def _check_signs(drafts: dict[str, Draft], report: Report) -> None:
    """Warn where a negative constant can come just before a power: `-2**2` is -4."""
    ends_signed = _at_edge(drafts, -1, lambda s: isinstance(s, Constant) and s.low < 0)
    starts_power = _at_edge(drafts, 0, lambda s: isinstance(s, str) and bool(_POWER.match(s)))
    for draft in drafts.values():
        for option in draft.options:
            visible = (s for s in option.symbols if not (isinstance(s, str) and s.isspace()))
            if any(ends_signed(a) and starts_power(b) for a, b in pairwise(visible)):
                report.warn(
                    option.place,
                    "A negative constant can come just before this power, and -2**2 means "
                    "-(2**2). Put the constant in parentheses, as in (<float:-1..1>).",
                )


def _at_edge(
    drafts: dict[str, Draft], edge: int, test: Callable[[Symbol], bool]
) -> Callable[[Symbol], bool]:
    """Extend `test` to the rules that can begin (`edge` 0) or end (-1) with such a symbol."""
    users = defaultdict(list)
    direct = set()
    for name, draft in drafts.items():
        for symbol in (option.symbols[edge] for option in draft.options if option.symbols):
            if isinstance(symbol, Reference):
                users[symbol.name].append(name)
            elif test(symbol):
                direct.add(name)
    names = reach(users, direct)
    return lambda symbol: symbol.name in names if isinstance(symbol, Reference) else test(symbol)
