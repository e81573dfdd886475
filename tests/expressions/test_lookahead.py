"""Work that is done ahead on other threads."""

from contextlib import closing

import numpy as np
import pytest

from grammarevo import FormulaFitness, Grammar, solve
from grammarevo.algorithms.auto import islands
from grammarevo.evaluation.lookahead import Lookahead


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_right_guesses_are_done_once(threads):
    done = []

    def work(job):
        done.append(job)
        return -job

    with closing(Lookahead(work, threads)) as ahead:
        results = [ahead.result(job, range(job + 1, 200)) for job in range(200)]
    assert results == [-job for job in range(200)]
    assert sorted(done) == list(range(200))


def test_a_wrong_guess_is_never_the_answer():
    with closing(Lookahead(str, 3)) as ahead:
        jobs = [0, 1, 7, 8, 9, 3, 3, 4]
        assert [ahead.result(job, range(job + 1, 20)) for job in jobs] == list(map(str, jobs))


X = np.random.default_rng(0).uniform(1, 2, (10_000, 2))
Y = np.sin(2.3 * X[:, 0]) * X[:, 1] ** 1.7
SUMS = "<e> ::= (<e> + <e>) | <e>*<e> | (<e> - <e>) | sin(<e>) | x0 | x1"


def test_programs_bred_ahead_are_scored_even_if_their_line_ends(monkeypatch):
    monkeypatch.setattr(islands, "MAIN_PATIENCE", 3)
    grammar, seen = Grammar.from_text("<e> ::= x0*1<d><d><d>\n<d> ::= GE_RANGE:10"), set()
    result = solve(grammar, FormulaFitness(X, Y), seed=1, population=32, solved=seen.add)
    assert (result.stop_reason, len(seen)) == ("exhausted", 1_000)


@pytest.mark.parametrize(("constants", "first"), [("", 2_300), (" | <float:-5..5>", 1_700)])
def test_a_budget_that_cuts_a_generation_leaves_no_trace_when_extended(tmp_path, constants, first):
    def run(**options):
        grammar, fitness = Grammar.from_text(SUMS + constants), FormulaFitness(X, Y, threads=2)
        size = 2_000 if constants else 500
        result = solve(grammar, fitness, seed=1, population=size, max_size=40, **options)
        return result.program, result.fitness_calls, result.grammar

    run(evaluations=first, out=tmp_path)
    assert run(evaluations=8_000, out=tmp_path, resume=True) == run(evaluations=8_000)
