"""Rules as expansion trees, and the substitution transformation (Bosman and de Jong, section 3)."""

import copy
from typing import NamedTuple

import numpy as np

from grammarevo.grammar.writer import symbol_text
from grammarevo.programs.arrays import Flags, Integers
from grammarevo.programs.kernels import kernel
from grammarevo.programs.layout import Layout
from grammarevo.programs.population import Population, Shape

INNER, FULL, LISTED, LEAF = range(4)
"""A place holds a production, a symbol with a full or a shortened list, or a constant or input."""


class Places(NamedTuple):
    """The nodes of all expansion trees. The base productions come first, then their slots."""

    kind: Integers
    symbol: Integers
    production: Integers  # of an inner place
    below: Integers  # an inner place's first child; the others follow it
    above: Integers  # -1 for a root
    level: Integers
    rule: Integers
    listed: Integers  # the length of a symbol's index list


class Expansions:
    """Rules of which every subtree matches exactly one. Rule `p` starts as production `p`."""

    def __init__(self, layout: Layout, leaves: Flags) -> None:
        """`leaves` marks the symbols that are never substituted: constants and inputs."""
        self.layout, self.leaves = layout, leaves
        count, slots = len(layout.symbol), layout.slot_symbol
        roots = np.arange(count)
        heads = (INNER, layout.symbol, roots, count + layout.first_slot[:-1], -1, 0, roots, 0)
        self.places = _joined(
            _filled(heads, count), self._slots(np.arange(len(slots)), layout.slot_production, 1)
        )
        self.places.rule[count:] = layout.slot_production
        self.root = roots
        self.removed: dict[int, frozenset[int]] = {}  # by place: what has left its index list
        self.history: list[tuple[int, int]] = []

    def _slots(self, slots: Integers, above: Integers | int, level: int) -> Places:
        symbols = self.layout.slot_symbol[slots]
        kinds = np.where(self.leaves[symbols], LEAF, FULL)
        fields = (kinds, symbols, -1, -1, above, level, -1, self.layout.choices[symbols])
        return _filled(fields, len(slots))

    def index_list(self, place: int) -> list[int]:
        """The base productions that an open symbol may match."""
        symbol, removed = self.places.symbol[place], self.removed.get(place, ())
        return [
            each for each in range(*self.layout.first[symbol : symbol + 2]) if each not in removed
        ]

    def copy(self) -> "Expansions":
        """A grammar that can be transformed without changing this one."""
        twin = copy.copy(self)
        twin.removed, twin.history = dict(self.removed), list(self.history)
        return twin

    def substitute(self, place: int, production: int) -> None:
        """Add a rule with `production` at this open symbol, and strike it from the index list."""
        places, layout, count = self.places, self.layout, len(self.places.kind)
        old = np.flatnonzero(places.rule == places.rule[place])
        copy_of = np.full(count + 1, -1)  # the extra entry maps -1 to itself
        copy_of[old] = count + np.arange(len(old))
        new = Places(*(field[old] for field in places))
        new.below[:], new.above[:] = copy_of[new.below], copy_of[new.above]
        at = copy_of[place] - count
        new.kind[at], new.production[at], new.below[at] = INNER, production, count + len(old)
        slots = np.arange(*layout.first_slot[production : production + 2])
        children = self._slots(slots, copy_of[place], places.level[place] + 1)
        self.places = places = _joined(places, new, children)
        places.rule[count:] = len(self.root)
        self.root = np.append(self.root, count)
        for each in self.removed.keys() & set(old.tolist()) - {place}:
            self.removed[int(copy_of[each])] = self.removed[each]

        self.removed[place] = self.removed.get(place, frozenset()) | {production}
        places.kind[place] = LISTED
        places.listed[place] -= 1  # at 0 the rule can match nothing, and counts as deleted
        self.history.append((place, production))

    def match(self, programs: Population) -> Integers:
        """The rule that matches the subtree at each node."""
        matches = programs.productions.astype(np.int64)
        for step in range(len(self.history)):
            self.rematch(programs, matches, step)
        return matches

    def rematch(self, programs: Population, matches: Integers, step: int) -> None:
        """Bring `matches` past one substitution: only the split rule's nodes can change."""
        places, (place, production) = self.places, self.history[step]
        nodes = np.flatnonzero(matches == places.rule[place])
        inside: Integers = nodes
        path = []
        while (above := places.above[place]) >= 0:
            path.append(place - places.below[above])
            place = above
        for position in reversed(path):
            inside = inside + 1
            for _ in range(position):
                inside = programs.shape.end[inside]
        matches[nodes[programs.productions[inside] == production]] = len(self.layout.symbol) + step

    def matching(self, programs: Population, matches: Integers) -> "Matching":
        """What the kernels need to lay these rules over matched programs."""
        first_slot = self.layout.first_slot
        return Matching(
            self.places, self.root, first_slot, programs.productions, programs.shape, matches
        )

    def text_of(self, rule: int) -> str:
        """An expansion tree as an alternative. A shortened list is marked with a dagger."""
        places, layout, written = self.places, self.layout, []
        symbols = list(layout.symbol_ids)
        stack: list[int | str] = [int(self.root[rule])]
        while stack:
            item = stack.pop()
            if isinstance(item, str):
                written.append(item)
            elif places.kind[item] == INNER:
                child, parts = int(places.below[item]), []
                for symbol in layout.alternatives[places.production[item]].symbols:
                    parts.append(symbol if isinstance(symbol, str) else child)
                    child += not isinstance(symbol, str)
                stack += reversed(parts)
            else:
                written.append(
                    symbol_text(symbols[places.symbol[item]]) + "†" * (item in self.removed)
                )
        return "".join(written) or '""'


def _filled(fields: tuple[Integers | int, ...], count: int) -> Places:
    return Places(*(np.full(count, field, np.int64) for field in fields))


def _joined(*parts: Places) -> Places:
    return Places(*(np.concatenate(fields) for fields in zip(*parts)))


class Matching(NamedTuple):
    """Expansion trees, and programs matched to them."""

    places: Places
    root: Integers
    first_slot: Integers
    productions: Integers
    shape: Shape
    matches: Integers


@kernel
def walk(
    matching: Matching,
    start: int,
    stop: int,
    trial: int,
    place: Integers,
    drawn: Integers,
    inner: Integers,
) -> None:
    """Lay rules over the nodes `start..stop-1`, as if the place `trial` had a shortened list."""
    kind, below, root, matches = (
        matching.places.kind,
        matching.places.below,
        matching.root,
        matching.matches,
    )
    parents, slots, productions = matching.shape.parent, matching.shape.slot, matching.productions
    first_slot = matching.first_slot
    for node in range(start, stop):
        parent, here = parents[node], -1
        if 0 <= parent < start:
            here = trial
        elif parent >= 0 and inner[parent] >= 0:
            here = below[inner[parent]] + slots[node] - first_slot[productions[parent]]
        elif parent >= 0 and kind[len(first_slot) - 1 + slots[node]] == LEAF:
            # Under a default table children re-enter the model; a leaf shares its base rule's.
            here = len(first_slot) - 1 + slots[node]
        holds = FULL if here == -1 else LISTED if here == trial else kind[here]
        place[node] = here
        drawn[node] = matches[node] if holds == FULL else -1
        inner[node] = root[matches[node]] if holds == FULL else here if holds == INNER else -1
