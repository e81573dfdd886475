"""Accuracy of `grammarevo fit` on two classification tables, and its memory on a large table.

Run with GRAMMAREVO_DATA set. The budgets are evaluations, so the accuracies don't depend on load.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean
from time import monotonic

import numpy as np


def fit(*arguments):
    command = [sys.executable, "-m", "grammarevo", "fit", "--json", "--quiet", "--no-save"]
    return json.loads(subprocess.check_output([*command, *map(str, arguments)]))


def report(name, values):
    print(f"{name}: mean {mean(values):.4f} of {', '.join(f'{each:.4f}' for each in values)}")


def large_table(rows, seconds):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        with path.open("w") as file:
            file.write(",".join([*(f"c{index}" for index in range(20)), "y"]) + "\n")
            for _ in range(rows // 10_000):
                X = rng.uniform(1, 3, (10_000, 20))
                y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + rng.normal(0, 0.1, len(X))
                np.savetxt(file, np.column_stack([X, y]), "%.6f", ",")
        started = monotonic()
        found = fit(path, "--target", "y", "--time", seconds, "--seed", 1)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024  # Linux counts in KiB
    print(
        f"{rows:,} rows by 20 columns, --time {seconds}: {monotonic() - started:.1f} s in all, "
        f"peak {peak:.0f} MiB, held-out R² {found['held_out']['r2']:.4f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    data = Path(os.environ["GRAMMAREVO_DATA"], "data")
    budget = ("--evaluations", 2000) if quick else ()
    seeds = range(1, 2 if quick else 6)
    banknote = (data / "tables/banknote.csv", "--target", "y", *budget)
    report(
        "banknote, held out", [fit(*banknote, "--seed", s)["held_out"]["accuracy"] for s in seeds]
    )
    eeg = (data / "eeg/hand_vs_rest.csv", "--target", "label", "--groups", "run", "--folds", 12)
    found = [fit(*eeg, *budget, "--seed", seed)["cross_validation"] for seed in seeds]
    report("hand_vs_rest, each run left out", [each["scores"]["accuracy"] for each in found])
    large_table(*((20_000, 2) if quick else (1_000_000, 10)))


if __name__ == "__main__":
    main()
