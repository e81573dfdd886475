"""A compiled fitness in a run: threads, breeding ahead, samples of cases, and saving."""

import numpy as np
import pytest
from runs_support import essence

from grammarevo import FormulaFitness, Grammar, solve
from grammarevo.algorithms.auto import islands
from grammarevo.storage import folder, journal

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


def test_workers_are_threads_and_change_nothing():
    def run(workers):
        fitness, grammar = FormulaFitness(X, Y), SUMS + " | <float:-5..5>"
        return solve(grammar, fitness, seed=1, evaluations=6_000, max_size=30, workers=workers)

    assert essence(run(1)) == essence(run(3))


def test_declared_cases_are_sampled_and_the_result_is_scored_on_all(monkeypatch):
    fitness, rows, on_cases = FormulaFitness(X, Y), set(), FormulaFitness.on_cases
    monkeypatch.setattr(
        FormulaFitness,
        "on_cases",
        lambda self, cases: rows.add(len(cases)) or on_cases(self, cases),
    )
    result = solve(SUMS, fitness, cases=len(X), seed=1, evaluations=2_000, max_size=30)
    assert rows == {256}
    assert result.fitness == fitness(result.program) < fitness("x0")


def test_expensive_compiled_scores_are_replayed_from_the_journal(monkeypatch):
    monkeypatch.setattr(journal, "EXPENSIVE", 0)
    monkeypatch.setattr(folder.RunFolder, "checkpoint", lambda _: None)

    def run(evaluations, **keywords):
        fitness, grammar = FormulaFitness(X, Y, threads=1), SUMS + " | <float:-5..5>"
        result = solve(grammar, fitness, seed=1, evaluations=evaluations, max_size=30, **keywords)
        return essence(result), fitness.node_rows

    whole, work = run(3_000)
    run(2_500, out="run")
    resumed, rest = run(3_000, out="run", resume=True)
    assert resumed == whole and rest < work / 2
