"""Which rows are kept apart. Groups stay whole; without groups, classes stay in proportion.

scikit-learn's splitters are slow to import, and its stratified hold-out refuses a one-row class.
"""

import numpy as np

from grammarevo.errors import InputError


def hold_out(
    share: float, strata: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Mark about `share` of the rows. One group, or a row of each stratum, stays unmarked."""
    if groups is not None:
        ranks, count = _group_ranks(groups, rng)
        return ranks < min(max(round(share * count), share > 0), count - 1)
    order = _shuffled_by(strata, rng)
    ranks = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
    marked = np.zeros(len(order), dtype=bool)
    marked[order] = np.floor((ranks + 1) * share) > np.floor(ranks * share)
    return marked


def deal_folds(
    folds: int, strata: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """The fold of each row."""
    if groups is None:
        ranks, count = np.argsort(_shuffled_by(strata, rng)), len(strata)
    else:
        ranks, count = _group_ranks(groups, rng)
    if folds > count:
        units = "rows" if groups is None else "groups"
        raise InputError(f"There are only {count:,} {units}, too few for {folds:,} folds.")
    return ranks % folds


def _shuffled_by(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    order = rng.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def _group_ranks(groups: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    distinct, codes = np.unique(groups, return_inverse=True)
    return rng.permutation(len(distinct))[codes], len(distinct)
