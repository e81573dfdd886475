"""Many derivations in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from grammarevo.programs.arrays import Flags, Floats, Integers, offsets_of
from grammarevo.programs.kernels import allocating, kernel
from grammarevo.programs.layout import Layout
from grammarevo.programs.limits import Limits
from grammarevo.programs.numbers import hold
from grammarevo.programs.rendering import Rendered, render


class Shape(NamedTuple):
    """Where each node stands in its tree."""

    end: Integers  # as in `Population.ends`
    depth: Integers
    height: Integers  # of its subtree; 0 for a leaf
    parent: Integers  # -1 for a root
    slot: Integers  # the parent's slot that it fills; -1 for a root


@dataclass(frozen=True, eq=False)
class Population:
    """Derivations as production ids in preorder. An invalid program is an empty one."""

    layout: Layout
    productions: Integers  # int32
    values: Floats  # a constant's value, at its node; 0 elsewhere
    offsets: Integers  # program `i` is the nodes `offsets[i]` up to `offsets[i + 1]`

    @classmethod
    def of(cls, layout: Layout, productions: Any, values: Any, sizes: Any) -> "Population":
        """A population from plain sequences."""
        nodes, numbers = np.array(productions, np.int32), np.array(values, np.float64)
        return cls(layout, nodes, numbers, offsets_of(sizes))

    @classmethod
    def join(cls, parts: Sequence["Population"]) -> "Population":
        """The programs of all the parts, in order."""
        if len(parts) == 1:
            return parts[0]
        joined = cls(
            parts[0].layout,
            np.concatenate([part.productions for part in parts]),
            np.concatenate([part.values for part in parts]),
            offsets_of(np.concatenate([part.sizes for part in parts])),
        )
        if all(part._text_is_reusable for part in parts):
            vars(joined)["rendered"] = Rendered.join([part.rendered for part in parts])
        return joined

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Population, (self.layout, self.productions, self.values, self.offsets)

    @cached_property
    def sizes(self) -> Integers:
        """Each program's number of nodes."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def ends(self) -> Integers:
        """For each node, one past the last node of its subtree. A next sibling starts there."""
        ends = np.empty(len(self.productions), np.int32)
        _find_ends(self.productions, self.layout.arity, ends)
        return ends

    @cached_property
    def shape(self) -> Shape:
        """The tree structure that the preorder implies."""
        shape = Shape(self.ends, *np.empty((4, len(self.productions)), np.int32))
        _measure(self.productions, self.layout.first_slot, shape)
        return shape

    @cached_property
    def rendered(self) -> Rendered:
        """Every program's text, as bytes."""
        return render(self.layout, self.productions, self.values, self.offsets)

    @property
    def _text_is_reusable(self) -> bool:
        """Text that was rendered to find repeats is copied on, which is quicker than rendering."""
        return "rendered" in vars(self) and not self.layout.constants

    def texts(self) -> list[str]:
        """Every program's text."""
        return self.rendered.texts()

    def constant_nodes(self) -> Integers:
        """The nodes that are numeric constants."""
        return np.flatnonzero(self.productions >= self.layout.first_constant)

    def within(self, limits: Limits) -> Flags:
        """Which programs are valid and keep to the limits."""
        fits = (self.sizes > 0) & (self.sizes <= limits.max_size)
        if limits.max_depth < limits.max_size:
            fits[fits] = self.shape.height[self.offsets[:-1][fits]] <= limits.max_depth
        return fits

    def same_as(self, other: "Population") -> bool:
        """Whether these are the same derivations, with the same constants."""
        return self is other or (
            np.array_equal(self.offsets, other.offsets)
            and np.array_equal(self.productions, other.productions)
            and np.array_equal(self.values, other.values)
        )

    def take(self, programs: Integers) -> "Population":
        """The programs at these indices."""
        taken = self.assemble(self.offsets[programs][:, None], self.offsets[programs + 1][:, None])
        if self._text_is_reusable:
            vars(taken)["rendered"] = self.rendered.take(programs)
        return taken

    def none(self) -> "Population":
        """No programs, of the same grammar."""
        return self.take(np.arange(0))

    def part(self, start: int, stop: int) -> "Population":
        """The programs `start` up to `stop`, with no copying of nodes."""
        if stop - start == len(self):
            return self
        offsets = self.offsets[start : stop + 1]
        nodes = slice(offsets[0], offsets[-1])
        part = Population(
            self.layout, self.productions[nodes], self.values[nodes], offsets - offsets[0]
        )
        if self._text_is_reusable:
            vars(part)["rendered"] = self.rendered.take(start + np.arange(len(part)))
        return part

    def assemble(self, starts: Integers, stops: Integers) -> "Population":
        """One program for each row: that row's runs of nodes, joined."""
        starts, stops = (np.ascontiguousarray(each, np.int64) for each in (starts, stops))
        return Population(self.layout, *_gather(self.productions, self.values, starts, stops))

    def with_constants(self, nodes: Integers, values: Floats) -> "Population":
        """The same derivations with new values for all their constants, which `hold` changes."""
        held = hold(self.layout, self.productions, nodes, values)
        return Population(self.layout, self.productions, held, self.offsets)


@allocating
def _gather(
    productions: Integers, values: Floats, starts: Integers, stops: Integers
) -> tuple[Integers, Floats, Integers]:
    rows, runs = starts.shape
    offsets = np.empty(rows + 1, np.int64)
    offsets[0] = total = 0
    for row in range(rows):
        for run in range(runs):
            total += stops[row, run] - starts[row, run]
        offsets[row + 1] = total
    new_productions, new_values = np.empty(total, np.int32), np.empty(total, np.float64)
    at = 0
    for row in range(rows):
        for run in range(runs):
            for node in range(starts[row, run], stops[row, run]):
                # Unsigned indices spare Numba's test for negative ones, so the loop vectorises.
                new_productions[np.uint64(at)] = productions[np.uint64(node)]
                new_values[np.uint64(at)] = values[np.uint64(node)]
                at += 1
    return new_productions, new_values, offsets


@kernel
def _find_ends(productions: Integers, arity: Integers, ends: Integers) -> None:
    for node in range(len(productions) - 1, -1, -1):
        end = node + 1
        for _ in range(arity[np.uint64(productions[np.uint64(node)])]):
            end = ends[np.uint64(end)]
        ends[np.uint64(node)] = end


@kernel
def _measure(productions: Integers, first_slot: Integers, shape: Shape) -> None:
    end, depth, height, parent, slot = shape
    for node in range(len(productions) - 1, -1, -1):
        child, tallest = node + 1, 0
        for place in range(first_slot[productions[node]], first_slot[productions[node] + 1]):
            parent[child], slot[child] = node, place
            tallest = max(tallest, height[child] + 1)
            child = end[child]
        height[node], parent[node], slot[node] = tallest, -1, -1
    for node in range(len(productions)):
        depth[node] = 0 if parent[node] < 0 else depth[parent[node]] + 1
