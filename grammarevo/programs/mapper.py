"""The one mapper: codons, through a model, to derivations (Kim, Kang and Ahn, section 2.1)."""

from typing import NamedTuple

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import allocating, merged
from grammarevo.programs.limits import ENDLESS
from grammarevo.programs.model import Bounds, Model, States
from grammarevo.programs.numbers import hold
from grammarevo.programs.population import Population

BY_PROBABILITY, BY_MODULO, BY_CHROMOSOME = range(3)
RETRIES = 4


class Codons(NamedTuple):
    """Genotypes, by program, chromosome and position, and the way to read them.

    By probability, codons are in [0, 1], and a wrap draws fresh ones. By modulo, they are whole
    numbers, and a wrap reads them again. By chromosome, each state reads its own by modulo.
    A constant reads one codon too: a real one, or a whole one as its share of `span`.
    """

    values: Floats
    reading: int = BY_PROBABILITY
    wraps: int = ENDLESS
    span: int = 256


NO_CODONS = Codons(np.empty((0, 1, 0)))


class Jobs(NamedTuple):
    """For each tree to grow: its start state, the room it has, and the size to aim at, or 0."""

    state: Integers
    depth: Integers
    size: Integers
    aim: Integers


class _Table(NamedTuple):
    states: States
    bounds: Bounds
    probability: Floats
    cumulative: Floats
    first_constant: int


def whole_programs(model: Model, count: int) -> Jobs:
    """Jobs for programs from the start state, with all the room that the limits give."""
    limits = model.limits
    return Jobs(*(np.full(count, each) for each in (0, limits.max_depth, limits.max_size, 0)))


def grow(
    model: Model,
    jobs: Jobs,
    rng: np.random.Generator,
    codons: Codons = NO_CODONS,
    masked: bool = True,
) -> Population:
    """Map one tree for each job. With no codons, this samples the model.

    When `masked`, rules that can't finish in the room left are never chosen. Otherwise a program
    that overruns is invalid, as is one past its wrap limit.
    """
    layout, count = model.layout, len(jobs.state)
    table = _Table(
        model.states, model.bounds, model.probability, model.cumulative, layout.first_constant
    )
    jobs = Jobs(*(np.ascontiguousarray(each, np.int64) for each in jobs))
    offsets = np.zeros(count + 1, np.int64)
    room = int(jobs.size.max(initial=0))
    rules, draws = np.empty(32 * count + room, np.int32), np.empty(32 * count + room)
    done = 0
    while (done := _map(table, jobs, codons, masked, rng, done, rules, draws, offsets)) < count:
        rules, draws = np.concatenate([rules, rules]), np.concatenate([draws, draws])
    rules = rules[: offsets[-1]]
    productions = model.states.production[rules].astype(np.int32)
    values = np.zeros(len(rules))
    if layout.constants:
        nodes = np.flatnonzero(productions >= layout.first_constant)
        values = hold(layout, productions, nodes, _constants(model, rules[nodes], draws[nodes]))
    return Population(layout, productions, values, offsets)


def _constants(model: Model, rules: Integers, codons: Floats) -> Floats:
    """Each codon through the inverse CDF of its constant."""
    layout, productions = model.layout, model.states.production[rules]
    margin = 0.5 * layout.integer[productions]
    low, high = layout.low[productions] - margin, layout.high[productions] + margin
    values = low * (1 - codons) + high * codons
    normal = ~np.isnan(model.sd[rules])
    if normal.any():
        from scipy.special import ndtr, ndtri

        mean, sd = model.mean[rules][normal], np.maximum(model.sd[rules][normal], 1e-300)
        with np.errstate(over="ignore"):
            left, right = ndtr((low[normal] - mean) / sd), ndtr((high[normal] - mean) / sd)
        values[normal] = mean + sd * ndtri(left + (right - left) * codons[normal])
    return values


@allocating
def _map(
    table: _Table,
    jobs: Jobs,
    codons: Codons,
    masked: bool,
    rng: np.random.Generator,
    job: int,
    rules: Integers,
    draws: Floats,
    offsets: Integers,
) -> int:
    """Expand leftmost first, from `job` on while there is room; return the first job not done."""
    first, production, first_child, children = table.states
    smallest, cumulative = table.bounds.smallest, table.cumulative
    genes, reading = codons.values, codons.reading
    length, last_layer = genes.shape[2], len(smallest) - 1
    read = np.empty(genes.shape[1], np.int64)
    # Each open symbol: its state, the depth left to it, its least size, and where to aim its end.
    stack = np.empty((len(rules) + len(children) + 1, 4), np.int32)
    while job < len(jobs.state) and offsets[job] + jobs.size[job] <= len(rules):
        at, size, top, aiming = offsets[job], 0, 1, jobs.aim[job] > 0
        least = smallest[min(jobs.depth[job], last_layer), jobs.state[job]]
        stack[0, 0], stack[0, 1] = jobs.state[job], jobs.depth[job]
        stack[0, 2], stack[0, 3] = least, jobs.aim[job]
        spare = jobs.size[job] - least  # nodes left once every open symbol has its least
        for each in range(len(read)):
            read[each] = 0
        while top > 0 and spare >= 0:
            top -= 1
            state, depth = np.uint64(stack[top, 0]), stack[top, 1]
            room, aim = spare + stack[top, 2], stack[top, 3] - size
            rule, count = first[state], first[state + np.uint64(1)] - first[state]
            if count > 1 or production[rule] >= table.first_constant:
                chromosome = np.int64(state if reading == BY_CHROMOSOME else np.uint64(0))
                used = read[chromosome]
                read[chromosome] += 1
                if length and used >= length * (codons.wraps + 1):
                    spare = -1
                    break
                if reading == BY_PROBABILITY:
                    codon = rng.random() if used >= length else genes[job, 0, used]
                    rule = _by_probability(cumulative, rule, count, codon)
                else:
                    gene = int(genes[job, chromosome, used % length])
                    codon = min(gene / (codons.span - 1), 1.0)
                    if reading == BY_CHROMOSOME and used >= length:
                        rule = _without_branching(first_child, rule, count, gene)
                    else:
                        rule += gene % count
                draws[np.uint64(at + size)] = codon
            need = least_size(first_child, children, smallest, rule, depth)
            if masked and count > 1 and (need > room or aiming):
                rule = _by_mask(table, np.int64(state), depth, room, aim if aiming else -1, rng)
                need = least_size(first_child, children, smallest, rule, depth)
            spare = room - need
            if spare < 0:
                break
            rules[np.uint64(at + size)] = rule
            size += 1
            layer, bottom = np.uint64(min(depth - 1, last_layer)), top
            for child in range(first_child[rule + 1] - 1, first_child[rule] - 1, -1):
                below = children[np.uint64(child)]
                stack[top, 0], stack[top, 1] = below, depth - 1
                stack[top, 2] = smallest[layer, np.uint64(below)]
                top += 1
            if aiming and top > bottom:
                _share(stack, bottom, top, table.bounds.largest, size, max(aim - need, 0), rng)
        job += 1
        offsets[job] = at + (size if spare >= 0 else 0)
    return job


@merged
def _by_probability(cumulative: Floats, first: int, count: int, codon: float) -> int:
    """The first rule whose cumulative probability exceeds the codon."""
    if count > 8:
        # With equal weights this guess is right, however many rules there are.
        guess = first + min(int(codon * count), count - 1)
        if cumulative[guess] > codon and (guess == first or cumulative[guess - 1] <= codon):
            return guess
    while count > 1:
        half = count >> 1
        first += half * (cumulative[np.uint64(first + half - 1)] <= codon)
        count -= half
    return first


@merged
def least_size(
    first_child: Integers, children: Integers, smallest: Integers, rule: int, depth: int
) -> int:
    """The fewest nodes in which a rule can finish, with this much depth left."""
    size, layer = 1, min(depth, len(smallest)) - 1
    for child in range(first_child[np.uint64(rule)], first_child[np.uint64(rule + 1)]):
        size += smallest[layer, np.uint64(children[np.uint64(child)])] if depth else ENDLESS
    return size


@merged
def _without_branching(first_child: Integers, first: int, count: int, gene: int) -> int:
    """Choose by modulo among the rules that add no open symbol, or else add the fewest."""
    fewest, allowed = ENDLESS, 0
    for rule in range(first, first + count):
        arity = max(first_child[rule + 1] - first_child[rule], 1)
        if arity < fewest:
            fewest, allowed = arity, 0
        allowed += arity == fewest
    rule, left = first - 1, gene % allowed
    while left >= 0:
        rule += 1
        left -= first_child[rule + 1] - first_child[rule] <= fewest
    return rule


@merged
def _by_mask(
    table: _Table, state: np.int64, depth: int, room: int, aim: int, rng: np.random.Generator
) -> int:
    """Draw among the rules that fit the room, and come nearest to the aim if it is not -1."""
    first, _, first_child, children = table.states
    smallest, largest = table.bounds
    start, count = first[state], first[state + 1] - first[state]
    if aim >= 0:
        aim = min(max(aim, smallest[min(depth, len(smallest) - 1), state]), largest[state])
    chosen, nearest, total = start, 2 * ENDLESS, 0.0
    # A few plain draws usually find one; failing that, one pass draws among the best.
    for step in range(-RETRIES, count):
        rule = start + step
        if step < 0:
            rule = _by_probability(table.cumulative, start, count, rng.random())
        need = least_size(first_child, children, smallest, rule, depth)
        if need > room:
            continue
        weight, miss = table.probability[rule], 0
        if weight == 0:
            weight, miss = 1.0, ENDLESS
        elif aim >= 0:
            reach = 1
            for child in range(first_child[rule], first_child[rule + 1]):
                reach += largest[children[child]]
            # Any rule will do for a last node or two, or small leaves would crowd out the rest.
            miss = max(need - aim - 1, aim - reach - 1, 0)
        if step < 0:
            if miss == 0:
                return rule
        elif miss <= nearest:
            total = weight + (total if miss == nearest else 0.0)
            nearest = miss
            if rng.random() * total < weight:
                chosen = rule
    return chosen


@merged
def _share(
    stack: Integers,
    bottom: int,
    top: int,
    largest: Integers,
    size: int,
    extra: int,
    rng: np.random.Generator,
) -> None:
    """Share `extra` nodes at random among the children just opened that can use them."""
    growers = 0
    for entry in range(bottom, top):
        growers += largest[stack[entry, 0]] > stack[entry, 2] + extra // (top - bottom)
    even = extra // (top - bottom)
    for entry in range(top - 1, bottom - 1, -1):
        capacity = largest[stack[entry, 0]] - stack[entry, 2]
        share = min(capacity, extra)
        if capacity > even:
            growers -= 1
            if growers:
                # The first gap of a uniform random partition.
                share = min(capacity, int((extra + 1) * (1 - rng.random() ** (1 / growers))))
        extra -= min(share, extra)
        size += stack[entry, 2] + share
        stack[entry, 3] = size
