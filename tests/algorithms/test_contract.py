"""What every algorithm must do."""

import math
from collections import Counter

import naive
import pytest
from hypothesis import given, settings

from grammarevo import Grammar, RunError, Search, parse_program, sample, solve
from grammarevo.algorithms import ALGORITHMS

pytestmark = pytest.mark.parametrize("algorithm", ALGORITHMS)

WORDS = Grammar.from_text("<s> ::= <c><s> | <c>\n<c> ::= a | b | c | d")
SUMS = Grammar.from_text("<e> ::= (<e>+<e>) | (<e>*<e>) | x | <int:0..9> | <float:-1..1>")


def distance(program):
    return abs(len(program) - 4) + sum(a != b for a, b in zip(program, "badc"))


def test_it_solves_an_easy_problem(algorithm):
    result = solve(WORDS, distance, algorithm=algorithm, seed=1, target=0)
    assert (result.program, result.fitness, result.solved) == ("badc", 0, True)
    assert result.algorithm == algorithm
    assert result.solved_at <= result.evaluations < 100_000


def test_it_improves_when_maximising(algorithm):
    result = solve(
        WORDS,
        lambda text: text.count("a") - 2 * text.count("b") - abs(len(text) - 8),
        algorithm=algorithm,
        seed=1,
        maximize=True,
        population=200,
        evaluations=6000,
    )
    assert result.fitness >= 6
    assert result.history[-1].mean > result.history[0].mean


def test_a_seed_fixes_the_run_and_the_cache_does_not_change_it(algorithm):
    def run(seed, **more):
        calls = []
        options = {"algorithm": algorithm, "seed": seed, "population": 50, "evaluations": 700}
        result = solve(
            SUMS, lambda text: calls.append(text) or abs(len(text) - 40), **options, **more
        )
        assert result.fitness_calls == len(calls)
        assert 690 <= result.evaluations <= 700
        return result, calls

    (first, calls), (second, again), (uncached, _) = run(5), run(5), run(5, cache=False)
    assert calls == again != run(6)[1]
    assert first.program == second.program == uncached.program
    assert first.grammar == second.grammar == uncached.grammar


@settings(max_examples=15)
@given(grammar=naive.grammars())
def test_it_runs_on_any_grammar_within_the_limits(algorithm, grammar):
    def fitness(tree):
        seen.append(naive.nested(tree))
        return -tree.size

    seen, limits = [], {"max_size": 45, "max_depth": 5}
    result = solve(
        grammar,
        fitness,
        takes="tree",
        algorithm=algorithm,
        seed=1,
        population=30,
        evaluations=200,
        **limits,
    )
    assert all(naive.is_derivation(grammar, node) for node in seen)
    assert max(map(naive.size, seen)) == -result.fitness <= 45
    assert max(map(naive.depth, seen)) <= 5
    assert len(sample(Grammar.from_text(result.grammar.to_bnf()), 5, **limits)) == 5


@pytest.mark.parametrize("maximize", [False, True])
def test_failures_rank_worst_and_are_counted(algorithm, maximize):
    failed = Counter()

    def fitness(text):
        if text[0] in "ab":
            failed["NaN" if text[0] == "a" else "KeyError"] += 1
            return math.nan if text[0] == "a" else {}[text]
        return -math.inf if maximize else math.inf

    result = solve(WORDS, fitness, algorithm=algorithm, seed=1, maximize=maximize, evaluations=1500)
    assert result.program[0] in "cd"
    assert {each.kind: each.count for each in result.failures} == failed
    raised = next(each for each in result.failures if each.kind == "KeyError")
    assert f"KeyError: {raised.program!r}" in raised.detail


def test_a_first_generation_that_all_fails_stops_the_run(algorithm):
    with pytest.raises(RunError, match="ZeroDivisionError"):
        solve(WORDS, lambda text: 1 / 0, algorithm=algorithm, seed=1)


def test_ask_and_tell_give_the_same_run_as_solve(algorithm):
    options = {"algorithm": algorithm, "seed": 3, "population": 40, "evaluations": 500}
    search = Search(WORDS, **options)
    while not search.done:
        search.tell([distance(program) for program in search.ask()])
    told, solved = search.result(), solve(WORDS, distance, **options)
    assert (told.program, told.evaluations, told.grammar) == (
        solved.program,
        solved.evaluations,
        solved.grammar,
    )


def test_it_starts_from_the_users_programs(algorithm):
    wanted = "dcbaabcddcba"
    initial = ["a", parse_program(WORDS, wanted)]
    result = solve(
        WORDS, lambda text: text != wanted, algorithm=algorithm, initial=initial, target=0
    )
    assert (result.program, result.solved_at) == (wanted, 2)


@pytest.mark.parametrize("method", ["ramped", "ptc2"])
def test_the_first_population_can_have_size_control(algorithm, method):
    first = Search(WORDS, algorithm=algorithm, seed=1, initialisation=method, population=99).ask()
    assert max(map(len, first)) >= 6


@pytest.mark.parametrize("population", [2, 3])
def test_a_tiny_population_and_a_language_of_one(algorithm, population):
    options = {"algorithm": algorithm, "seed": 1, "population": population, "evaluations": 30}
    assert solve(WORDS, distance, **options).fitness < 9
    assert solve(Grammar.from_text("<s> ::= only"), len, **options).program == "only"
