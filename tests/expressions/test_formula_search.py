"""Searching tables for formulas, with the default grammar and with a user's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import Grammar, RunError, parse_program, sample
from grammarevo.evaluation.expressions import evaluate_formula, parse_formula
from grammarevo.evaluation.expressions.formula import Language
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.sampling import draw
from grammarevo.tabular.formulas.default_grammar import default_grammar
from grammarevo.tabular.formulas.search import search_formulas
from grammarevo.tabular.formulas.text import written

NAMES = ["a", "b", "c"]
X = np.random.default_rng(0).uniform(1, 3, (200, 3))
NOISE = np.random.default_rng(1).normal(size=200)
GRAMMAR, _ = default_grammar(X, X[:, 0], NAMES)


def search(X, y, **options):
    return search_formulas(X, y, **{"seed": 1, "evaluations": 20_000, "n_jobs": 1, **options})


def outputs(formula, X, names=None):
    return np.array([evaluate_formula(text, X, names) for text in formula.expressions])


def test_a_derivation_is_as_large_as_its_formula():
    model = base_model(layout_of(GRAMMAR), 50, None)
    programs = draw(model, 200, np.random.default_rng(0), "ptc2")
    assert [len(parse_formula(text, NAMES)) for text in programs.texts()] == programs.sizes.tolist()


@given(st.integers(0, 10_000), st.lists(st.sampled_from([0, 1, -1, 0.5, -0.5, 2.25]), min_size=40))
def test_tidy_text_has_the_same_values_and_is_no_larger(seed, numbers):
    nodes = parse_formula(sample(GRAMMAR, seed=seed, max_size=30, method="ptc2")[0], NAMES)
    nodes = [
        node._replace(value=float(number)) if node.kind == "number" else node
        for node, number in zip(nodes, numbers)
    ]
    expected, text = Language(NAMES).evaluate(nodes, X.T), written(nodes, NAMES)
    if (np.abs(expected) < 1e6).all():
        np.testing.assert_allclose(evaluate_formula(text, X, NAMES), expected, atol=1e-6)
        assert len(parse_formula(text, NAMES)) <= len(nodes)


def test_a_law_is_found_exactly_and_written_simply():
    found = search(X, 3 * X[:, 0] / np.sqrt(X[:, 2]), names=NAMES, evaluations=100_000)
    assert found.front[-1].expressions[0] in ("3*a/sqrt(c)", "3/sqrt(c)*a")
    assert found.results[0].solved
    assert found.results[0].evaluations < 100_000


def test_the_front_is_ordered_honest_and_repeatable():
    y = X[:, 0] * np.sin(X[:, 1]) + 0.1 * NOISE
    found = search(X, y, max_size=20)
    sizes, losses = [each.size for each in found.front], [each.loss for each in found.front]
    assert sizes == sorted(set(sizes))
    assert sizes[-1] <= 20
    assert losses == sorted(losses, reverse=True)
    assert losses == pytest.approx([np.mean((outputs(each, X) - y) ** 2) for each in found.front])
    assert search(X, y, max_size=20, n_jobs=2).front == found.front


@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (1e30, 0), (3600, 1.7e9)])
def test_extreme_columns_and_targets_are_fitted(unit, origin):
    table, y = origin + unit * X, origin + unit * (X[:, 0] * X[:, 1])
    best = search(table, y, evaluations=60_000).front[-1]
    assert np.std(outputs(best, table) - y) < 1e-5 * y.std()


def test_a_wide_table_is_fitted_as_well_as_by_linear_regression():
    rng = np.random.default_rng(2)
    table = rng.normal(size=(600, 60))
    y = table[:, :30] @ rng.uniform(1, 3, 30) + rng.normal(size=600)
    assert search(table, y, evaluations=3_000).front[-1].loss < 1.1


def test_there_are_linear_formulas_of_the_useful_columns_and_of_all():
    table = np.random.default_rng(4).normal(size=(200, 8))
    y = table[:, :3] @ [3.3, -2.2, 1.4] + NOISE
    picked, whole = search(table, y, evaluations=2_000).linear
    assert 3 <= picked.picked < 8
    assert picked.formula.size < whole.formula.size == 33
    assert whole.formula.loss <= picked.formula.loss * 1.01 < NOISE.var() * 1.02
    assert 4 < whole.optimism < 14  # about one nat for each constant
    assert len(search(table, y, evaluations=2_000, max_size=20).linear) == 1


def test_ctrl_c_leaves_a_formula_for_every_class():
    pressed = []

    def press_once(search):
        if not pressed:
            pressed.append(True)
            raise KeyboardInterrupt

    y = np.digitize(X[:, 0], [1.5, 2.5])
    found = search(X, y, task="classification", evaluations=10**9, callbacks=press_once)
    assert found.results[0].stop_reason == "interrupted"
    assert len(found.front[-1].expressions) == 3


def test_a_long_table_is_sampled_and_says_so():
    table = np.random.default_rng(3).uniform(1, 3, (30_000, 2))
    found = search(table, table[:, 0] / table[:, 1])
    assert found.front[-1].expressions == ("x0/x1",)
    assert "sample of 4,096 rows" in found.notes[-1]


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_get_log_odds(classes):
    y = np.digitize(X[:, 0] * X[:, 1] + 0.1 * NOISE, [3, 5][: classes - 1])
    best = search(X, y, task="classification", evaluations=60_000).front[-1]
    odds = outputs(best, X)
    assert len(odds) == (1 if classes == 2 else 3)
    assert np.mean((odds[0] > 0 if classes == 2 else odds.argmax(axis=0)) == y) > 0.93
    assert 0 < best.loss < 0.2 * len(odds)


def test_a_users_grammar_is_kept_and_the_scaling_is_stated():
    grammar = Grammar.from_text("<e> ::= <e>*<e> | sin(<float:0..4>*<v>) | <v>\n<v> ::= a | b")
    y = 100 * X[:, 0] * np.sin(1.7 * X[:, 1]) + 5
    found = search(X, y, names=NAMES, grammar=grammar, max_size=12)
    for formula in found.front:
        assert str(parse_program(grammar, formula.programs[0])) in formula.expressions[0]
        assert formula.size <= 12
    np.testing.assert_allclose(outputs(found.front[-1], X, NAMES)[0], y, atol=0.01)
    assert any("slope" in note for note in found.notes)


@pytest.mark.parametrize(
    ("table", "y"), [(X, np.full(200, 4.5)), (0 * X, NOISE), (X[:1], NOISE[:1])]
)
def test_a_table_with_nothing_to_find_gets_its_mean(table, y):
    np.testing.assert_allclose(outputs(search(table, y).front[0], table), y.mean(), atol=0.02)


def test_a_grammar_with_no_finite_program_is_an_error():
    with pytest.raises(RunError, match="finite value in every row"):
        search(X, NOISE, grammar=Grammar.from_text("<e> ::= log(-x0) | log(-x1)"), evaluations=500)
