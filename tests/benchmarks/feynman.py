"""Exact recovery of physics formulas from 1,000 noise-free rows, in 10 s each on one core.

    GRAMMAREVO_DATA=FOLDER python tests/benchmarks/feynman.py [--quick] [--half odd|even] [--seed N]

FOLDER/data/feynman.csv has the columns name, formula and ranges ("x:1..5 y:1..3"), from Udrescu
and Tegmark's Feynman set. The formula that GrammarRegressor chooses is recovered if SymPy finds it
equal to the true one once constants are rounded. A search ends early when its fit is exact.

The search was designed with the odd rows in view. The even ones were kept aside.
"""

import argparse
import csv
import multiprocessing
import os
from pathlib import Path
from time import perf_counter

import numpy as np
import sympy

from grammarevo.evaluation.expressions import evaluate_formula
from grammarevo.tabular import GrammarRegressor

ROWS, SECONDS, PATIENCE = 1_000, 10, 20


def rounded(expression):
    """Every constant, pi included, as the nearest simple fraction or to six digits."""
    expression = expression.subs(sympy.pi, sympy.pi.evalf()).evalf()
    numbers = expression.atoms(sympy.Float)
    return expression.xreplace({each: _simple(each) for each in numbers})


def _simple(number):
    fraction = sympy.Rational(float(number)).limit_denominator(64)
    return fraction if abs(fraction - number) < 1e-6 else sympy.Rational(f"{float(number):.6g}")


def equal(found, truth, names):
    """Whether the ratio simplifies to a number, and that number is 1 but for the rounding."""
    symbols = {name: sympy.Symbol(name, positive=True) for name in names}
    by_place = {f"x{place}": symbols[name] for place, name in enumerate(names)}
    ratio = rounded(sympy.sympify(found, by_place)) / rounded(sympy.sympify(truth, symbols))
    ratio = sympy.simplify(ratio)
    return bool(ratio.is_number and abs(ratio - 1) < 1e-4)


def proven(found, truth, names):
    """`equal`, in a process that is given up on if SymPy takes too long."""
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(equal, (found, truth, names)).get(PATIENCE)
        except multiprocessing.TimeoutError:
            return False


def recover(row, seconds, seed):
    rng, spans = (
        np.random.default_rng(seed),
        dict(each.split(":") for each in row["ranges"].split()),
    )
    X = np.column_stack(
        [rng.uniform(*map(float, span.split("..")), ROWS) for span in spans.values()]
    )
    y = evaluate_formula(row["formula"], X, list(spans))
    started = perf_counter()
    model = GrammarRegressor(time=seconds, n_jobs=1, random_state=seed).fit(X, y)
    seconds = perf_counter() - started
    close = np.std(model.predict(X) - y) < 1e-5 * y.std()
    recovered = close and proven(model.program_, row["formula"], list(spans))
    verdict = "recovered" if recovered else "close only" if close else "missed"
    print(f"{row['name']:10} {verdict:10} {seconds:5.1f} s  {model.program_[:100]}", flush=True)
    return recovered


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="three formulas, 1 s each")
    parser.add_argument("--half", choices=["odd", "even"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    text = Path(os.environ["GRAMMAREVO_DATA"], "data", "feynman.csv").read_text()
    rows = list(csv.DictReader(text.splitlines()))
    rows = rows[arguments.half == "even" :: 2] if arguments.half else rows
    rows, seconds = (rows[:3], 1) if arguments.quick else (rows, SECONDS)
    GrammarRegressor(time=0.1).fit(np.arange(ROWS)[:, None], np.arange(ROWS))  # load the kernels
    count = sum(recover(row, seconds, arguments.seed) for row in rows)
    print(f"Recovered {count} of {len(rows)} ({count / len(rows):.0%})")
