"""One derivation as a tree, for people and for fitness functions."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from grammarevo.grammar import Grammar
from grammarevo.programs.layout import Layout, layout_of
from grammarevo.programs.population import Population


@lru_cache(maxsize=16)
def _identities(layout: Layout) -> list[tuple[str, int]]:
    """The rule name and the place in its rule of every production."""
    rules = layout.grammar.rules
    named = [(rule.name, choice) for rule in rules for choice in range(len(rule.productions))]
    return named + [("int" if each.integer else "float", 0) for each in layout.constants]


class _Forest:
    """A population's arrays as lists, which Python indexes much faster."""

    def __init__(self, population: Population) -> None:
        self.population = population
        self.identities = _identities(population.layout)
        self.productions: list[int] = population.productions.tolist()

    @cached_property
    def ends(self) -> list[int]:
        return self.population.ends.tolist()


class Tree:
    """A node of a derivation, with all below it. `str(tree)` is its text."""

    __slots__ = ("_forest", "_node")

    def __init__(self, forest: _Forest, node: int) -> None:
        self._forest, self._node = forest, node

    @staticmethod
    def of(grammar: Grammar, productions: Sequence[int], values: Sequence[float]) -> "Tree":
        """The tree of production ids in preorder, with each constant's value at its node."""
        return trees(Population.of(layout_of(grammar), productions, values, [len(productions)]))[0]

    @property
    def grammar(self) -> Grammar:
        """The grammar that derives this tree."""
        return self._forest.population.layout.grammar

    @property
    def rule(self) -> str:
        """The name of the rule expanded here; "int" or "float" for a constant."""
        return self._forest.identities[self._forest.productions[self._node]][0]

    @property
    def choice(self) -> int:
        """Which of the rule's alternatives was taken, from 0."""
        return self._forest.identities[self._forest.productions[self._node]][1]

    @property
    def value(self) -> int | float | None:
        """The number, if this node is a constant."""
        population, production = self._forest.population, self._forest.productions[self._node]
        if production < population.layout.first_constant:
            return None
        value = population.values[self._node]
        return int(value) if population.layout.integer[production] else float(value)

    @property
    def children(self) -> list["Tree"]:
        """The subtrees of the alternative's non-terminals and constants, left to right."""
        forest, children = self._forest, []
        ends = forest.ends
        child, end = self._node + 1, ends[self._node]
        while child < end:
            children.append(Tree(forest, child))
            child = ends[child]
        return children

    @property
    def parts(self) -> list["str | Tree"]:
        """The alternative's own text and its children, in the order that they are written."""
        if self.value is not None:
            return [str(self)]
        layout, children = self._forest.population.layout, iter(self.children)
        symbols = layout.alternatives[self._forest.productions[self._node]].symbols
        return [symbol if isinstance(symbol, str) else next(children) for symbol in symbols]

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self._forest.ends[self._node] - self._node

    @property
    def depth(self) -> int:
        """How far below this node its deepest descendant is."""
        return int(self._forest.population.shape.height[self._node])

    def walk(self) -> Iterator["Tree"]:
        """Every node, each before its children."""
        return (Tree(self._forest, self._node + step) for step in range(self.size))

    def population(self) -> Population:
        """This tree alone, in array form."""
        start = np.array([[self._node]])
        return self._forest.population.assemble(start, start + self.size)

    def _nodes(self) -> tuple[tuple[int, ...], tuple[float, ...]]:
        span = slice(self._node, self._node + self.size)
        values = self._forest.population.values[span]
        return tuple(self._forest.productions[span]), tuple(values.tolist())

    def __str__(self) -> str:
        return self.population().texts()[0]

    def __repr__(self) -> str:
        return f"<Tree {self.rule}: {str(self)!r}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        return self._nodes() == other._nodes() and self.grammar == other.grammar

    def __hash__(self) -> int:
        return hash(self._nodes())

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree.of, (self.grammar, *self._nodes())

    def __rich__(self) -> Any:
        from grammarevo.display.trees import tree_view

        return tree_view(self)

    def _repr_html_(self) -> str:
        from grammarevo.display.notebook import as_html

        return as_html(self)


def trees(population: Population) -> list[Tree]:
    """The tree of each program. All must be valid."""
    forest = _Forest(population)
    return [Tree(forest, root) for root in population.offsets[:-1].tolist()]
