import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import InputError
from grammarevo.evaluation.expressions import OPERATIONS
from grammarevo.tabular.encoding import learn_encoding
from grammarevo.tabular.model import FormulaModel

TABLE = pd.DataFrame(
    {
        "a": [0.0, 0.5, -0.25, 0.75, 2.0, -3.0, 0.0],
        "b": [0.0, 0.0, 0.375, 0.75, -1.0, 2.0, 1.5],
        "flow rate": [1.0, 2.0, np.nan, 0.0, -1.0, 4.0, 3.0],
    }
)


def model_of(*texts, table=TABLE, classes=(), functions=None):
    encoding = learn_encoding(table, np.arange(len(table)), [])
    baseline = (1 / len(classes),) * len(classes) if classes else (0.0,)
    return FormulaModel(texts, texts, 1, encoding, classes, baseline, functions or {})


def by_python(model, table, by_name=True):
    namespace = {}
    exec(model.to_python(by_name), namespace)
    return namespace["predict"](table)


def check_values(text):
    model = model_of(text)
    X = model.encoding.apply(TABLE)
    expected = model.outputs(X)[:, 0]
    np.testing.assert_allclose(by_python(model, TABLE), expected, rtol=1e-14)
    function = sympy.lambdify(sympy.symbols(model.encoding.names), model.to_sympy(), "numpy")
    with np.errstate(all="ignore"):
        values = np.broadcast_to(function(*X.T), len(X))
    finite = np.isfinite(expected)
    np.testing.assert_allclose(values[finite], expected[finite], rtol=1e-9, atol=1e-12)
    assert model.to_latex()


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_exports_with_its_values(name):
    call = f"{name}({', '.join(['a', 'b', 'flow_rate'][: OPERATIONS[name].arity])})"
    check_values(f"{call} + {call}*0.1234567890123456")


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - a)/(2*b + 0.5)",
        "(-2)**2*a - -b**2 + (-a)**2 + (a**2)**3 + 2**-a",
        "pdiv(a, 0) + pdiv(1, 0) + pdiv(a, b - b) + rlog(a - a)",
        "exp(400.5*b - 800.5)",
        "(a > b) + (a > 0) - (not b)",
        "a if (a > b) > 0.5 else -1",
        "min(a > b, 0.5)",
        "2.5",
    ],
)
def test_awkward_formulas(text):
    check_values(text)


_FORMS = ["({} + {})", "({} - {})", "{}*{}", "-{}", "({})**2", "aq({}, {})", "plog({})"]
_FORMS += ["psqrt({})", "sin({})", "pdiv({}, {})", "max({}, {})", "where({} > a, {}, b)"]


@given(
    st.recursive(
        st.sampled_from(["a", "b", "flow_rate", "2", "-0.75"]),
        lambda inner: st.builds(str.format, st.sampled_from(_FORMS), inner, inner),
        max_leaves=6,
    )
)
def test_generated_formulas(text):
    check_values(text)


def test_the_python_module_encodes_and_decides():
    table = pd.DataFrame(
        {
            'it\'s """': ["n\\", "s'", "n\\", "s'", None],
            "ok": pd.Categorical([True, False, False, True, False]),
            "when": pd.to_datetime(["2024-01-01", None, "2024-01-09", "2024-01-02", "2024-01-03"]),
        }
    )
    texts = ("2*it_s_is_n", "when - 45293", "3*ok_is_true - 0.5")
    model = model_of(*texts, table=table, classes=("x", "y'", "z"))
    winners = model.predictions(model.outputs(model.encoding.apply(table)))
    assert by_python(model, table).tolist() == ["z", "y'", "y'", "z", "y'"]
    assert winners.tolist() == [2, 1, 1, 2, 1]
    assert len(model.to_sympy()) == 3


def test_the_python_module_takes_an_array():
    values = by_python(model_of("np.cbrt(b)*flow_rate"), TABLE.to_numpy(), by_name=False)
    np.testing.assert_allclose(values, np.cbrt(TABLE["b"]) * TABLE["flow rate"].fillna(1.5))


def test_latex():
    latex = model_of("0.5*flow_rate/sqrt(a)").to_latex()
    assert latex == r"\frac{0.5 \cdot \mathrm{flow\_rate}}{\sqrt{a}}"


def test_a_users_function_is_named_in_sympy_and_refused_in_python():
    model = model_of("mine(a)", functions={"mine": lambda a: a})
    assert str(model.to_sympy()) == "mine(a)"
    with pytest.raises(InputError, match="mine"):
        model.to_python()
