import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from grammarevo import InputError
from grammarevo.tabular import GrammarClassifier, GrammarRegressor

QUICK = {"evaluations": 5000, "max_size": 20, "random_state": 0}


@pytest.fixture
def X():
    return np.random.default_rng(0).uniform(1, 3, (120, 3))


@parametrize_with_checks([GrammarRegressor(**QUICK), GrammarClassifier(**QUICK)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_seed_fixes_the_fit_whatever_the_threads():
    X = np.random.default_rng(0).uniform(1, 3, (9_000, 2))  # enough for threads at every step
    y = np.sin(3 * X[:, 0]) / X[:, 1]
    fits = [GrammarRegressor(evaluations=15_000, random_state=0, n_jobs=n) for n in (None, 2, 5)]
    fronts = {(each.fit(X, y).program_, *(model.text for model in each.front_)) for each in fits}
    assert len(fronts) == 1


def test_a_data_frame_with_text_and_gaps(X):
    table = pd.DataFrame({"flow rate": X[:, 0], "class": np.where(X[:, 1] > 2.2, "big", "small")})
    y = 2 * table["flow rate"] + 5 * (table["class"] == "big")
    fitted = pickle.loads(pickle.dumps(GrammarRegressor(**QUICK).fit(table, y)))
    assert fitted.to_sympy().free_symbols == set(sympy.symbols("flow_rate class_is_big"))
    table.loc[0, "flow rate"] = np.nan
    np.testing.assert_allclose(fitted.predict(table)[1:], y[1:], rtol=1e-6)
    namespace = {}
    exec(fitted.to_python(), namespace)
    np.testing.assert_allclose(namespace["predict"](table), fitted.predict(table))


def test_grid_search_over_a_pipeline(X):
    labels = np.array(["low", "middle", "high"])[np.digitize(X[:, 0], [1.7, 2.3])]
    pipeline = make_pipeline(StandardScaler(), GrammarClassifier(**QUICK))
    search = GridSearchCV(pipeline, {"grammarclassifier__max_size": [5, 15]}, cv=2).fit(X, labels)
    assert search.best_score_ > 0.9
    assert len(search.best_estimator_[-1].to_sympy()) == 3


def test_your_own_grammar_and_function(X):
    grammar = "<e> ::= <column> | cube(<e>) | (<e> + <e>)"
    y = X[:, 0] ** 3 + X[:, 2]
    fitted = GrammarRegressor(grammar, functions={"cube": lambda a: a**3}, **QUICK).fit(X, y)
    assert fitted.model_.programs[0] in ("(cube(x0) + x2)", "(x2 + cube(x0))")


def test_a_row_with_no_value_gets_the_mean_and_a_warning(X):
    y = np.log(X[:, 0])
    fitted = GrammarRegressor("<e> ::= log(<column>)", **QUICK).fit(X, y)
    with pytest.warns(RuntimeWarning, match="no value in 1 row"):
        assert fitted.predict([[-1, 1, 1], [1, 1, 1]]) == pytest.approx([y.mean(), 0], abs=1e-6)


def test_noise_gets_a_small_formula(X):
    y = np.random.default_rng(1).normal(size=len(X))
    fitted = GrammarRegressor(evaluations=30_000, random_state=0).fit(X, y)
    assert fitted.model_.size <= 10 < fitted.front_[-1].size


@pytest.mark.parametrize("bad", [{"max_size": 0}, {"time": -1}, {"n_jobs": 0}, {"grammar": 3}])
def test_bad_parameters(X, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        GrammarRegressor(**bad).fit(X, X[:, 0])


def test_a_target_whose_squares_overflow_is_refused(X):
    with pytest.raises(InputError, match="Change its unit"):
        GrammarRegressor().fit(X, 1e200 * X[:, 0])


def test_a_model_is_unpickled_under_the_name_that_0_2_0_gave_it(X):
    model = GrammarRegressor(**QUICK).fit(X, X[:, 0]).model_
    old = pickle.dumps(model, protocol=0).replace(b"\nFormulaModel\n", b"\nModel\n")
    assert b"FormulaModel" not in old
    assert pickle.loads(old).text == model.text


def test_the_search_needs_no_extra():
    code = "import sys, grammarevo.tabular.formulas.search; "
    code += "assert not {'pandas', 'sklearn', 'sympy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
