import random
import re
from collections import Counter

import numpy as np
import pytest

from grammarevo import Grammar, solve
from grammarevo.algorithms.auto import breeding
from grammarevo.algorithms.auto.algorithm import Auto
from grammarevo.operators.base import Operator
from grammarevo.programs.parsing import parse_program
from grammarevo.programs.population import Population

WORDS = Grammar.from_text("<s> ::= <c><s> | <c>\n<c> ::= a | b | c | d")
SUMS = Grammar.from_text("<e> ::= (<e>+<e>) | (<e>*<e>) | (<e>-<e>) | x | 1")


def test_offspring_shift_to_the_operator_that_is_rewarded():
    credit, operators = breeding.OperatorCredit(np.ones(9)), np.arange(9).repeat(20)
    before = credit.shares()
    credit.record(operators, operators >= 0, operators == 3, part=1)
    assert credit.shares()[3] > 5 * before[3]
    assert credit.shares().min() > 0


def test_a_new_operator_is_one_object_and_one_line(monkeypatch):
    class Mirror(Operator):
        def __call__(self, parents, context, rng):
            texts = parents.population.take(parents.first).texts()
            return Population.join([parse_program(WORDS, t[::-1]).population() for t in texts])

    goal = "abcdaabbccddabcdddcc"
    options = {"seed": 1, "target": 0, "initial": [goal[::-1]], "evaluations": 1000}

    def fitness(text):
        return {goal: 0, goal[::-1]: 1}.get(text, 2)

    monkeypatch.setitem(breeding.OPERATORS, "mirror", (Mirror(), 4))
    assert solve(WORDS, fitness, **options).solved
    assert not solve(WORDS, fitness, without="mirror", **options).solved


def test_next_to_no_budget_goes_on_repeats():
    calls = Counter()
    result = solve(
        SUMS, lambda text: calls.update([text]) or abs(len(text) - 30), seed=1, evaluations=5000
    )
    assert len(calls) > 0.98 * result.evaluations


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


def test_a_stagnant_main_island_restarts():
    ages = []

    class Watched(Auto):
        def tell(self, programs, scores):
            super().tell(programs, scores)
            ages.append(self.islands.main_age)

    solve(SUMS, lambda _: 1, algorithm=Watched, seed=1, population=20, evaluations=7000)
    assert ages.count(0) >= 2
