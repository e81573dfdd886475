"""Scores of whole populations: metrics, scaling, bits, tuning, threads and the NumPy path."""

import itertools
import pickle
import threading

import numpy as np
import pytest

from grammarevo import FormulaFitness, Grammar, InputError, parse_program, solve
from grammarevo.algorithms.formula_evolution import FormulaEvolution
from grammarevo.evaluation.compiled import MOST_TUNING
from grammarevo.evaluation.expressions import evaluate_formula
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.sampling import draw

ARITHMETIC = (
    "<e> ::= <e>+<e> | <e>*<e> | (<e>-<e>) | aq(<e>,<e>) | tanh(<e>) | x0 | x1 | <float:-3..3>"
)
X = np.random.default_rng(0).uniform(0.5, 2, (700, 2))


def population(bnf, count=60):
    model = base_model(layout_of(Grammar.from_text(bnf)), 25, None)
    return draw(model, count, np.random.default_rng(0), "ptc2")


def assert_scores_are_the_reference(fitness, programs, tune=False):
    found = fitness.evaluate(programs, tune)
    expected = [fitness(text) for text in (found.tuned or programs).texts()]
    np.testing.assert_allclose(found.fitness, expected, rtol=1e-3)
    assert found.fitness.min() == pytest.approx(min(expected), rel=1e-9)
    return found


@pytest.mark.parametrize("metric", ["rmse", "mse", "mae", "errors", "hinge"])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("tune", [False, True])
def test_compiled_scores_are_those_of_the_printed_formula(metric, scale, tune):
    y = X[:, 0] > X[:, 1] ** 2 if metric in ("errors", "hinge") else X[:, 0] / X[:, 1]
    fitness = FormulaFitness(X, y, metric=metric, scale=scale)
    assert_scores_are_the_reference(fitness, population(ARITHMETIC), tune)


def test_metrics_have_their_usual_values():
    X, y = [0.2, 0.9, 2.6, 1.0], [0, 1, 2, 3]
    assert FormulaFitness(X, y, metric="mae")("x") == pytest.approx(2.9 / 4)
    assert FormulaFitness(X, y)("x") == pytest.approx(np.sqrt(4.41 / 4))
    assert FormulaFitness(X, y, metric="errors")("x") == 2
    assert FormulaFitness(X, [0, 1, 1, 1], metric="hinge")("x") == pytest.approx(1.45 / 4)
    assert FormulaFitness(X, y)("log(x - 0.5)") == np.inf
    assert FormulaFitness(X, y, max_nodes=2)("x + x") == np.inf


@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (1e30, 0), (60, 1.7e9)])
def test_scaling_is_stated_and_survives_extreme_data(unit, origin):
    column, y = origin + unit * X[:, :1], 3 * X[:, 0] + 2
    fitness = FormulaFitness(column, y, scale=True)
    assert fitness.evaluate(population("<e> ::= x", 1), False).fitness[0] < 1e-7
    np.testing.assert_allclose(evaluate_formula(fitness.scaled("x"), column), y, rtol=1e-7)
    assert "slope" in fitness.notes[0]


@pytest.mark.parametrize("inputs", [3, 7, 12, 15])
def test_bit_parallel_scores_count_the_wrong_rows(inputs):
    rows = np.array(list(itertools.product([0, 1], repeat=inputs)))[1:]
    fitness = FormulaFitness(rows, rows.sum(axis=1) % 2 == 0)
    bnf = """<e> ::= nand(<e>, <e>) | (<e> ^ <e>) | (not <e>) | (<e> if <e> else <e>) | (<e> <= <e>)
                   | (<e> != <e>) | (<e> > <e>) | (<e> or <e>) | sub(<e>, <e>) | x0 | x1 | x2 | 1"""
    found = assert_scores_are_the_reference(fitness, population(bnf))
    assert fitness.engine.packed is not None
    np.testing.assert_array_equal(found.errors.sum(axis=1), found.fitness)
    assert not fitness.notes


TUNED = ["{c}*x0 + {c}*x1**2 + {c}", "{c}*sin({c}*x0) - x1/{c}", "exp({c}*x0)/({c} + x1)"]
TUNED += ["x0**{c} + {c}**x1", "aq({c}*x0, {c}*x1)", "arctan({c}*x0) + tanh({c}*x1)"]
TUNED += ["plog({c}*x0)*sqrt({c}+x1)", "cos(x0-{c}) + log(x1+{c})", "max(x0, {c}*x1) - -{c}"]


@pytest.mark.parametrize("shape", TUNED)
@pytest.mark.parametrize("scale", [False, True])
def test_tuning_recovers_constants(shape, scale):
    grammar = Grammar.from_text(f"<e> ::= {shape.format(c='<float:-9..9>')}")
    y = evaluate_formula(shape.format(c=1.25), X)
    programs = parse_program(grammar, shape.format(c=1.6)).population()
    fitness = FormulaFitness(X, 5 * y - 1 if scale else y, scale=scale)
    for _ in range(2):
        found = fitness.evaluate(programs, True)
        programs = found.tuned
    assert fitness(programs.texts()[0]) < 1e-4
    assert found.extra > 0


@pytest.mark.parametrize(
    "text", ["x0*x1 + <float:-3..3>**2*x0", "<float:1..3>e2*x0 + <float:0..1>"]
)
def test_a_tuned_constant_means_what_its_text_does(text):
    fitness = FormulaFitness(X, -4 * X[:, 0])
    assert_scores_are_the_reference(fitness, population(f"<e> ::= {text}", 10), tune=True)


def test_tuning_stays_in_the_language():
    bnf = "<e> ::= <float:0..1>*x0 + <int:1..3>*x1 + <d>.<d>\n<d> ::= 1 | 2"
    programs = population(bnf, 10)
    tuned = FormulaFitness(X, 50 * X[:, 0]).evaluate(programs, True).tuned
    for before, after in zip(programs.texts(), tuned.texts()):
        assert after.split("*", 1)[1] == before.split("*", 1)[1]
    assert max(float(text.split("*")[0]) for text in tuned.texts()) == 1


@pytest.mark.parametrize("algorithm", ["auto", "cdpmbge", FormulaEvolution])
def test_threads_change_nothing(algorithm):
    rows = np.tile(X, (10, 1))
    runs = []
    for threads in 1, 3:
        fitness = FormulaFitness(rows, np.sin(3 * rows[:, 0]), threads=threads)
        options = {"algorithm": algorithm, "population": 400, "max_size": 25, "seed": 1}
        result = solve(Grammar.from_text(ARITHMETIC), fitness, evaluations=9_000, **options)
        assert result.evaluations <= 9_000
        runs.append((result.program, result.fitness_calls, fitness.node_rows))
    assert runs[0] == runs[1]


def test_own_functions_are_called_on_the_run_s_own_thread_and_no_thread_is_left():
    callers, before = set(), threading.active_count()

    def mine(a):
        callers.add(threading.get_ident())
        return a + 1

    rows = np.tile(X, (30, 1))
    fitness = FormulaFitness(rows, rows[:, 0] ** 3, functions={"mine": mine}, threads=3)
    grammar = Grammar.from_text("<e> ::= (<e>*<e>) | mine(<e>) | x0 | x1")
    solve(grammar, fitness, population=200, evaluations=600, max_size=9, seed=1)
    assert callers == {threading.get_ident()}
    assert threading.active_count() == before


@pytest.mark.parametrize("metric", ["mse", "mae"])
def test_tuning_spends_no_more_than_the_loop_sets_aside(metric):
    fitness = FormulaFitness(X, 2 * np.sin(2.9 * X[:, 0]), metric=metric)
    programs = population("<e> ::= <float:-3..3>*sin(<float:-3..3>*x0)", 40)
    spent = [fitness.evaluate(programs.part(at, at + 1), True).extra for at in range(40)]
    assert 5 < max(spent) <= MOST_TUNING


@pytest.mark.parametrize("text", ["exp(100*x0)/exp(99*x0)", "sin(1e7*x0)", "exp(x0) + 1e-9"])
def test_float32_never_has_the_last_word_on_the_best_or_the_non_finite(text):
    fitness = FormulaFitness(X, np.exp(X[:, 0]))
    found = fitness.evaluate(population(f"<e> ::= {text}", 30), False)
    assert fitness.engine.rough is not None
    np.testing.assert_allclose(found.fitness, fitness(text), rtol=1e-6, atol=1e-13)


def halve(values):
    return values / 2


def test_own_functions_take_the_numpy_path_and_say_so():
    fitness = FormulaFitness(X, X[:, 0] / 4, functions={"sin": halve, "Exp": np.exp})
    fitness = pickle.loads(pickle.dumps(fitness))
    assert_scores_are_the_reference(fitness, population("<e> ::= Exp(x0) | x1"))
    assert not fitness.notes
    grammar = Grammar.from_text("<e> ::= sin(<e>) | np.cbrt(<e>) | x0 | x1")
    result = solve(grammar, fitness, seed=1, evaluations=2000, target=0)
    assert result.program == "sin(sin(x0))"
    assert any("NumPy" in note for note in result.notes)


@pytest.mark.parametrize("function", [float, lambda values: values[:3], lambda: 1])
def test_a_failing_function_is_named(function):
    fitness = FormulaFitness(X, X[:, 0], functions={"mine": function})
    with pytest.raises(InputError, match="The function mine failed"):
        fitness.evaluate(population("<e> ::= mine(x0)", 1), False)


def test_a_formula_too_deep_for_python_scores_infinity():
    text = "sin(" * 300 + "x0" + ")" * 300
    fitness = FormulaFitness(X, X[:, 0])
    assert (
        assert_scores_are_the_reference(fitness, population(f"<e> ::= {text}", 1)).fitness > 1e308
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X.T}, "X has 2 rows and y has 700"),
        ({"y": np.full(700, np.nan)}, r"y\[0\] is nan"),
        ({"X": [["a"]]}, "must be numbers"),
        ({"names": ["class", "b"]}, "'class' is not"),
        ({"names": ["a"]}, "2 different names"),
        ({"metric": "rsme"}, "Did you mean"),
        ({"metric": "hinge"}, "two classes"),
    ],
)
def test_bad_data_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        FormulaFitness(**{"X": X, "y": X[:, 0], **arguments})
