"""Lark's Earley parser, with a scanner for our terminals and a forest that keeps one best tree.

Lark's own scanners match one regular expression in one way at one position. A constant must be
tried at each length against its range, and an indentation mark matches no character at all.
"""

from collections import deque
from collections.abc import Iterator
from heapq import heappop, heappush
from math import inf
from typing import Any

from lark.parsers import earley
from lark.parsers.earley_common import Item
from lark.utils import OrderedSet

from grammarevo.grammar import Constant
from grammarevo.programs.layout import Layout
from grammarevo.programs.parsing_rules import Derived, Link, Step, group_chain, links_of
from grammarevo.programs.parsing_text import Cursor, PlainText

# A very ambiguous text costs cubic time. Past the first limit, most of its readings are given up.
EXHAUSTIVE_STEPS = 1_000_000
MOST_STEPS = 6_000_000
_KEPT_AT_EACH_END = 2
END = ""  # no terminal of a grammar is empty
# Reading `1` as the constant `1.0` changes the text, so it is a last resort.
_RESPELLED = 10**9
_REMEMBERED_COLUMNS = 200

Terminal = str | Constant


class NoParse(Exception):
    """The text is outside the language. `tried` has the terminals wanted near the end."""

    def __init__(self, tried: list[tuple[Cursor, list[Terminal]]]) -> None:
        self.tried = tried


class TooAmbiguous(Exception):
    """The text has too many readings to find a derivation, or to show that there is none."""


class _Span:
    """A node of the forest: a non-terminal, or the first parts of a rule, over a run of text."""

    __slots__ = ("best", "cost", "families", "leaf", "start")

    def __init__(self, _symbol: object = None, start: int = 0, _end: int = 0) -> None:
        self.start, self.cost = start, inf
        self.families: list[tuple[Link, int, _Span | None, _Span | None]] = []
        self.leaf: Derived | None = None

    def add_family(
        self, symbol: object, link: Link, _start: int, left: "_Span | None", right: "_Span | None"
    ) -> None:
        """Note one way to derive the span. Lark calls this; `symbol` is a tuple until the end."""
        own = link.role is not None and not isinstance(symbol, tuple)
        self.families.append((link, own, left, right))

    def improve(self) -> bool:
        """Choose the family with the fewest nodes, and say whether that is better than before."""
        before = self.cost
        for link, own, left, right in self.families:
            cost = own + (left.cost if left else 0) + (right.cost if right else 0)
            if cost < self.cost:
                self.cost, self.best = cost, (link, left, right)
        return self.cost < before

    def children(self) -> list["_Span"]:
        """The non-terminals and constants of the chosen rule."""
        found = []
        span: _Span | None = self
        while span:
            _, span, last = span.best
            found += [last] if last else []
        return found[::-1]


class ChartParser(earley.Parser):
    """Finds the derivation with the fewest nodes. Lark predicts and completes; this scans."""

    def __init__(self, layout: Layout) -> None:
        # Lark's constructor analyses the grammar for its own scanners, in quadratic time.
        self.layout = layout
        self.predictions: dict[Any, Any] = links_of(layout)
        parts = {p for links in self.predictions.values() for k in links for p in k.expansion}
        self.NON_TERMINALS: set[Any] = set(self.predictions)
        self.TERMINALS: set[Any] = {END} | (parts - self.NON_TERMINALS)
        self.SymbolNode: Any = _Span

    def derive(self, text: PlainText) -> Derived:
        """Parse a program. Each cursor that the scanner reaches gets a column of the chart."""
        columns: list[Any] = []
        # Lark looks up each column's Leo items, which it no longer makes.
        transitives: list[dict[Any, Any]] = []
        queue, steps, thinned, lossy = [Cursor(0)], 0, 0, False
        arrivals: dict[Cursor, list[tuple[Item, _Span | None]]] = {Cursor(0): []}
        tried: deque[tuple[Cursor, list[Terminal]]] = deque(maxlen=_REMEMBERED_COLUMNS)
        whole: list[_Span] = []
        while queue:
            cursor, number = heappop(queue), len(columns)
            column, to_scan, spans = self._open_column(arrivals.pop(cursor), number)
            columns.append(column)
            transitives.append({})
            self.predict_and_complete(number, to_scan, columns, transitives, spans)
            # From here on, only the items that wait for a non-terminal are looked at.
            columns[number] = [item for item in column if not item.is_complete]
            steps += _settle(list(spans.values()))
            while steps > EXHAUSTIVE_STEPS and thinned <= number:
                lossy |= _thin(columns[thinned])
                thinned += 1
            if steps > MOST_STEPS:
                raise TooAmbiguous
            waiting: dict[Terminal, list[Item]] = {}
            for item in to_scan:
                waiting.setdefault(item.expect, []).append(item)
            tried.append((cursor, list(waiting)))
            if END in waiting and text.at_end(cursor):
                whole.append(waiting[END][0].node)
            for terminal, items in waiting.items():
                for after, leaf in self._scan(text, cursor, terminal):
                    if after not in arrivals:
                        heappush(queue, after)
                    arrivals.setdefault(after, []).extend((item, leaf) for item in items)
        if not whole:
            raise TooAmbiguous if lossy else NoParse(list(tried))
        return _build(min(whole, key=lambda span: span.cost).children()[0])

    def _open_column(
        self, arrivals: list[tuple[Item, _Span | None]], number: int
    ) -> tuple[OrderedSet[Item], OrderedSet[Item], dict[Any, _Span]]:
        """Move the items whose terminal ends here past it."""
        column: OrderedSet[Item] = OrderedSet()
        to_scan: OrderedSet[Item] = OrderedSet()
        spans: dict[Any, _Span] = {}
        if number == 0:
            column.add(Item(Link(len(self.layout.names), [0, END]), 0, 0))
        for item, leaf in arrivals:
            moved = item.advance()
            label = moved.s, moved.start, number
            moved.node = spans.setdefault(label, _Span(*label))
            moved.node.add_family(moved.s, item.rule, item.start, item.node, leaf)
            (to_scan if moved.expect in self.TERMINALS else column).add(moved)
        return column, to_scan, spans

    def _scan(
        self, text: PlainText, cursor: Cursor, terminal: Terminal
    ) -> Iterator[tuple[Cursor, _Span | None]]:
        if isinstance(terminal, Constant):
            production = int(self.layout.first[self.layout.symbol_ids[terminal]])
            for end, number in text.read_constant(cursor, terminal):
                value, span = float(number) + 0.0, _Span()
                span.leaf = Derived(production, [], value=value)
                span.cost = 1 if terminal.integer or repr(value) == number else _RESPELLED
                yield end, span
        elif terminal != END and (after := text.read(cursor, terminal)):
            yield after, None


def _settle(spans: list[_Span]) -> int:
    """Choose the best family of each span that ends at one column. Return how many there were."""
    # Short spans go first. Only those that start together can depend on each other in a cycle.
    spans.sort(key=lambda span: -span.start)
    while sum(span.improve() for span in spans):
        pass
    count = sum(len(span.families) for span in spans)
    for span in spans:
        span.families.clear()
    return count


def _thin(column: list[Item]) -> bool:
    """Of items that differ only in their start, keep the first and last few. Say if any went."""
    alike: dict[object, list[Item]] = {}
    for item in sorted(column, key=lambda item: item.start):
        alike.setdefault(item.s, []).append(item)
    before = len(column)
    column.clear()
    for items in alike.values():
        del items[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
        column += items
    return len(column) < before


def _build(root: _Span) -> Derived:
    """Turn the chosen families into a derivation, children first."""
    order, chains = [root], []
    for span in order:
        chain = []
        rest: _Span | None = span
        while rest and rest.best[0].role:
            link, children = rest.best[0], rest.children()
            rest = children.pop(0) if link.chained else None
            chain.append((link, children))
            order.extend(child for child in children if not child.leaf)
        chains.append(chain[::-1])
    for span, chain in zip(reversed(order), reversed(chains)):
        steps = [Step(link, [c.leaf for c in children if c.leaf]) for link, children in chain]
        span.leaf = group_chain(steps)
    assert root.leaf
    return root.leaf
