"""Split a grammar file into rules, alternatives and tokens, with Lark."""

from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from grammarevo.grammar.lark_import import Lark, Token, Transformer


class Alternative(NamedTuple):
    """The tokens after `opener`, which is the rule's head or a bar."""

    opener: Token
    tokens: list[Token]


class Definition(NamedTuple):
    """A rule as it stands in the file."""

    name: str
    head: Token
    alternatives: list[Alternative]


class Syntax(NamedTuple):
    """A whole file: the tokens before the first rule, and the rules."""

    preamble: list[Token]
    definitions: list[Definition]

    def tokens(self) -> "chain[Token]":
        """Every token but the heads and the bars of the rules."""
        bodies = (each.tokens for rule in self.definitions for each in rule.alternatives)
        return chain(self.preamble, chain.from_iterable(bodies))


class _Builder(Transformer):
    def start(self, children: list[Any]) -> Syntax:
        parts = ([part] if isinstance(part, Token) else part for part in children[0])
        return Syntax(list(chain.from_iterable(parts)), children[1:])

    def rule(self, children: list[Any]) -> Definition:
        head, body = children
        name = head[head.index("<") + 1 : head.index(">")]
        return Definition(name, head, list(map(Alternative, [head, *body[1::2]], body[::2])))

    def body(self, children: list[Any]) -> list[Any]:
        return children

    alternative = body


@cache
def _parser() -> Lark:
    return Lark.open(
        "bnf.lark", rel_to=__file__, parser="lalr", lexer="basic", transformer=_Builder()
    )


def parse_syntax(text: str) -> Syntax:
    """Parse text whose lines end in `\\n`. This never fails."""
    syntax = _parser().parse(text)
    assert isinstance(syntax, Syntax)
    return syntax


def is_blank(token: Token) -> bool:
    """Whether a token is only white space or a comment."""
    return token.type == "COMMENT" or token.isspace()
