"""Who stays in `auto`'s pool, and who breeds."""

import numpy as np

from grammarevo.algorithms.breeding import P
from grammarevo.algorithms.lexicase import lexicase
from grammarevo.algorithms.selection import pareto_order
from grammarevo.programs import fingerprints
from grammarevo.programs.arrays import Integers
from grammarevo.programs.scores import Scores

PRESSURE = P("PRESSURE", 3)
TIES = P("TIES", 8)
RANKED = P("RANKED", 0.1)
NEWEST = P("NEWEST", 0.5)
LEXFILL = P("LEXFILL", 1)


def select(
    sizes: Integers, scores: Scores, count: int, objectives: bool, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """About `count` survivors, best first, and twice as many parents, as places among them.

    The programs come oldest first. Of two that are otherwise equal, the newer wins, so that the
    pool drifts along plateaus.
    """
    ranking = scores.ranking()
    order = np.lexsort((-np.arange(len(sizes)), sizes, ranking))
    order = order[: max(np.count_nonzero(ranking < np.inf), 1)]
    errors = scores.errors
    if errors.shape[1] < 2 or ranking[order[0]] == np.inf:
        survivors = _with_few_ties(order, ranking, count)
        return survivors, _by_rank(len(survivors), 2 * count, rng)

    _, smallest = fingerprints.Register().enter(fingerprints.of_rows(errors)[order])
    order = order[smallest]  # one program for each behaviour
    if objectives:
        survivors = order[pareto_order(errors[order])[0][:count]]
        return survivors, rng.integers(0, len(survivors), (2, 2 * count)).min(axis=0)
    ranked = int(RANKED * 2 * count)
    winners = lexicase(np.nan_to_num(errors[order], nan=np.inf), 2 * count - ranked, rng)
    chosen = np.zeros(len(order), np.bool_)
    chosen[winners] = chosen[0] = True
    chosen[np.flatnonzero(~chosen)[: max(int(count * LEXFILL) - chosen.sum(), 0)]] = True
    places = chosen.cumsum() - 1
    return order[chosen], np.concatenate([places[winners], _by_rank(chosen.sum(), ranked, rng)])


def _with_few_ties(order: Integers, ranking: Integers, count: int) -> Integers:
    """The best `count`, where no one score may fill the pool: its smallest and newest stay."""
    ordered, most = ranking[order], max(int(count / TIES), 2)
    first = ordered.searchsorted(ordered)
    by_size = np.arange(len(order)) - first
    by_age = np.empty(len(order), np.int64)
    by_age[np.lexsort((-order, first))] = by_size
    return order[(by_size < most * (1 - NEWEST)) | (by_age < most * NEWEST)][:count]


def _by_rank(members: int, count: int, rng: np.random.Generator) -> Integers:
    return (members * rng.random(count) ** PRESSURE).astype(np.int64)
