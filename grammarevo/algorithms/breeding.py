"""The sources of `auto`'s offspring, and the account that shifts effort to those that pay."""

import numpy as np

from grammarevo.algorithms.tuning import nudge
from grammarevo.algorithms.variation import (
    CROSS,
    HOIST,
    REPLACE,
    SWAP,
    WRAP,
    Edits,
    edit,
    random_nodes,
)
from grammarevo.models.chosen_contexts import Learned
from grammarevo.programs.arrays import Flags, Floats, Integers
from grammarevo.programs.mapper import Jobs, grow
from grammarevo.programs.model import Model
from grammarevo.programs.population import Population

# In this order: those grown from the model, those grown from the grammar, then the rest.
SOURCES = ("sample", "regrow", "explore", "wrap", "swap", "cross", "copy", "hoist", "tune")
SAMPLE, REGROW, EXPLORE, WRAPPING, SWAPPING, CROSSING, COPYING, HOISTING, TUNE = range(len(SOURCES))
EDIT_OF = np.array([REPLACE, REPLACE, REPLACE, WRAP, SWAP, CROSS, CROSS, HOIST])

import os

P = lambda name, default: float(os.environ.get(name, default))
EVEN_SHARE = P("EVEN", 0.3)
GROWTH = P("GROWTH", 16)


def shares(tried: Floats, paid: Floats, enabled: Flags) -> Floats:
    """Each source's share of the effort: some for all, and the rest by its rate of success."""
    overall = (paid.sum() + 0.5) / (tried.sum() + 1)
    rates = (paid + 1) / (tried + 1 / overall) * enabled
    return EVEN_SHARE * enabled / enabled.sum() + (1 - EVEN_SHARE) * rates / rates.sum()


def breed(
    pool: Population,
    counts: Integers,
    mothers: Integers,
    fathers: Integers,
    base: Model,
    learned: Learned,
    rng: np.random.Generator,
) -> Population:
    """A child of each mother: so many from each source, in turn. Some may break the limits."""
    ends = counts.cumsum().tolist()
    sources = np.repeat(np.arange(TUNE), counts[:TUNE])
    edited = mothers[: len(sources)]
    cuts = random_nodes(pool, edited, rng)
    cuts[: ends[SAMPLE]] = pool.offsets[edited[: ends[SAMPLE]]]

    grown, modelled = cuts[: ends[SWAPPING]], ends[REGROW]
    symbols = base.layout.symbol[pool.productions[grown]]
    old = pool.shape.end[grown] - grown
    depths = base.limits.max_depth - pool.shape.depth[grown].astype(np.int64)
    least = base.bounds.smallest[np.minimum(depths, len(base.bounds.smallest) - 1), symbols]
    room = base.limits.max_size - pool.sizes[edited[: len(grown)]] + old
    # New material is mostly small; the model may also rebuild what it replaces, at twice the size.
    aims = least + (GROWTH ** rng.random(len(grown))).astype(np.int64)
    sizes = 2 * aims
    sizes[:modelled] += 2 * old[:modelled]
    aims[:modelled] = aims[ends[WRAPPING] :] = 0
    aims[modelled : ends[EXPLORE] : 2] = 0
    states = learned.contexts.state[learned.contexts.rules_used(pool)[grown[:modelled]]]
    jobs = Jobs(np.concatenate([states, symbols[modelled:]]), depths, np.minimum(sizes, room), aims)
    material = Population.join(
        [
            pool,
            grow(learned.model, Jobs(*(each[:modelled] for each in jobs)), rng),
            grow(base, Jobs(*(each[modelled:] for each in jobs)), rng),
        ]
    )
    donors = edited.copy()
    donors[: len(grown)] = len(pool) + np.arange(len(grown))
    donors[len(grown) : ends[CROSSING]] = fathers[len(grown) : ends[CROSSING]]
    children = edit(material, Edits(EDIT_OF[sources], edited, cuts, donors), rng)
    if not counts[TUNE]:
        return children
    return Population.join([children, nudge(pool, mothers[len(sources) :], rng)])
