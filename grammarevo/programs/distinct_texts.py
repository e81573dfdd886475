"""One derivation of each text in a language, for grammars whose derivations are too many to list.

This is Knuth's (1977) generalisation of Dijkstra's algorithm. Texts are built from the bottom up,
smallest first, and a text that a symbol has already is dropped at once.
"""

from collections import defaultdict
from heapq import heappop, heappush

import numpy as np

from grammarevo.programs.arrays import Flags, group_sums
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.model import Model
from grammarevo.programs.numbers import printed_values
from grammarevo.programs.population import Population

MOST_JOINS = 5_000_000  # a few seconds; a long text counts as one more for each 1,000 characters
MOST_BYTES, ENTRY_BYTES = 100_000_000, 300
MOST_VALUES = 100_000  # of one constant


def distinct_texts(base: Model) -> tuple[Population, bool]:
    """Programs with different texts, smallest first, and whether the limits allow no other text."""
    chart = _Chart(base)
    chart.fill()
    derivations = {text: nodes for _, _, text, nodes in reversed(chart.entries[0])}
    parts = list(derivations.values())[::-1]
    productions, values = np.array(chart.nodes).T[:, np.frombuffer(b"".join(parts), np.int32)]
    programs = Population.of(base.layout, productions, values, [len(each) // 4 for each in parts])
    return programs, chart.complete


class _Chart:
    """The texts of each item. An item is a symbol, or the part of a production before a slot.

    Symbol `s` is item `s`, and the slots follow. An entry has a size, a height, a text, and a
    derivation: indices into `nodes`, as bytes.
    """

    def __init__(self, base: Model) -> None:
        layout, (max_size, max_depth) = base.layout, base.limits
        self.layout, self.width = layout, len(layout.choices)
        self.step = int(max_depth < max_size)  # with no depth limit, all heights count as 0
        self.nodes: list[tuple[int, float]] = []  # a production and its value
        self.room = {0: (max_size, max_depth)}  # by item: the most size and height of any use
        self.entries: dict[int, list[tuple[int, int, str, bytes]]] = defaultdict(list)
        self.queue: list[tuple[int, int, int, str, bytes]] = []
        self.queued: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
        self.uses: dict[int, list[int]] = defaultdict(list)  # by symbol: the slots that it fills
        self.after: dict[int, tuple[int, int, str]] = {}  # by slot: symbol, next item, own text
        self.joins = self.bytes = 0
        self.complete = True
        usable = _usable(base)
        self._find_room(usable, base.bounds.smallest[-1].tolist())
        for production in np.flatnonzero(usable).tolist():
            if layout.symbol[production] in self.room and self.bytes < MOST_BYTES:
                self._start(production)

    def _slots(self, production: int) -> list[tuple[int, int]]:
        """The item of each of its slots, and the symbol there."""
        slots = range(*self.layout.first_slot[production : production + 2])
        return [(self.width + slot, int(self.layout.slot_symbol[slot])) for slot in slots]

    def _find_room(self, usable: Flags, least: list[int]) -> None:
        for symbol in (changed := [0]):
            size, height = self.room[symbol]
            for production in range(*self.layout.first[symbol : symbol + 2]):
                slots = self._slots(production) if usable[production] else []
                spare = size - 1 - sum(least[child] for _, child in slots)
                before = 1
                for item, child in slots:
                    self.room[item], before = (spare + before, height), before + least[child]
                    old = self.room.get(child, (0, -1))
                    new = max(old[0], spare + least[child]), max(old[1], height - self.step)
                    if spare >= 0 and new != old:
                        self.room[child] = new
                        changed.append(child)

    def _start(self, production: int) -> None:
        layout, symbol = self.layout, int(self.layout.symbol[production])
        texts, values = [""], [0.0]
        for part in layout.alternatives[production].symbols:
            if isinstance(part, str):
                texts[-1] += part
            else:
                texts.append("")
        slots = self._slots(production)
        items = [*(item for item, _ in slots), symbol]
        for (item, child), following, text in zip(slots, items[1:], texts[1:]):
            self.after[item] = child, following, text
            self.uses[child].append(item)
        if production >= layout.first_constant:
            values = printed_values(layout, production, MOST_VALUES).tolist()
            self.complete &= values[-1] == layout.high[production]
            ones = np.ones(len(values), np.int64)
            texts = Population.of(layout, production * ones, values, ones).texts()
        for text, value in zip(texts, values):
            self._push(items[0], 1, 0, text, np.int32(len(self.nodes)).tobytes())
            self.nodes.append((production, value))

    def _push(self, item: int, size: int, height: int, text: str, nodes: bytes) -> None:
        self.queued[item][text] = size, height
        self.bytes += ENTRY_BYTES + len(text) + len(nodes)
        heappush(self.queue, (size, height, item, text, nodes))

    def fill(self) -> None:
        """Take entries from the queue, smallest first, and join each to those taken before it."""
        lowest: dict[tuple[int, str], int] = {}
        while self.queue and self.joins < MOST_JOINS and self.bytes < MOST_BYTES:
            size, height, item, text, nodes = heappop(self.queue)
            if lowest.get((item, text), ENDLESS) <= height:
                continue
            lowest[item, text], entry = height, (size, height, text, nodes)
            self.entries[item].append(entry)
            if item >= self.width:
                self._join(item, [entry], self.entries[self.after[item][0]])
            for slot in self.uses.get(item, ()):
                self._join(slot, self.entries[slot], [entry])
        self.complete &= not self.queue

    def _join(
        self,
        slot: int,
        lefts: list[tuple[int, int, str, bytes]],
        rights: list[tuple[int, int, str, bytes]],
    ) -> None:
        """Fill a slot of each left entry with each right one. Both lists rise in size."""
        _, item, own_text = self.after[slot]
        (most_size, most_height), queued = self.room[item], self.queued[item]
        for left_size, left_height, left_text, left_nodes in lefts:
            for right_size, right_height, right_text, right_nodes in rights:
                size, height = left_size + right_size, max(left_height, right_height + self.step)
                if size > most_size:
                    break
                text = left_text + right_text + own_text
                self.joins += 1 + len(text) // 1_000
                old_size, old_height = queued.get(text) or (ENDLESS, ENDLESS)
                if height <= most_height and (size < old_size or height < old_height):
                    self._push(item, size, height, text, left_nodes + right_nodes)


def _usable(base: Model) -> Flags:
    """The productions with a weight, and those without that can finish where no other can."""
    layout, smallest = base.layout, base.bounds.smallest
    weighted = layout.probability > 0
    usable, no_depth = weighted.copy(), np.full(len(layout.choices), ENDLESS)
    for below in [*smallest, *[no_depth] * (base.limits.max_depth < base.limits.max_size)]:
        sizes = group_sums(layout.slot_production, below[layout.slot_symbol], len(weighted))
        least = np.minimum.reduceat(np.where(weighted, sizes, ENDLESS), layout.first[:-1])
        usable |= sizes < np.minimum(least, ENDLESS)[layout.symbol]
    return usable
