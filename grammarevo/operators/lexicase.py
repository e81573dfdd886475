"""Lexicase selection, with an epsilon for errors that are real numbers."""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import count_ones, kernel, step

SAMPLE = 31  # programs enough for a median


def lexicase(errors: Floats, count: int, rng: np.random.Generator) -> Integers:
    """`count` winners. For each, cases in a random order keep only the programs best on them.

    On a case whose errors are not whole numbers, "best" is within their median absolute deviation
    of the least error: that of all the programs or, if none left is so near, of those left. Of
    those left at the end, the first wins.
    """
    by_case = np.fmin(errors.T, 1e300, order="C").clip(-1e300)  # fmin replaces NaN too
    sample = by_case[:, :: max(len(errors) // SAMPLE, 1)]
    real = (sample != np.rint(sample)).any(axis=1)
    epsilon = np.zeros(len(by_case))
    if real.any():
        middle, ordered = sample.shape[1] // 2, np.sort(sample[real], axis=1)
        epsilon[real] = np.sort(np.abs(ordered - ordered[:, middle, None]), axis=1)[:, middle]
    elite = by_case <= (by_case.min(axis=1) + epsilon)[:, None]
    cases = np.flatnonzero(~elite.all(axis=1))  # the others can't tell any two programs apart
    # Sets of programs are rows of bits: each case's elite, then everyone.
    sets = np.zeros((len(elite) + 1, -(-len(errors) // 64) * 64), np.bool_)
    sets[:-1, : len(errors)], sets[-1, : len(errors)] = elite, True
    words = np.packbits(sets, axis=1, bitorder="little").view("<i8")
    winners = np.empty(count, np.int64)
    _select(by_case, epsilon, cases, words, rng, words[-1].copy(), winners)
    return winners


@kernel
def _select(
    errors: Floats,
    epsilon: Floats,
    cases: Integers,
    sets: Integers,
    rng: np.random.Generator,
    left: Integers,
    winners: Integers,
) -> None:
    for event in range(len(winners)):
        for word in range(len(left)):
            left[word] = sets[-1, word]
        for turn in range(len(cases)):
            other = turn + int(rng.random() * (len(cases) - turn))
            cases[turn], cases[other] = cases[other], cases[turn]
            case, count = cases[turn], 0
            elite = sets[case]
            for word in range(len(left)):
                count += count_ones(left[word] & elite[word])
            for word in range(len(left) if count else 0):
                left[word] &= elite[word]
            if (count or _keep_best(left, errors[case], epsilon[case])) == 1:
                break
        first = 0
        while not left[first]:
            first += 1
        winners[event] = 64 * first + count_ones(~left[first] & (left[first] - 1))


@step
def _keep_best(left: Integers, errors: Floats, epsilon: float) -> int:
    """Leave those within `epsilon` of the least error among them, and count them."""
    best, count = np.inf, 0
    for dropping in range(2):
        for word in range(len(left)):
            rest = left[word]
            while rest:
                bit = rest & -rest
                error, rest = errors[64 * word + count_ones(bit - 1)], rest ^ bit
                best = min(best, error)
                if dropping:
                    passes = error <= best + epsilon
                    left[word], count = left[word] ^ (0 if passes else bit), count + passes
    return count
