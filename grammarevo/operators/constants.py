"""Mutation of numeric constants, for a fitness that is a black box."""

import numpy as np

from grammarevo.operators.base import Context, Operator, Parents
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import ranges
from grammarevo.programs.population import Population

DECADES = 5  # of step sizes: from a third of a constant's range down to about its printed precision
DIFFERENTIAL = 0.7  # the share of such steps, where one is possible; the rest keep up the spread


class ConstantMutation(Operator):
    """Move the first parent's constants. The population must be in order, best first.

    Where it has two programs of the parent's form, the child may move along their difference, as
    in differential evolution, which follows narrow valleys and shrinks as they converge.
    Otherwise the step is normal, with a log-uniform size.
    """

    def applies(self, context: Context) -> bool:
        return bool(context.base.layout.constants) and not context.tunes_constants

    def __call__(self, parents: Parents, context: Context, rng: np.random.Generator) -> Population:
        population, layout, count = parents.population, context.base.layout, len(parents.first)
        children = population.take(parents.first)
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

        forms = fingerprints.of_forms(population)
        order = forms.argsort(kind="stable")
        ordered, own = forms[order], forms[parents.first]
        first, last = ordered.searchsorted(own, "left"), ordered.searchsorted(own, "right")
        better, worse = order[np.sort(rng.integers(first, last, (2, count)), axis=0)]
        values, offsets, sizes = population.values, population.offsets, children.sizes
        towards = values[ranges(offsets[better], sizes)] - values[ranges(offsets[worse], sizes)]
        differential = (better != worse) & (rng.random(count) < DIFFERENTIAL)
        reach = 2.0 ** rng.uniform(-2, 1, count)  # from a quarter of the difference to twice it
        steps = np.where(differential[child], towards[nodes] * reach[child], steps)
        return children.with_constants(nodes, children.values[nodes] + steps)
