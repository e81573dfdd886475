"""The figures of a comparison, against worked values."""

import math

import pytest

from grammarevo.comparison.statistics import Design, contrasts, holm, summarise_trials
from grammarevo.comparison.trials import Trial

PLAIN = Design(maximize=False, solvable=True, tested=False, target=0, weights={"{}": 1})


def trials(scores):
    return [
        Trial("a", seed, {}, score <= 0, score, solved_at=100 * (seed + 1) if score <= 0 else None)
        for seed, score in enumerate(scores)
    ]


def test_a_summary():
    summary = summarise_trials("a", trials([0, 0, 0, 4, 6]), PLAIN)
    assert (summary.successes, summary.mean_fitness, summary.median_solved_at) == (3, 2, 200)
    assert summary.sd_fitness == pytest.approx(math.sqrt(8))


def test_the_interval_of_no_successes_has_its_closed_form():
    summary = summarise_trials("a", trials([1] * 100), PLAIN)
    assert summary.success_interval == pytest.approx((0, 1 - 0.025**0.01))
    assert summary.median_solved_at is None


def test_welch_and_the_rank_test():
    (found,) = contrasts({"a": trials([1, 3]), "b": trials([5, 7])}, PLAIN)
    # t = -4 / sqrt(2) with 2 degrees of freedom, where p = 1 - |t| / sqrt(t^2 + 2).
    assert found.welch_p == pytest.approx(1 - math.sqrt(8 / 10))
    assert found.rank_p == pytest.approx(2 / math.comb(4, 2))
    assert (found.difference, found.first_lower) == (-4, 1)


def test_welch_does_not_pool_the_variances():
    (found,) = contrasts({"a": trials([1, 3]), "b": trials([5] * 9)}, PLAIN)
    assert found.welch_p == pytest.approx(1 - 2 * math.atan(3) / math.pi)  # t = 3, one degree


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, None, 0.01]) == [1.0, None, pytest.approx(0.03)]


def test_the_pairs_are_corrected_together():
    groups = {"a": trials([1, 2, 3, 4]), "b": trials([5, 6, 7, 8]), "c": trials([9, 10, 11, 12])}
    assert [each.rank_p for each in contrasts(groups, PLAIN)] == pytest.approx([3 * 2 / 70] * 3)


def test_successes_tie_however_far_they_pass_the_target():
    fitness, _ = contrasts({"a": trials([0] * 9), "b": trials([-1e-16] * 9)}, PLAIN)
    assert (fitness.welch_p, fitness.rank_p, fitness.first_lower) == (None, 1, 0.5)


def test_a_failure_counts_as_slower_than_any_success():
    _, speed = contrasts({"a": trials([0, 0, 0, 0]), "b": trials([1, 1, 1, 1])}, PLAIN)
    assert (speed.measure, speed.first_lower, speed.welch_p) == ("evaluations", 1, None)


def test_folds_are_weighted_and_an_unfinished_sweep_is_left_out():
    design = Design(False, False, True, None, {"{'fold': 0}": 30, "{'fold': 1}": 10})
    runs = [(1, 0, 1.0), (1, 1, 0.0), (2, 0, 0.0)]
    found = [Trial("a", seed, {"fold": fold}, test=test) for seed, fold, test in runs]
    summary = summarise_trials("a", found, design)
    assert (summary.runs, summary.mean_test, summary.sd_test) == (3, 0.75, None)
