"""Earley's parser, with a scanner for our terminals and a forest that keeps one best tree.

Lark's parsers match a terminal in one way at one position. Here a constant must be tried at each
length against its range, and an indentation mark matches no character at all.
"""

from collections import deque
from collections.abc import Iterator
from heapq import heappop, heappush
from math import inf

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

    def __init__(self, start: int = 0) -> None:
        self.start, self.cost = start, inf
        # Each way to derive it: a rule, the nodes that this adds, its first parts and its last.
        self.families: list[tuple[Link, int, _Span | None, _Span | None]] = []
        self.leaf: Derived | None = None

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


# A rule; how many of its parts match the text; the column where they start; and their span.
_Item = tuple[Link, int, int, _Span | None]
_Waiting = dict[int, list[_Item]]  # by the non-terminal that comes next


class _Column:
    """The items that end at one place in the text."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.waiting: _Waiting = {}
        self.to_scan: dict[Terminal, list[_Item]] = {}
        self.spans: dict[tuple[object, ...], _Span] = {}
        self._known: set[tuple[Link, int, int]] = set()
        self._agenda: list[_Item] = []

    def add(self, link: Link, dot: int, start: int, span: _Span | None) -> None:
        """Enter an item, unless it is here already."""
        if (key := (link, dot, start)) in self._known:
            return
        self._known.add(key)
        item, part = (link, dot, start, span), link.parts[dot] if dot < link.length else None
        if part is None:
            self._agenda.append(item)
        elif isinstance(part, int):
            self._agenda.append(item)
            self.waiting.setdefault(part, []).append(item)
        else:
            self.to_scan.setdefault(part, []).append(item)

    def advance(self, item: _Item, last: _Span | None) -> None:
        """Move an item past its next part, which ends here."""
        link, dot, start, first = item
        self.add(link, dot + 1, start, self._derived(link, dot + 1, start, first, last))

    def _derived(
        self, link: Link, dot: int, start: int, first: _Span | None, last: _Span | None
    ) -> _Span:
        """Record one way to derive an item's span. A non-terminal's rules share one when whole."""
        whole = dot == link.length
        label = (link.origin, start) if whole else (link, dot, start)
        span = self.spans.get(label) or self.spans.setdefault(label, _Span(start))
        span.families.append((link, whole and link.role is not None, first, last))
        return span

    def close(self, links: dict[int, list[Link]], columns: list[_Waiting]) -> None:
        """Predict and complete until no item is new."""
        predicted: set[object] = set()
        empty: dict[object, _Span] = {}  # non-terminals that have matched no text here
        while self._agenda:
            link, dot, start, span = item = self._agenda.pop()
            if dot == link.length:
                span = span or self._derived(link, 0, start, None, None)
                if start == self.number:
                    empty[link.origin] = span
                for parent in tuple(columns[start].get(link.origin, ())):
                    self.advance(parent, span)
                continue
            symbol = link.parts[dot]
            if isinstance(symbol, int) and symbol not in predicted:
                predicted.add(symbol)
                for each in links[symbol]:
                    self.add(each, 0, self.number, None)
            if symbol in empty:
                self.advance(item, empty[symbol])


class ChartParser:
    """Finds the derivation with the fewest nodes."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.links = layout, links_of(layout)

    def derive(self, text: PlainText) -> Derived:
        """Parse a program. Each cursor that the scanner reaches gets a column of the chart."""
        columns: list[_Waiting] = []
        queue, steps, thinned, lossy = [Cursor(0)], 0, 0, False
        arrivals: dict[Cursor, list[tuple[_Item, _Span | None]]] = {Cursor(0): []}
        tried: deque[tuple[Cursor, list[Terminal]]] = deque(maxlen=_REMEMBERED_COLUMNS)
        whole: list[_Span] = []
        while queue:
            cursor, column = heappop(queue), _Column(len(columns))
            if not columns:
                column.add(Link(len(self.layout.names), [0, END]), 0, 0, None)
            for item, leaf in arrivals.pop(cursor):
                column.advance(item, leaf)
            columns.append(column.waiting)
            column.close(self.links, columns)
            steps += _settle(list(column.spans.values()))
            while steps > EXHAUSTIVE_STEPS and thinned < len(columns):
                lossy |= sum(map(_thin, columns[thinned].values())) > 0
                thinned += 1
            if steps > MOST_STEPS:
                raise TooAmbiguous
            tried.append((cursor, list(column.to_scan)))
            if END in column.to_scan and text.at_end(cursor):
                whole += [span for *_, span in column.to_scan[END] if span]
            for terminal, items in column.to_scan.items():
                for after, leaf in self._scan(text, cursor, terminal):
                    if after not in arrivals:
                        heappush(queue, after)
                    arrivals.setdefault(after, []).extend((item, leaf) for item in items)
        if not whole:
            raise TooAmbiguous if lossy else NoParse(list(tried))
        return _build(min(whole, key=lambda span: span.cost).children()[0])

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


def _thin(column: list[_Item]) -> bool:
    """Of items that differ only in their start, keep the first and last few. Say if any went."""
    alike: dict[object, list[_Item]] = {}
    for item in sorted(column, key=lambda item: item[2]):
        alike.setdefault(item[:2], []).append(item)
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
