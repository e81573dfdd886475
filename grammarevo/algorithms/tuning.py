"""Steps in the numeric constants of programs whose fitness is a black box."""

import numpy as np

from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Integers, ranges
from grammarevo.programs.population import Population

DECADES = 5  # of step sizes, below a constant's range


def nudge(pool: Population, mothers: Integers, rng: np.random.Generator) -> Population:
    """Each mother with her constants moved.

    Where the pool has two other programs of her form, she may move along their difference, as in
    differential evolution, which follows narrow valleys and shrinks as the pool converges.
    Otherwise she takes a normal step, of a size drawn evenly over five decades.
    """
    children, layout, count = pool.take(mothers), pool.layout, len(mothers)
    nodes = children.constant_nodes()
    child = children.offsets.searchsorted(nodes, "right") - 1
    kinds = children.productions[nodes]
    width = layout.high[kinds] - layout.low[kinds]
    scale = 10.0 ** (-0.5 - DECADES * rng.random(count))
    steps = rng.normal(size=len(nodes)) * width * scale[child]
    steps += np.sign(steps) * layout.integer[kinds]
    # Half of the children move every constant, and the others just one.
    constants = np.bincount(child, minlength=count)
    chosen = constants.cumsum() - 1 - (rng.random(count) * constants).astype(np.int64)
    steps *= (rng.random(count) < 0.5)[child] | (chosen[child] == np.arange(len(nodes)))

    forms = fingerprints.of_forms(pool)
    order = forms.argsort(kind="stable")
    first, last = (forms[order].searchsorted(forms[mothers], side) for side in ("left", "right"))
    # The pool is best first, so the difference points from the worse towards the better.
    better, worse = order[np.sort(rng.integers(first, last, (2, count)), axis=0)]
    sizes = children.sizes
    towards = (
        pool.values[ranges(pool.offsets[better], sizes)]
        - pool.values[ranges(pool.offsets[worse], sizes)]
    )
    differential = (better != worse) & (rng.random(count) < 0.7)
    reach = 2.0 ** rng.uniform(-2, 1, count)
    steps = np.where(differential[child], towards[nodes] * reach[child], steps)
    return children.with_constants(nodes, children.values[nodes] + steps)
