import numpy as np
import pandas as pd

from grammarevo.evaluation.expressions import parse_formula
from grammarevo.tabular.choosing import choose
from grammarevo.tabular.encoding import learn_encoding
from grammarevo.tabular.model import Model


def chosen(texts, x, y, classes=()):
    encoding = learn_encoding(pd.DataFrame({"x": x}), np.arange(len(x)), [])
    front = [
        Model((t,), (t,), len(parse_formula(t, ["x"])), encoding, classes, (0.5,)) for t in texts
    ]
    return choose(front, x[:, None], y)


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
