"""Lexicase selection, with an epsilon for errors that are real numbers."""

import numpy as np

from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.kernels import kernel

SAMPLE = 31  # programs enough for a median


def lexicase(errors: Floats, count: int, rng: np.random.Generator) -> Integers:
    """`count` winners. For each, cases in a random order keep only the programs best on them.

    On a case whose errors are not whole numbers, "best" is within their median absolute deviation.
    Of those left at the end, the first wins.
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
    winners, scratch = np.zeros(count, np.int64), np.empty(len(errors), np.int64)
    if len(cases):
        starts = np.concatenate([[0], elite.sum(axis=1).cumsum()])
        members = elite.ravel().nonzero()[0] % len(errors)
        _select(by_case, epsilon, cases, starts, members, rng, scratch, winners)
    return winners


@kernel
def _select(
    errors: Floats,
    epsilon: Floats,
    cases: Integers,
    starts: Integers,
    members: Integers,
    rng: np.random.Generator,
    left: Integers,
    winners: Integers,
) -> None:
    for event in range(len(winners)):
        count = 0
        for step in range(len(cases)):
            other = step + int(rng.random() * (len(cases) - step))
            cases[step], cases[other] = cases[other], cases[step]
            case = np.uint64(cases[step])
            if step == 0:  # who passes a first case is known beforehand
                for member in range(starts[case], starts[case + np.uint64(1)]):
                    left[np.uint64(count)] = members[np.uint64(member)]
                    count += 1
            else:
                best = np.inf
                for index in range(count):
                    error = errors[case, np.uint64(left[index])]
                    best = error if error < best else best
                passed = 0
                for index in range(count):
                    left[np.uint64(passed)] = program = left[index]
                    passed += errors[case, np.uint64(program)] <= best + epsilon[case]
                count = passed
            if count == 1:
                break
        winners[event] = left[0]
