import random
import re
from collections import Counter
from itertools import permutations

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import Grammar, solve
from grammarevo.algorithms import variation
from grammarevo.algorithms.breeding import SOURCES, Account
from grammarevo.algorithms.lexicase import lexicase
from grammarevo.algorithms.selection import better_half, pareto_order
from grammarevo.programs.layout import layout_of
from grammarevo.programs.limits import Limits
from grammarevo.programs.model import base_model
from grammarevo.programs.sampling import draw
from grammarevo.programs.tree import trees

WORDS = Grammar.from_text("<s> ::= <c><s> | <c>\n<c> ::= a | b | c | d")
SUMS = Grammar.from_text("<e> ::= (<e>+<e>) | (<e>*<e>) | (<e>-<e>) | x | 1")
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


@given(naive.grammars(), st.integers(0, 5))
def test_every_edit_gives_a_derivation(grammar, kind):
    rng = np.random.default_rng(0)
    programs = draw(base_model(layout_of(grammar), 60), 20, rng, "ptc2")
    mothers, donors = np.arange(20), rng.permutation(20)
    anywhere = kind in (variation.CROSS, variation.TRANSPLANT, variation.HOIST)
    cuts = variation.random_nodes(programs, mothers, rng) if anywhere else programs.offsets[:-1]
    children = variation.edit(
        programs, variation.Edits(np.full(20, kind), mothers, cuts, donors), rng
    )
    assert [tree.size for tree in trees(children)] == children.sizes.tolist()
    assert all(naive.is_derivation(grammar, naive.nested(tree)) for tree in trees(children))


def test_crossover_keeps_to_the_limits():
    rng, everyone = np.random.default_rng(0), np.arange(300)
    programs = draw(base_model(layout_of(SUMS), 15, 4), 300, rng, "ptc2")
    children = variation.crossover(programs, everyone, everyone[::-1], Limits(15, 4), rng)
    assert all(tree.size <= 15 and tree.depth <= 4 for tree in trees(children))
    assert sum(a != b for a, b in zip(programs.texts(), children.texts())) > 150


def test_effort_shifts_to_the_source_that_pays():
    account, sources = Account(), np.arange(len(SOURCES)).repeat(20)
    before = account.shares(np.ones(len(SOURCES), bool))
    account.enter(sources, sources >= 0, sources == 3)
    after = account.shares(np.ones(len(SOURCES), bool))
    assert after[3] > 10 * before[3]
    assert after.min() > 0


def test_next_to_no_budget_goes_on_repeats():
    calls = Counter()
    result = solve(
        SUMS, lambda text: calls.update([text]) or abs(len(text) - 30), seed=1, evaluations=5000
    )
    assert len(calls) > 0.98 * result.evaluations


@pytest.mark.parametrize(
    ("text", "limits", "count"),
    [
        ("<s> ::= <d><d><d>\n<d> ::= 0 @1000 | 1 @1 | 2 @0.00001 | 3 @1 | 4 @0", {}, 64),
        ("<s> ::= <int:1..40>,<int:0..24>", {}, 1000),
        ("<s> ::= <s><s> | a | b", {"max_depth": 2}, 30),
        ("<s> ::= <s><s> | a", {"max_size": 399}, 200),
        ("<s> ::= a | b | <float:0..1> @0", {}, 2),
    ],
)
def test_a_finite_language_is_tried_in_full_and_ends_the_run(text, limits, count):
    calls = set()
    result = solve(Grammar.from_text(text), lambda text: calls.add(text) or 1, seed=1, **limits)
    assert (result.stop_reason, len(calls)) == ("exhausted", count)
    assert result.evaluations < count + 20


def test_constants_are_tuned_along_a_narrow_valley():
    grammar = Grammar.from_text("<s> ::= <float:-5..5> <float:-5..5> <int:0..1000000>")

    def rosenbrock(text):
        x, y, n = map(float, text.split())
        return 100 * (y - x * x) ** 2 + (1.2345 - x) ** 2 + abs(n - 654_321) / 1000

    assert solve(grammar, rosenbrock, seed=1, target=1e-6, evaluations=50_000).solved


def test_the_winner_is_shrunk_and_the_front_has_no_duplicates():
    def errors(text):
        return [abs(eval(text, {"x": x}) - (x * x + x)) for x in range(-3, 4)]

    bloated = "((((x*x)+x)*(1*1))+((x-x)*((x+1)*(x+1))))"
    result = solve(SUMS, errors, seed=1, target=0, initial=[bloated])
    assert (result.program, result.solved_at) == ("((x*x)+x)", 1)
    front = solve(SUMS, errors, seed=1, evaluations=3000).front
    assert [each.size for each in front] == sorted({each.size for each in front})
    assert [each.fitness for each in front] == sorted(
        {each.fitness for each in front}, reverse=True
    )
    assert (front[0].size, front[-1].size, front[-1].fitness) == (1, 5, 0)


def test_several_objectives_give_their_whole_front():
    result = solve(
        WORDS,
        lambda text: (text.count("a"), text.count("b"), len(text)),
        objectives={"a": "max", "b": "max", "length": "min"},
        max_size=8,
        seed=1,
    )
    found = [tuple(each.objectives.values()) for each in result.front]
    expected = [(a, n - a, n) for n in range(1, 5) for a in range(n + 1)]
    assert sorted(found) == sorted(expected)
    assert (result.program, result.fitness) == ("aaaa", 4)


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_fitness_is_not_trusted_once(seed):
    noise = random.Random(seed)

    def fitness(text):
        return abs(len(text) - 4) + sum(a != b for a, b in zip(text, "badc")) + noise.gauss(0, 1)

    result = solve(WORDS, fitness, noisy=True, seed=seed, evaluations=5000)
    assert result.program == "badc"
    assert abs(result.fitness) < 0.4
    assert int(re.search(r"mean of (\d+)", result.notes[0])[1]) > 30


@pytest.mark.parametrize("declared", [True, False])
def test_many_cases_are_downsampled_and_the_result_is_scored_on_all(declared):
    sizes, points = Counter(), np.linspace(-2, 2, 1000)

    def fitness(text, cases=None):
        x = points if cases is None else points[cases]
        sizes[len(x)] += 1
        return np.abs(eval(text, {"x": x}) - (x**3 - x + 1))

    options = {"cases": 1000} if declared else {}
    result = solve(SUMS, fitness, seed=1, target=1e-9, max_size=40, evaluations=30_000, **options)
    assert result.solved
    assert result.fitness == pytest.approx(fitness(result.program).sum())
    assert sizes.keys() == {100, 1000}
    assert sizes[100] > 2 * sizes[1000]


def test_an_aggregate_that_falls_as_errors_rise_searches_just_as_well():
    def errors(text):
        return [a != b for a, b in zip(text.ljust(12), "badcabbadcab")]

    plain = solve(WORDS, errors, seed=1, target=0)
    accuracy = solve(
        WORDS, errors, aggregate=lambda each: 1 - each.mean(), maximize=True, seed=1, target=1
    )
    assert accuracy.solved_at == plain.solved_at


def test_a_stuck_main_line_restarts():
    ages = []
    options = {"seed": 1, "population": 20, "evaluations": 7000}
    solve(
        SUMS,
        lambda _: 1,
        callbacks=lambda run: ages.append(run.algorithm.islands.main_age),
        **options,
    )
    assert ages.count(0) >= 2


@given(naive.grammars(), st.integers(1, 60))
def test_an_edit_with_room_empties_only_the_children_that_outgrow_it(grammar, most):
    programs = draw(base_model(layout_of(grammar), 60), 20, np.random.default_rng(0), "ptc2")
    everyone = np.arange(20)
    cuts = variation.random_nodes(programs, everyone, np.random.default_rng(1))
    edits = variation.Edits(
        np.full(20, variation.TRANSPLANT), everyone, cuts, everyone[::-1].copy()
    )
    free, held = (
        variation.edit(programs, edits, np.random.default_rng(2), room)
        for room in (None, np.full(20, most))
    )
    fitting = np.flatnonzero(free.sizes <= most)
    assert np.flatnonzero(held.sizes).tolist() == fitting.tolist()
    assert held.take(fitting).same_as(free.take(fitting))
    assert held.within(Limits(most, 3)).tolist() == free.within(Limits(most, 3)).tolist()
