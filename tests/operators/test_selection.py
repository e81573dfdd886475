from collections import Counter
from itertools import permutations

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarevo.operators.lexicase import lexicase
from grammarevo.operators.selection import better_half, pareto_order

matrices = st.integers(1, 7).flatmap(
    lambda rows: st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=rows, max_size=rows)
)


@given(matrices)
def test_lexicase_agrees_with_every_order_of_the_cases(rows):
    expected = Counter()
    for order in permutations(range(3)):
        expected[min(range(len(rows)), key=lambda row: [rows[row][case] for case in order])] += (
            1 / 6
        )
    winners = lexicase(np.array(rows, float), 600, np.random.default_rng(0))
    assert naive.agree(Counter(winners.tolist()), expected)


def test_lexicase_finds_each_specialist_among_many_programs():
    errors, specialists = np.full((200, 3), 7.0), [0, 63, 64, 199]
    errors[specialists] = [(1, 9, 9), (9, 1, 9), (9, 9, 1), (9, 8, 1)]
    assert set(lexicase(errors, 100, np.random.default_rng(0))) == {0, 63, 199}


def test_epsilon_lets_a_near_miss_on_every_case_win():
    errors = np.array([[0.5, 9.5], [9.5, 0.5], [0.6, 0.6], [5.5, 5.5], [7.5, 7.5]])
    assert set(lexicase(errors, 50, np.random.default_rng(0))) == {2}


@pytest.mark.parametrize("width", [2, 3])
def test_rows_come_front_by_front_however_many_are_wanted(width):
    rows = np.random.default_rng(width).random((120, width))
    dominates = (rows[:, None] < rows).all(axis=2)
    fronts = np.zeros(len(rows), int)
    for row in rows[:, 0].argsort():
        fronts[row] = fronts[dominates[:, row]].max(initial=-1) + 1
    order, _ = pareto_order(rows, len(rows))
    assert fronts[order].tolist() == sorted(fronts)
    assert pareto_order(rows, 50)[0].tolist() == order[:50].tolist()


@given(matrices)
def test_the_first_front_is_what_nothing_dominates(rows):
    order, count = pareto_order(np.array(rows, float), len(rows))
    beaten = [
        any(other != row and all(map(int.__le__, other, row)) for other in rows) for row in rows
    ]
    assert sorted(rows[each] for each in order[:count]) == sorted(
        {row for row, out in zip(rows, beaten) if not out}
    )


@given(st.lists(st.integers(0, 9), min_size=1, max_size=9))
def test_pairwise_tournament_keeps_half_and_the_best(costs):
    kept = better_half(np.array(costs), np.random.default_rng(0))
    assert len(kept) == (len(costs) + 1) // 2
    assert min(costs[each] for each in kept) == min(costs)
