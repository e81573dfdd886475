"""Making programs from programs, by replacing subtrees."""

import numpy as np
from numba import njit

from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.limits import Limits
from grammarevo.programs.population import Population

CROSSOVER_TRIES = 3


def random_nodes(population: Population, programs: Integers, rng: np.random.Generator) -> Integers:
    """One node of each of these programs."""
    places = rng.random(len(programs)) * population.sizes[programs]
    return population.offsets[programs] + places.astype(np.int64)


def graft(
    population: Population, programs: Integers, cuts: Integers, donors: Integers
) -> Population:
    """Each program, with the subtree at its cut replaced by the subtree at its donor node."""
    end = population.shape.end
    starts = np.stack([population.offsets[programs], donors, end[cuts]], axis=1)
    stops = np.stack([cuts, end[donors], population.offsets[programs + 1]], axis=1)
    return population.assemble(starts, stops)


def fits(
    population: Population, programs: Integers, cuts: Integers, donors: Integers, limits: Limits
) -> Flags:
    """Which grafts stay within the limits."""
    shape = population.shape
    sizes = population.sizes[programs] - (shape.end[cuts] - cuts) + (shape.end[donors] - donors)
    return limits.admit(sizes, shape.depth[cuts] + shape.height[donors])


def alike_nodes(
    population: Population,
    nodes: Integers,
    starts: Integers,
    stops: Integers,
    rng: np.random.Generator,
) -> Integers:
    """For each node, one with the same symbol in `start..stop-1`; failing that, itself."""
    arrays = (np.ascontiguousarray(each, np.int64) for each in (nodes, starts, stops))
    return _alike(population.layout.symbol, population.productions, *arrays, rng.random(len(nodes)))


def crossover(
    population: Population,
    mothers: Integers,
    fathers: Integers,
    limits: Limits,
    rng: np.random.Generator,
) -> Population:
    """Each mother with one subtree from its father, or unchanged if none is found that fits."""
    offsets = population.offsets
    cuts, donors = offsets[mothers], offsets[mothers]
    waiting = np.arange(len(mothers))
    for _ in range(CROSSOVER_TRIES):
        mother, father = mothers[waiting], fathers[waiting]
        cut = random_nodes(population, mother, rng)
        donor = alike_nodes(population, cut, offsets[father], offsets[father + 1], rng)
        good = fits(population, mother, cut, donor, limits) & (donor != cut)
        cuts[waiting[good]], donors[waiting[good]] = cut[good], donor[good]
        waiting = waiting[~good]
    return graft(population, mothers, cuts, donors)


@njit(cache=True)
def _alike(
    symbol: Integers,
    productions: Integers,
    nodes: Integers,
    starts: Integers,
    stops: Integers,
    draws: Floats,
) -> Integers:
    found, matches = np.empty(len(nodes), np.int64), np.empty(len(productions) + 1, np.int64)
    for index in range(len(nodes)):
        wanted, count = symbol[productions[nodes[index]]], 0
        for node in range(starts[index], stops[index]):
            matches[np.uint64(count)] = node
            count += symbol[np.uint64(productions[np.uint64(node)])] == wanted
        found[index] = matches[int(draws[index] * count)] if count else nodes[index]
    return found
