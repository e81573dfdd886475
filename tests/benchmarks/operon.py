"""Formula search beside Operon (pip install pyoperon), in one run.

    GRAMMAREVO_DATA=FOLDER python tests/benchmarks/operon.py [--quick] [PART ...]

speed     node-rows a second over whole searches on one core, without and with constant tuning;
          the median of five seeds
cores     the whole time of one search on two threads and on one; the median of five
accuracy  held-out R² on the regression tables in FOLDER/data/tables: 2.5 s against Operon's 5 s
million   peak memory and time of a fit to a million rows by 20 columns (needs no Operon)

Our node-rows are counted as they are run, so a formula that is dropped after one block of rows
counts for that block only. Operon's are its own counts of residual and Jacobian evaluations, times
the rows, times its programs' mean length. It shows only its last population, so the run is made
again, off the clock, and stopped a quarter and three quarters of the way through.
"""

import argparse
import os
import resource
import subprocess
import sys
import warnings
from pathlib import Path
from time import perf_counter

for variable in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ[variable] = "1"

import numpy as np  # noqa: E402

from grammarevo import FormulaFitness, Grammar, solve  # noqa: E402
from grammarevo.algorithms.formula_evolution import FormulaEvolution  # noqa: E402
from grammarevo.evaluation.expressions import parse_formula  # noqa: E402
from grammarevo.tabular.formulas.default_grammar import default_grammar  # noqa: E402
from grammarevo.tabular.formulas.search import SEARCH_ROWS  # noqa: E402

SYMBOLS = "add,sub,mul,div,sqrt,sin,tanh,exp,log,constant,variable"
GRAMMAR = """
<e> ::= (<e>+<e>) | (<e>-<e>) | (<e>*<e>) | (<e>/<e>) | sqrt(<e>) | sin(<e>) | tanh(<e>) | exp(<e>)
      | log(<e>) | x0 | x1 | x2 | x3 | x4 | 0.1 | 0.5 | 1.0 | 3.0 | 5.0
"""
SPLITS = 15
TABLES = "airfoil", "concrete", "yacht", "energy_heating", "wine_red"


def vladislavleva(rows):
    X = np.random.default_rng(0).uniform(0.05, 6.05, (rows, 5))
    return X, 10 / (5 + ((X - 3) ** 2).sum(axis=1))


def operon(seconds, seed, **options):
    from pyoperon.sklearn import SymbolicRegressor

    return SymbolicRegressor(
        allowed_symbols=SYMBOLS,
        max_time=seconds,
        generations=10**6,
        max_evaluations=10**12,
        random_state=seed,
        **options,
    )


def operon_rate(X, y, seconds, tuned, seed):
    """Node-rows a second, and the mean size."""
    model = operon(seconds, seed, optimizer_iterations=int(tuned), epsilon=0)
    started = perf_counter()
    model.fit(np.asfortranarray(X), y)
    seconds = perf_counter() - started
    stats, lengths = dict(model.stats_), []
    for share in 0.25, 0.75:
        model.set_params(generations=max(round(share * stats["generations"]), 1), max_time=10**6)
        lengths += [
            each.Genotype.Length for each in model.fit(np.asfortranarray(X), y).individuals_
        ]
    passes = stats["residual_evaluations"] + stats["jacobian_evaluations"]
    return passes * np.mean(lengths) * len(X) / seconds, np.mean(lengths)


def our_rate(X, y, tuned, threads=1, seed=0, **budget):
    """The same for `auto` on a plain grammar or, tuned, for the search that `fit` runs."""
    fitness = FormulaFitness(X, y, metric="mse", scale=not tuned, threads=threads)
    grammar = default_grammar(X, y, fitness.names)[0] if tuned else Grammar.from_text(GRAMMAR)
    algorithm = FormulaEvolution if tuned else None
    result = solve(grammar, fitness, algorithm=algorithm, seed=seed, max_size=50, **budget)
    return fitness.node_rows / result.seconds, np.mean([each.mean_size for each in result.history])


def load_kernels(tuned):
    for rows in 20, 1_024:
        our_rate(*vladislavleva(rows), tuned, evaluations=20_000)


def speed(quick):
    seconds = 1 if quick else 5
    print("| Rows | Tuning | Billion node-rows a second (mean size) | Operon | Ratio |")
    print("|---|---|---|---|---|")
    for tuned in False, True:
        load_kernels(tuned)
        for rows in [1_024] if quick else [20, 1_024, 100_000]:
            X, y = vladislavleva(rows)
            runs = [
                (
                    our_rate(X, y, tuned, seed=seed, time=seconds),
                    operon_rate(X, y, seconds, tuned, seed),
                )
                for seed in range(1 if quick else 5)
            ]
            ours, theirs = np.median(runs, axis=0)
            cells = " | ".join(f"{rate / 1e9:.2f} ({size:.0f})" for rate, size in (ours, theirs))
            print(
                f"| {rows:,} | {'yes' if tuned else 'no'} | {cells} | {ours[0] / theirs[0]:.2f} |"
            )


def cores(quick):
    from grammarevo.tabular import GrammarRegressor

    def by_solve(X, y, threads, budget):
        our_rate(X, y, False, threads, evaluations=budget)

    def by_estimator(X, y, threads, budget):
        GrammarRegressor(evaluations=budget, n_jobs=threads, random_state=0).fit(X, y)

    def seconds(search, *arguments):
        started = perf_counter()
        search(*arguments)
        return perf_counter() - started

    print("| Search | Rows | Seconds on one thread | On two | Ratio |\n|---|--:|--:|--:|--:|")
    for name, search in ("GrammarRegressor", by_estimator), ("auto", by_solve):
        search(*vladislavleva(1_024), 1, 20_000)
        for rows in [1_024] if quick else [1_024, 10_000, 100_000]:
            X, y = vladislavleva(rows)
            searched = rows if search is by_solve else min(rows, SEARCH_ROWS)
            budget = (20_000_000 if quick else 500_000_000) // searched
            times = [
                [seconds(search, X, y, threads, budget) for threads in (1, 2)]
                for _ in range(1 if quick else 5)
            ]
            one, two = np.median(times, axis=0)
            print(f"| {name} | {rows:,} | {one:.2f} | {two:.2f} | {one / two:.2f} |", flush=True)


def accuracy(quick):
    from sklearn.linear_model import LinearRegression
    from sklearn.metrics import r2_score
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from grammarevo.tabular import GrammarRegressor

    GrammarRegressor(time=0.1).fit(*vladislavleva(600))
    print("| Median test R² | grammarevo, 2.5 s | Most nodes | Operon, 5 s | Linear |")
    print("|---|---|---|---|---|")
    for name in TABLES[:1] if quick else TABLES:
        path = Path(os.environ["GRAMMAREVO_DATA"], "data", "tables", f"{name}.csv")
        table, scores, sizes = np.loadtxt(path, delimiter=",", skiprows=1), [], []
        for seed in range(1 if quick else SPLITS):
            X, X_test, y, y_test = train_test_split(table[:, :-1], table[:, -1], random_state=seed)
            ours = GrammarRegressor(time=2.5, max_size=50, n_jobs=1, random_state=seed)
            peer = operon(
                5,
                seed,
                optimizer_iterations=1,
                objectives=["r2", "length"],
                model_selection_criterion="mean_squared_error",
            )
            models = ours, make_pipeline(StandardScaler(), peer), LinearRegression()
            predictions = [model.fit(X, y).predict(X_test) for model in models]
            # A row where Operon's formula is undefined gets the mean, which spares it a failure.
            filled = [np.where(np.isfinite(each), each, y.mean()) for each in predictions]
            scores.append([r2_score(y_test, each) for each in filled])
            sizes.append(len(parse_formula(ours.program_, [f"x{i}" for i in range(X.shape[1])])))
        mine, theirs, linear = np.median(scores, axis=0)
        print(f"| {name} | {mine:.4f} | {max(sizes)} | {theirs:.4f} | {linear:.4f} |", flush=True)


MILLION = """
import sys, time, numpy as np
from grammarevo.tabular import GrammarRegressor
rng = np.random.default_rng(0)
X = rng.uniform(1, 5, (int(sys.argv[1]), 20))
y = X[:, 0] * np.sin(X[:, 7]) + X[:, 3] / X[:, 19] + rng.normal(0, 0.1, len(X))
GrammarRegressor(time=0.1).fit(X[:600], y[:600])
started = time.perf_counter()
model = GrammarRegressor(time=float(sys.argv[2]), random_state=0).fit(X, y)
seconds = time.perf_counter() - started
print(f"{len(X):,} rows, time={sys.argv[2]}: {seconds:.1f} s, {model.program_}")
"""


def million(quick):
    subprocess.run(
        [sys.executable, "-c", MILLION, *(["50000", "1"] if quick else ["1000000", "10"])],
        check=True,
    )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:,.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (million, speed, cores, accuracy)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        parts[part](arguments.quick)
        print(flush=True)
