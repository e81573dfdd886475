"""Rewrite a grammar so that Earley's algorithm takes linear time on its lists and operators.

As written, `<e> ::= <e>+<e>` costs cubic time and `<s> ::= a<s>` quadratic. But whatever a rule
derives by recursion at its edges is a chain: operands with infixes between them, each operand
being prefixes, a core and postfixes. Every way to group a chain uses the same productions, so it
is parsed as a flat list, and grouped afterwards:

    chain  ::= opening CORE | chain POSTFIX
    opening ::= "" | opening PREFIX | chain INFIX
"""

from enum import Enum, auto
from typing import NamedTuple

from grammarevo.grammar import Constant, Reference, Symbol
from grammarevo.programs.layout import Layout

# A number stands for a non-terminal. The opening of rule `n` is `~n`.
Part = int | str | Constant


class Role(Enum):
    """Where an alternative uses its own rule: at neither edge, the right, the left, or both."""

    CORE = auto()
    PREFIX = auto()
    POSTFIX = auto()
    INFIX = auto()


class Link:
    """A rule of the rewritten grammar, and the production that it stands for, if any."""

    __slots__ = ("chained", "length", "origin", "parts", "production", "role")

    def __init__(
        self, origin: int, parts: list[Part], production: int = -1, role: Role | None = None
    ) -> None:
        self.origin, self.parts, self.length = origin, parts, len(parts)
        self.production, self.role = production, role
        # Whether the first part is the chain so far, and not a child.
        self.chained = role is not None and (role is not Role.CORE or parts[:1] == [~origin])


class Derived(NamedTuple):
    """A node of a derivation."""

    production: int
    children: list["Derived"]
    height: int = 0
    value: float = 0.0


class Step(NamedTuple):
    """One link of a chain, with its children other than those at the recursive edges."""

    link: Link
    children: list[Derived]

    def apply(self, *left: Derived, right: Derived | None = None) -> Derived:
        """The node with these operands at its edges."""
        children = [*left, *self.children, *([right] if right else [])]
        height = max((child.height + 1 for child in children), default=0)
        return Derived(self.link.production, children, height)


def links_of(layout: Layout) -> dict[int, list[Link]]:
    """The rewritten rules, by non-terminal. Of repeated alternatives, the first is kept."""
    links: dict[int, list[Link]] = {}
    for number, rule in enumerate(layout.grammar.rules):
        distinct: dict[tuple[Symbol, ...], int] = {}
        for production, each in enumerate(rule.productions, int(layout.first[number])):
            distinct.setdefault(each.symbols, production)
        distinct.pop((Reference(rule.name),), None)
        ends_in_itself = any(symbols[-1:] == (Reference(rule.name),) for symbols in distinct)
        opening: list[Part] = [~number] if ends_in_itself else []
        links[number], links[~number] = [], [Link(~number, [])]
        for symbols, production in distinct.items():
            parts = [layout.symbol_ids[s] if isinstance(s, Reference) else s for s in symbols]
            link = _link(number, parts, production, opening)
            links[~number if link.role in (Role.PREFIX, Role.INFIX) else number].append(link)
    return links


def _link(rule: int, parts: list[Part], production: int, opening: list[Part]) -> Link:
    left, right = parts[:1] == [rule], parts[-1:] == [rule]
    if left and right:
        return Link(~rule, parts[:-1], production, Role.INFIX)
    if right:
        return Link(~rule, opening + parts[:-1], production, Role.PREFIX)
    if left:
        return Link(rule, parts, production, Role.POSTFIX)
    return Link(rule, opening + parts, production, Role.CORE)


def group_chain(steps: list[Step]) -> Derived:
    """Build a chain's tree, with its operands paired up so that it is shallow."""
    operands: list[Derived] = []
    prefixes, infixes = [], []
    for step in steps:
        if step.link.role is Role.PREFIX:
            prefixes.append(step)
        elif step.link.role is Role.INFIX:
            infixes.append(step)
        elif step.link.role is Role.POSTFIX:
            operands.append(step.apply(operands.pop()))
        else:
            operands.append(step.apply())
            while prefixes:
                operands.append(prefixes.pop().apply(right=operands.pop()))
    return _balance(operands, infixes)


def _balance(operands: list[Derived], infixes: list[Step]) -> Derived:
    """Join the lowest neighbours first (Coppersmith, Klawe and Pippenger's minimax trees)."""
    # Heights fall along the stack. Each operand is paired with the infix on its left.
    stack: list[tuple[Step | None, Derived]] = []
    pending: list[tuple[Step | None, Derived]] = list(zip([None, *infixes], operands))[::-1]

    def join_top() -> tuple[Step | None, Derived]:
        (infix, right), (outer, left) = stack.pop(), stack.pop()
        assert infix
        return outer, infix.apply(left, right=right)

    while pending:
        height = pending[-1][1].height
        if len(stack) > 1 and stack[-2][1].height <= height:
            pending.append(join_top())
            continue
        stack.append(pending.pop())
        if len(stack) > 1 and stack[-2][1].height <= height:
            pending.append(join_top())
    while len(stack) > 1:
        stack.append(join_top())
    return stack[0][1]
