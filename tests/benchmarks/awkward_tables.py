"""The chosen formula beside linear or logistic regression, on tables where a search overfits.

    python tests/benchmarks/awkward_tables.py [--quick] [--seed FIRST]

Each kind of table is drawn, or split, with ten seeds, and fitted with the default budget. The rule
for choosing was designed on these kinds of table, with seeds below 40.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from grammarevo.tabular import GrammarClassifier, GrammarRegressor

ROWS = 2_300
CLEARLY = 0.05


def tables(seed):
    """Each table's columns, its target, and how many of its first rows are for training."""
    rng = np.random.default_rng(seed)
    wide, noise = rng.normal(size=(ROWS, 150)), rng.normal(size=ROWS)
    X, U = wide[:, :5], rng.uniform(1, 5, (ROWS, 4))
    line, outliers = X @ [1, 2, -1, 0.5, 0], 30 * (rng.random(ROWS) < 0.01)
    curve = 3 * X[:, 0] * X[:, 1] + X[:, 2] ** 2

    def bundled(load):
        columns, target = load(return_X_y=True)
        order = rng.permutation(len(target))
        return columns[order], target[order], int(0.7 * len(target))

    return {
        "Linear, 30 rows": (X, line + noise, 30),
        "Linear, 150 columns": (wide, wide.sum(axis=1) + noise, 1_000),
        "Linear, 1% outliers": (X, line + noise / 2 + outliers, 300),
        "Log-normal target": (X, np.exp(0.4 * line + 0.7 * noise), 300),
        "A curve, 1% outliers": (X, curve + noise / 2 + outliers, 300),
        "A law, 5% noise": (U, U[:, 0] * U[:, 1] / U[:, 2] ** 2 * (1 + noise / 20), 200),
        "Diabetes": bundled(datasets.load_diabetes),
        "Classes, 30 weak columns": (wide[:, :30], wide[:, :30].sum(axis=1) + noise > 0, 300),
        "Breast cancer": bundled(datasets.load_breast_cancer),
        "Wine, three classes": bundled(datasets.load_wine),
    }


def scores(name, seed):
    warnings.simplefilter("ignore")
    X, y, rows = tables(seed)[name]
    if y.dtype == float:
        ours, linear = GrammarRegressor(random_state=seed), LinearRegression()
    else:
        ours, linear = GrammarClassifier(random_state=seed), LogisticRegression()
    models = ours, make_pipeline(StandardScaler(), linear)
    return [each.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for each in models]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quick", action="store_true", help="one seed")
    parser.add_argument("--seed", type=int, default=40)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + (1 if arguments.quick else 10))
    print(f"| Table | Median | Worst | Linear's median | Behind by over {CLEARLY} |")
    print("|---|--:|--:|--:|--:|")
    for name in tables(0):
        ours, linear = np.array(Parallel(-1)(delayed(scores)(name, seed) for seed in seeds)).T
        figures = " | ".join(f"{x:.3g}" for x in (np.median(ours), ours.min(), np.median(linear)))
        print(f"| {name} | {figures} | {np.sum(ours < linear - CLEARLY)} |", flush=True)
