"""Smaller versions of a program, to try once the search is over."""

import numpy as np

from grammarevo.operators.splicing import CHILDREN, WHOLE, Splices, splice
from grammarevo.programs.arrays import Integers
from grammarevo.programs.mapper import Jobs, grow
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

HOISTS = 4  # descendants tried in a node's place; deeper ones are reached in later steps


def shrinkable(program: Population, base: Model) -> Integers:
    """The nodes whose subtrees are larger than their symbols' smallest."""
    sizes = program.ends - np.arange(len(program.productions))
    symbols = program.layout.symbol[program.productions]
    return np.flatnonzero(sizes > base.bounds.smallest[-1, symbols])


def smaller_versions(
    program: Population, nodes: Integers, base: Model, rng: np.random.Generator
) -> Population:
    """The program with one of these nodes cut down, smallest first.

    A node gives way to one of its nearest descendants of the same symbol, or to a smallest
    derivation of that symbol, with or without the node's own children.
    """
    shape, symbols = program.shape, program.layout.symbol[program.productions]
    depths = base.limits.max_depth - shape.depth[nodes].astype(np.int64)
    least = base.least_sizes(symbols[nodes], depths)
    smallest = grow(base, Jobs(symbols[nodes], depths, least, 0 * least), rng)
    larger = shape.end[nodes] - nodes > least
    cuts, donors = [nodes[larger]], [smallest.offsets[:-1][larger] + len(symbols)]
    for node in nodes.tolist():
        below = node + 1 + np.flatnonzero(symbols[node + 1 : shape.end[node]] == symbols[node])
        donors.append(below[np.argsort(shape.depth[below], kind="stable")[:HOISTS]])
        cuts.append(np.full(len(donors[-1]), node))
    cut, donor, count = np.concatenate(cuts), np.concatenate(donors), len(nodes)
    material, size = Population.join([program, smallest]), np.full(len(cut), len(symbols))
    starts = np.stack([0 * cut, donor, material.ends[cut]], axis=1)
    replaced = material.assemble(starts, np.stack([cut, material.ends[donor], size], axis=1))
    parent, takes, keeps, most = (np.full(count, n) for n in (0, WHOLE, CHILDREN, len(symbols)))
    swaps = Splices(parent, nodes, 1 + np.arange(count), takes, keeps, most)
    swapped = splice(material, swaps, rng)
    versions = Population.join([replaced, swapped.take(swapped.sizes.nonzero()[0])])
    order = np.argsort(versions.sizes, kind="stable")
    return versions.take(order[versions.sizes[order] < program.sizes[0]])
