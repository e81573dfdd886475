"""A noisy run reports what is true. benchmarks/noise.py makes these runs by the hundred."""

import collections
import itertools

import numpy as np
import pytest
from noises import KINDS, simulate
from runs_support import GRAMMAR, distance, essence

from grammarevo import solve


@pytest.mark.parametrize("kind", KINDS)
def test_a_target_that_no_program_meets_is_not_solved_and_the_mean_is_not_flattered(kind):
    runs = [simulate(kind, 0.25, seed, 1_000) for seed in range(8)]
    assert not any(result.solved for result, _ in runs)
    error = sum(result.fitness - truth for result, truth in runs)
    assert abs(error) < 3.5 * sum(result.standard_error**2 for result, _ in runs) ** 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_a_target_that_is_met_is_found(kind):
    result, truth = simulate(kind, -1, 1, 20_000)
    assert result.solved and truth <= 0


def test_a_program_that_always_gives_the_target_itself_solves_the_problem():
    rng = np.random.default_rng(1)

    def fitness(program):
        return 1.0 if program == "3" else float(rng.random() < 0.5)

    result = solve("<n> ::= <int:0..9>", fitness, noisy=True, maximize=True, target=1, seed=1)
    assert (result.program, result.fitness, result.solved) == ("3", 1, True)


def test_the_reported_fitness_comes_from_the_last_calls_alone():
    calls, rng = [], np.random.default_rng(1)

    def fitness(program):
        calls.append((program, rng.normal()))
        return calls[-1][1]

    result = solve("<n> ::= 1 | 2 | 3", fitness, noisy=True, evaluations=400, seed=1)
    last = list(itertools.takewhile(lambda call: call[0] == result.program, reversed(calls)))
    scores = np.array([score for _, score in last[:20]])
    assert "mean of 20 calls" in result.notes[0]
    assert result.fitness == pytest.approx(scores.mean())
    assert result.standard_error == pytest.approx(scores.std(ddof=1) / 20**0.5)


def test_a_noisy_front_keeps_its_trade_offs():
    def fitness(program, rng):
        return int(program) + rng.normal(0, 0.1), -int(program) + rng.normal(0, 0.1)

    result = solve("<n> ::= <int:0..29>", fitness, objectives=["a", "b"], evaluations=300, seed=1)
    assert len(result.front) >= 10 and result.program == "0"


def episode(program, rng):
    return distance(program) * rng.exponential()


def test_a_fitness_with_rng_repeats_from_the_seed_with_any_workers():
    keywords = {"seed": 1, "evaluations": 500, "max_size": 60, "test": episode}
    here = solve(GRAMMAR, episode, **keywords)
    assert here.standard_error > 0
    assert essence(solve(GRAMMAR, episode, workers=3, **keywords)) == essence(here)
    assert solve(GRAMMAR, episode, **keywords | {"seed": 2}).fitness != here.fitness


def test_rivals_share_episodes_and_the_estimate_has_new_ones():
    programs = collections.defaultdict(list)

    def fitness(program, rng):
        programs[draw := rng.random()].append(program)
        return distance(program) + draw

    solve(GRAMMAR, fitness, seed=1, evaluations=1_000, max_size=60)
    episodes = list(programs.values())
    assert len(set(episodes[0])) >= 16
    assert all(len(set(each)) == len(each) for each in episodes[-10:])
    assert len(episodes) > 50


def test_with_noisy_false_every_call_has_the_same_episode():
    draws = set()
    solve(GRAMMAR, lambda _, rng: draws.add(rng.random()) or 1, noisy=False, evaluations=100)
    assert len(draws) == 1


def test_an_rng_parameter_with_a_default_is_the_users_own():
    result = solve(GRAMMAR, lambda program, rng=7: rng, evaluations=20)
    assert (result.fitness, result.standard_error) == (7, None)
