"""Truncated normal distributions for numeric constants."""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population

FINEST = 1e-6  # of a float's range, which is printed to about that precision
LEAST_ROOM = 0.05  # below it the deviation exceeds the range, and the normal is all but uniform


def fit_normals(
    population: Population, nodes: Integers, groups: Integers
) -> tuple[Integers, tuple[Floats, Floats]]:
    """Fit each group of constant nodes; return the groups, and a mean and deviation for each.

    A group that is too small, or spread as widely as a uniform one, stays as the grammar has it.
    """
    layout = population.layout
    distinct, example, which = np.unique(groups, return_index=True, return_inverse=True)
    kinds = population.productions[nodes[example]]
    low, width = _range(population, kinds)
    shares = (population.values[nodes] - low[which]) / width[which]
    counts = np.bincount(which, minlength=len(distinct))
    centre = np.bincount(which, shares, len(distinct)) / counts
    variance = np.bincount(which, (shares - centre[which]) ** 2, len(distinct)) / counts
    # Truncation narrows a normal. Unless the fit is widened to make up for it, refitting each
    # generation would converge with no selection at all. A uniform variable has a variance of 1/12.
    room = 1 - (12 * variance) ** 2
    fitted = (counts > 1) & (room > LEAST_ROOM)
    sd = np.maximum(np.sqrt(variance / np.maximum(room, LEAST_ROOM)), FINEST) * width
    mean = np.clip(low + centre * width, layout.low[kinds], layout.high[kinds])
    return distinct, (
        np.where(fitted, mean, layout.mean[kinds]),
        np.where(fitted, sd, layout.sd[kinds]),
    )


def surprise(population: Population, nodes: Integers, mean: Floats, sd: Floats) -> Floats:
    """The negative log-probability of each constant, at its printed precision. NaN is uniform."""
    from scipy.special import ndtr

    kinds, values = population.productions[nodes], population.values[nodes]
    low, width = _range(population, kinds)
    step = np.where(population.layout.integer[kinds], 1.0, FINEST * width)
    with np.errstate(all="ignore"):
        mass = ndtr((values + step / 2 - mean) / sd) - ndtr((values - step / 2 - mean) / sd)
        mass /= ndtr((low + width - mean) / sd) - ndtr((low - mean) / sd)
    return -np.log(np.where(np.isnan(mass), step / width, np.maximum(mass, 1e-300)))


def _range(population: Population, kinds: Integers) -> tuple[Floats, Floats]:
    """Where each range begins and its width. An integer stands for the unit interval around it."""
    layout = population.layout
    whole = layout.integer[kinds]
    width = layout.high[kinds] - layout.low[kinds] + whole
    return layout.low[kinds] - whole / 2, np.where(width > 0, width, 1.0)
