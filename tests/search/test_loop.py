import random

import numpy as np
import pytest

from grammarevo import Grammar, InputError, Problem, Search, solve
from grammarevo.search import batch
from grammarevo.search.ask_tell import run_of

WORDS = Grammar.from_text("<s> ::= <c><s> | <c>\n<c> ::= a | b | c | d")
AMBIGUOUS = Grammar.from_text("<e> ::= <e>+<e> | x")


def errors(program):
    return [a != b for a, b in zip(program.ljust(6)[:6], "badcab")] + [len(program) > 6]


def test_repeats_count_as_evaluations_but_are_not_called():
    calls = []
    result = solve(
        WORDS,
        lambda text: calls.append(text) or len(text),
        algorithm="umbge",
        seed=1,
        evaluations=5000,
    )
    assert result.evaluations == 5000
    assert len(set(calls[:-1])) == len(calls) - 1 < 1000  # the last call checks the winner


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(batch, "MOST_PROGRAMS", 300)
    held = []
    options = {
        "algorithm": "gp",
        "seed": 1,
        "population": 100,
        "evaluations": 5000,
        "maximize": True,
    }
    bounded = solve(
        WORDS,
        len,
        callbacks=lambda search: held.append(run_of(search).state.cache.filled),
        **options,
    )
    assert max(held) <= 400
    monkeypatch.undo()
    assert bounded.program == solve(WORDS, len, **options).program


def test_a_tree_fitness_tells_two_derivations_of_one_text_apart():
    def lean(tree):
        return -tree.children[0].size if tree.children else 0

    result = solve(
        AMBIGUOUS, lean, takes="tree", algorithm="umbge", seed=1, max_size=7, evaluations=3000
    )
    assert (result.program, result.fitness) == ("x+x+x+x", -5)


def test_a_batch_fitness_gets_many_programs_and_is_never_cached():
    batches = []

    def fitness(programs):
        batches.append(len(programs))
        return np.array([len(program) for program in programs])

    result = solve(WORDS, fitness, takes="batch", algorithm="umbge", seed=1, evaluations=2001)
    assert batches == [1000, 500, 500, 1]
    assert result.fitness_calls == 2001


def test_errors_are_summed_or_aggregated():
    assert solve(WORDS, errors, seed=1, target=0).program == "badcab"
    result = solve(WORDS, lambda text: [len(text), 3], aggregate=max, seed=1, evaluations=50)
    assert result.fitness == 3


@pytest.mark.parametrize("score", [None, "3", 1j, [], [[1, 2], [3, 4]], {"a": 1}, [1, "x"]])
def test_a_score_that_is_no_number_is_refused(score):
    with pytest.raises(InputError, match=r"The fitness returned .* The program was"):
        solve(WORDS, lambda text: score, evaluations=200)


def test_the_run_stops_at_the_call_that_reaches_the_target():
    calls = []
    solve(
        WORDS, lambda text: calls.append(text) or text != "ab", algorithm="umbge", seed=1, target=0
    )
    assert calls.index("ab") == len(calls) - 2


def test_solved_decides_where_a_score_cannot():
    result = solve(WORDS, len, solved=lambda text: text == "cc", seed=1)
    assert (result.program, result.fitness, result.solved) == ("cc", 2, True)


def test_a_drawn_seed_repeats_the_run():
    first = solve(WORDS, errors, evaluations=300)
    assert solve(WORDS, errors, evaluations=300, seed=first.seed).grammar == first.grammar


def test_a_time_budget_lifts_the_default_on_evaluations():
    assert run_of(Search(WORDS, time=5)).settings.evaluations is None
    assert solve(WORDS, len, time=0.05).stop_reason == "time"


def test_a_problem_can_set_its_own_default_budget():
    problem = Problem(WORDS, len, default_evaluations=70)
    assert solve(problem, algorithm="gp").evaluations == 70
    assert solve(problem, algorithm="gp", evaluations=90).evaluations == 90


def test_a_callback_sees_each_generation_and_can_stop_the_run():
    seen = []

    def callback(search):
        seen.append((search.generation, search.evaluations, search.fitness))
        return search.generation == 3

    result = solve(WORDS, len, algorithm="umbge", population=100, seed=1, callbacks=[callback])
    assert seen == [(1, 100, 1), (2, 150, 1), (3, 200, 1)]
    assert result.stop_reason == "callback"


def test_ctrl_c_keeps_the_best_of_an_unfinished_generation():
    calls = []

    def fitness(text):
        if len(calls) == 20:
            raise KeyboardInterrupt
        calls.append(text)
        return -len(text)

    result = solve(WORDS, fitness, algorithm="umbge", seed=1)
    assert (result.stop_reason, result.program) == ("interrupted", max(calls, key=len))


def test_a_winner_that_scores_differently_at_the_end_is_reported():
    noise = random.Random(1)
    result = solve(WORDS, lambda text: noise.random(), seed=1, evaluations=300)
    assert any("noisy = True" in note for note in result.notes)
    assert not solve(WORDS, len, seed=1, evaluations=300).notes


def test_a_run_says_when_it_presses_against_a_limit():
    result = solve(WORDS, len, maximize=True, max_size=20, seed=1, evaluations=500)
    assert any("max_size is 20" in note for note in result.notes)


def test_held_out_data_scores_only_the_final_programs():
    tested = []
    result = solve(WORDS, errors, test=lambda text: tested.append(text) or 7, seed=1, target=0)
    assert result.test == 7
    assert sorted(tested) == sorted(each.program for each in result.front)


def test_solve_prints_and_writes_nothing(capfd, tmp_path):
    solve(WORDS, len, evaluations=50)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "cdpmge"}, "Did you mean 'cdpmbge'"),
        ({"populaton": 5}, "Did you mean 'population'"),
        ({"population": 1}, "population must be a whole number from 2"),
        ({"evaluations": 0}, "evaluations must be"),
        ({"seed": -1}, "seed must be"),
        ({"target": "Hello"}, "target, the fitness at which to stop, must be a number"),
        ({"max_depth": 0}, "shallowest program has depth 1"),
        ({"max_size": 1}, "smallest program has 2 nodes"),
        ({"initial": "aaaa", "max_size": 4}, "Initial program 1 has 8 nodes"),
        ({"algorithm": "cdpmbge", "parent": "grand"}, "parent must be one of"),
        ({"algorithm": "gp", "objectives": ["a", "b"]}, "need auto"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        solve(WORDS, len, **options)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_a_noisy_program_that_mostly_fails_does_not_win(bad):
    noise = random.Random(1)

    def fitness(text):
        return 1 + noise.random() if "a" not in text else 0 if noise.random() < 0.1 else bad

    result = solve(WORDS, fitness, noisy=True, target=0.5, seed=1, evaluations=3000)
    assert not result.solved
    assert "a" not in result.program


def test_infinite_and_huge_scores_are_scores():
    assert solve(WORDS, lambda text: np.inf, noisy=True, evaluations=100).fitness == np.inf
    result = solve(WORDS, lambda text: 10**400 * (text == "a"), maximize=True, seed=1, target=5)
    assert (result.program, result.fitness, result.failures) == ("a", np.inf, [])


def test_a_plain_penalty_among_errors_is_worst_on_every_case():
    def run(penalty):
        def fitness(text):
            return penalty if len(text) > 8 else errors(text)

        return solve(WORDS, fitness, aggregate=np.mean, seed=1, target=0).solved_at

    assert run(1.0) < 3 * run([1.0] * 7)


def test_told_scores_past_the_first_solution_are_not_lost():
    search = Search("<s> ::= <int:0..999>", seed=1, target=5, evaluations=9)
    programs = search.ask()
    search.tell([5, 0] + [9] * (len(programs) - 2))
    assert (search.program, search.fitness) == (programs[1], 0)


def test_the_last_leaders_of_a_downsampled_run_are_scored_on_every_case():
    for seed in range(4):
        sampled = []

        def fitness(text, cases, sampled=sampled):
            sampled.append(random.Random(text).random())
            return np.full(len(cases), sampled[-1])

        result = solve(WORDS, fitness, cases=1000, aggregate=np.max, seed=seed, evaluations=200)
        assert result.fitness <= sorted(set(sampled))[1]
