import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import scale

from grammarevo import InputError
from grammarevo.evaluation.expressions import parse_formula
from grammarevo.tabular import GrammarClassifier, GrammarRegressor
from grammarevo.tabular.choosing import choose
from grammarevo.tabular.encoding import learn_encoding
from grammarevo.tabular.formulas.linear import ridge
from grammarevo.tabular.model import FormulaModel


def chosen(texts, x, y, classes=()):
    encoding = learn_encoding(pd.DataFrame({"x": x}), np.arange(len(x)), [])
    front = [
        FormulaModel((t,), (t,), len(parse_formula(t, ["x"])), encoding, classes, (0.5,))
        for t in texts
    ]
    return texts.index(choose(front, [], x[:, None], y).text)


def polynomial(x, y, degree):
    weights = np.polyfit(x, y, degree)[::-1].tolist()
    return " + ".join(repr(weight) + "*x" * power for power, weight in enumerate(weights))


def test_a_real_term_is_kept_and_noise_is_not_fitted():
    x = np.linspace(-1, 1, 200)
    y = x + 0.3 * x**2 + np.random.default_rng(0).normal(0, 0.1, 200)
    assert chosen([polynomial(x, y, degree) for degree in range(8)], x, y) == 2


def test_a_curve_through_every_point_of_a_tiny_table_is_not_chosen():
    x = np.linspace(-1, 1, 6)
    y = x + np.random.default_rng(0).normal(0, 0.1, 6)
    assert chosen([polynomial(x, y, degree) for degree in range(6)], x, y) == 1


def test_rounding_error_buys_no_nodes():
    x = np.linspace(1, 2, 1000)
    assert chosen(["0.3333333333*x", "0.3333333333*x + 5e-11", "x/3 + 0*x"], x, x / 3) == 0


def test_a_classifier_gives_way_to_a_smaller_one_only_if_that_is_as_good():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)

    def drawn(odds):
        return (rng.random(len(x)) < 1 / (1 + np.exp(-odds))).astype(int)

    assert chosen(["1.7*x", "2*x + 0"], x, drawn(2 * x), classes=(0, 1)) == 0
    rare = drawn(3 * np.tanh(x) - 4)
    assert chosen(["-2.3", "3*tanh(x) - 4"], x, rare, classes=(0, 1)) == 1


@pytest.mark.parametrize("spike", ["{gap!r}/(x - {near!r})", "30*exp(400*(x - 1))"])
def test_a_formula_that_runs_wild_to_fit_an_outlier_is_not_chosen(spike):
    x = np.linspace(0, 1, 300)
    y, row = x + np.random.default_rng(0).normal(0, 0.3, 300), 150 if "gap" in spike else -1
    y[row] += 30
    assert chosen(["x", "x + " + spike.format(gap=3e-3, near=float(x[row]) - 1e-4)], x, y) == 0


def test_a_law_may_leave_the_range_of_the_target():
    x = np.exp(np.random.default_rng(0).normal(size=300))
    y = x**3 * np.random.default_rng(1).normal(1, 0.01, 300)
    assert chosen([repr(float(y.mean())), "x**3"], x, y) == 1


def test_many_weak_columns_do_as_well_as_in_a_linear_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_500, 120))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    quick = {"evaluations": 3_000, "random_state": 0}
    regressor = GrammarRegressor(**quick).fit(X[:500], y[:500])
    assert regressor.score(X[500:], y[500:]) > 0.98
    assert "linear" in regressor.notes_[0]
    labels = X[:, :20].sum(axis=1) > 0
    classifier = GrammarClassifier(**quick).fit(X[:200, :20], labels[:200])
    assert classifier.score(X[200:, :20], labels[200:]) > 0.9


def test_logistic_regression_is_scikit_learn_s():
    rng = np.random.default_rng(0)
    X = scale(rng.normal(size=(80, 4)))
    y = X @ [1, -2, 0.5, 0] + rng.normal(size=80) > 0.5
    ours, theirs = ridge(X.T, y * 1.0, classify=True), LogisticRegression(tol=1e-9).fit(X, y)
    np.testing.assert_allclose(ours.weights, theirs.coef_[0], atol=1e-3)
    left_out = cross_val_predict(theirs, X, y, cv=LeaveOneOut(), method="predict_proba")
    worse = 80 * (log_loss(y, left_out) - log_loss(y, theirs.predict_proba(X)))
    assert ours.optimism == pytest.approx(worse, rel=0.1)


def test_a_mistake_in_the_user_s_column_rule_is_reported():
    grammar = "<e> ::= <column>\n<column> ::= x0 | <slip>"
    with pytest.raises(InputError, match="<slip> is not defined"):
        GrammarRegressor(grammar, evaluations=100).fit(np.eye(4), np.arange(4))
