"""Who stays in `auto`'s pool, and who breeds.

Programs are numbered oldest first. An `order` lists them by island, then fitness, then size.
"""

import numpy as np

from grammarevo.algorithms.lexicase import lexicase
from grammarevo.algorithms.selection import pareto_order
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Floats, Integers

PRESSURE = 6
TIED_SHARE = 1 / 3
BY_TOTAL = 0.1  # of the parents, when the rest are chosen by lexicase


def by_rank(
    members: Integers | int, shape: int | tuple[int, int], rng: np.random.Generator
) -> Integers:
    """Random places among so many members, most of them near the top."""
    return (members * rng.random(shape) ** PRESSURE).astype(np.int64)


def by_fitness(order: Integers, ranking: Floats, islands: Integers, room: Integers) -> Integers:
    """The best of each island, best first.

    No one score may fill an island. Of equals the newest stay, so that it drifts along plateaus.
    """
    ordered, island, places = ranking[order], islands[order], np.arange(len(order))
    differs = np.ones(len(order), np.bool_)
    differs[1:] = (ordered[1:] != ordered[:-1]) | (island[1:] != island[:-1])
    first_equal = np.maximum.accumulate(places * differs)
    order = order[(first_equal * len(ranking) - order).argsort()]
    kept = places - first_equal < np.maximum(TIED_SHARE * room, 2)[island]
    order, island = order[kept], island[kept]
    return order[places[: len(order)] - island.searchsorted(island) < room[island]]


def by_cases(
    order: Integers, errors: Floats, room: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Survivors, best first, and parents, as places among them. Lexicase winners all survive."""
    order = _one_per_behaviour(order, errors)
    winners = lexicase(errors[order], 2 * room, rng)
    chosen = np.zeros(len(order), np.bool_)
    chosen[winners] = chosen[0] = True
    chosen[(~chosen).nonzero()[0][: max(room - chosen.sum(), 0)]] = True
    survivors, places = order[chosen], chosen.cumsum() - 1
    ranked = by_rank(len(survivors), int(BY_TOTAL * len(winners)), rng)
    return survivors, np.concatenate([places[winners], ranked])


def by_objectives(
    order: Integers, objectives: Floats, room: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Survivors and parents as in NSGA-II."""
    order = _one_per_behaviour(order, objectives)
    survivors = order[pareto_order(np.fmin(objectives[order], np.inf), room)[0]]
    return survivors, rng.integers(0, len(survivors), (2, 2 * room)).min(axis=0)


def _one_per_behaviour(order: Integers, errors: Floats) -> Integers:
    """Of the programs with the same errors, the first in the order, which is the smallest."""
    return order[fingerprints.Register().enter(fingerprints.of_rows(errors)[order])[1]]
