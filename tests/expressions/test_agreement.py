"""The compiler and interpreter against Python's own reading of the text, in NumPy."""

import ast
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from grammarevo import InputError
from grammarevo.evaluation.expressions import OPERATIONS, FormulaFitness, evaluate_formula
from grammarevo.evaluation.expressions.compiler import compile_programs
from grammarevo.evaluation.expressions.interpreter import run_block, tape_for
from grammarevo.programs.rendering import Rendered

SPECIAL = [0.0, 1.0, 0.5, 2.0, 3.0, 0.1, np.pi, 1e-30, 1e30, 1.7e9, 710.0, 1e-310, 1e308, np.inf]
SPECIAL += [-value for value in SPECIAL] + [np.nan]
PAIRS = np.array(list(itertools.product(SPECIAL, repeat=2)))
HOSTILE = FormulaFitness(np.column_stack([PAIRS, PAIRS[::-1, 0]]), np.zeros(len(PAIRS)))


@njit
def _run(formula, columns, tape, out):
    for start in range(0, len(out), tape.shape[1]):
        run_block(formula, columns, start, tape)
        for row in range(min(tape.shape[1], len(out) - start)):
            out[start + row] = tape[len(formula) - 1, row]


def compiled_text(fitness, text):
    data, none = np.frombuffer(text.encode() + b"\0", np.uint8).copy(), np.empty(0, np.int64)
    code = compile_programs(
        Rendered(data, np.array([0, len(data)]), none, none), fitness.engine.tokens
    )
    return code.instructions[: code.sizes[0]]


def compiled(fitness, text, dtype=np.float64):
    columns = fitness.table.columns.astype(dtype)
    formula, out = compiled_text(fitness, f"1*({text})"), np.empty(len(fitness.table.target))
    assert len(formula), f"refused {text}"
    _run(formula, columns, tape_for(len(formula), columns.dtype), out)
    return out[: fitness.table.rows]


def rows_of(fitness):
    return fitness.table.columns[:, : fitness.table.rows].T


class FloatLiterals(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.Call(ast.Name("float64", ast.Load()), [node], [])


def by_python(text, X):
    tree = ast.fix_missing_locations(FloatLiterals().visit(ast.parse(text, mode="eval")))
    scope = {name: each.function for name, each in OPERATIONS.items()}
    scope |= {"np": np, "float64": np.float64, "x0": X[:, 0], "x1": X[:, 1], "x2": X[:, 2]}
    with np.errstate(all="ignore"):
        return eval(compile(tree, "formula", "eval"), scope) * np.ones(len(X))


def expressions(*forms):
    leaves = st.sampled_from(["x0", "x1", "x2", "2", "0", "0.5", "3.", ".25", "1e-30", "1E+22"])

    def extend(inner):
        return st.builds(str.format, st.sampled_from(forms), inner, inner, inner)

    return st.recursive(leaves, extend, max_leaves=24)


EXACT = ["{}+{}", "{} - {}", "{}*{}", "{}/{}", "-{}", "+{}", "({})", "np.sqrt({})", "pdiv({}, {})"]
EXACT += ["np.abs({})", "np.where({} < {}, {}, 2)", "np.square({})", "psqrt ({})"]


@settings(max_examples=300)
@given(expressions(*EXACT))
def test_exact_operations_agree_to_the_bit_on_hostile_values(text):
    expected = by_python(text, rows_of(HOSTILE))
    np.testing.assert_array_equal(compiled(HOSTILE, text), expected)
    np.testing.assert_array_equal(evaluate_formula(text, rows_of(HOSTILE)), expected)


TAME = FormulaFitness(np.random.default_rng(0).normal(0, 2, (300, 3)), np.zeros(300))
SMOOTH = ["{}+{}", "{}-{}", "{}*{}", "{}/{}", "-{}", "({})", "{}**{}", "{}**2", "aq({}, {})"]
SMOOTH += [name + "({})" for name in ("np.sin", "np.cos", "np.exp", "np.log", "plog", "np.tanh")]


@settings(max_examples=300)
@given(expressions(*SMOOTH))
def test_transcendental_expressions_agree_where_they_are_well_conditioned(text):
    X = rows_of(TAME)
    expected, nudged = by_python(text, X), by_python(text, X * (1 + 1e-13))
    steady = np.isclose(expected, nudged, rtol=1e-9, atol=0, equal_nan=True)
    found = compiled(TAME, text)
    assert np.isclose(found, expected, rtol=1e-7, atol=1e-10, equal_nan=True)[steady].all()


LOGIC = ["{} and {}", "{} or {}", "not {}", "({})", "{} if {} else {}", "{} & {}", "{} | {}"]
LOGIC += ["{} <= {}", "{} != {}", "{}>{}", "~{}", "{}+{}", "not({})", "-{}", "{}%{}", "{} {}"]


@settings(max_examples=500)
@given(expressions(*LOGIC))
def test_the_compiler_reads_logic_as_python_does_or_refuses_it(text):
    try:
        expected = evaluate_formula(text, rows_of(HOSTILE))
    except InputError:
        assert not len(compiled_text(HOSTILE, text))
        return
    comparisons = [each for each in ast.walk(ast.parse(text)) if isinstance(each, ast.Compare)]
    if all(len(each.ops) == 1 for each in comparisons):
        np.testing.assert_array_equal(compiled(HOSTILE, text), expected)
    else:
        assert not len(compiled_text(HOSTILE, text))


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_agrees_on_special_and_huge_arguments(name):
    rng = np.random.default_rng(1)
    wide = rng.normal(size=(3000, 3)) * 10 ** rng.uniform(-18, 18, (3000, 1))
    X = np.vstack([rows_of(HOSTILE), wide, rng.normal(0, 4, (3000, 3))])
    text = f"{name}({', '.join(['x0', 'x1', 'x2'][: OPERATIONS[name].arity])})"
    found = compiled(FormulaFitness(X, np.zeros(len(X))), text)
    tolerance = 1e-12 if name == "power" else 2e-15
    np.testing.assert_allclose(found, by_python(text, X), rtol=tolerance, atol=1e-322)


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "tanh", "plog", "sqrt"])
def test_float32_functions_agree_to_their_precision(name):
    values = np.concatenate(
        [np.linspace(-110, 110, 999), [0, 1e-42, 1e-9, np.inf, -np.inf, np.nan]]
    )
    X = np.tile(values.astype(np.float32)[:, None], 3)
    found = compiled(FormulaFitness(X, np.zeros(len(X))), f"{name}(x0)", np.float32)
    np.testing.assert_allclose(found, by_python(f"{name}(x0)", X), rtol=1e-6, atol=1e-44)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2**2", -4),
        ("2**-1**2", 0.5),
        ("2**3**2", 512),
        ("2**-1*4", 2),
        ("07.50+07", 14.5),
        ("x[0] + x[:, 1] * X[ :,2 ]", 7),
        ("speed*2 + µ", 5),
        ("(x0 < x1) + (x1 < x2)", 2),
        ("np.cos(np.pi) +\n  math.sqrt(4)", 1),
        ("if_(greater_than_or_equal(x0, x1), 5, sub(x2, 1))", 2),
    ],
)
def test_spellings_and_precedence(text, expected):
    X, names = [[1, 2, 3]], ["speed", "b", "µ"]
    assert evaluate_formula(text, X, names)[0] == expected
    assert compiled(FormulaFitness(X, [0], names=names), text)[0] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0 +", "not a Python expression"),
        ("sine(x0)", "Did you mean 'sin'"),
        ("x[3]", "not one of the 3 columns"),
        ("sin(x0, x1)", "takes 1 argument"),
        ("x0^2", r"Write a power with \*\*"),
        ("np.save(x0)", "not a known function"),
        ("__import__('os')", "not a known function"),
        ("[x0]", "not arithmetic"),
    ],
)
def test_a_bad_formula_is_refused_and_explained(text, message):
    assert not len(compiled_text(TAME, text))
    with pytest.raises(InputError, match=message):
        evaluate_formula(text, rows_of(TAME))
