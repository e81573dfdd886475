"""Bosman and de Jong's Figure 4 over many seeds: the mean of each table that it shows.

python tests/benchmarks/learned_tables.py --out tables

With GRAMMAREVO_DATA set, each table of binary functions is also measured against the paper's.
"""

import argparse
import json
import os
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from grammarevo import sample, trace

PAPER = "papers/bosman-dejong-2004-grammar-transformations.txt"
BINARY = {"population": 10_000, "recombination": 0.9, "evaluations": 180_001}
RUNS = {
    "strict": ("binary_functions", 35, BINARY),
    "lenient": ("binary_functions", 35, BINARY | {"settings": {"lenient": True}}),
    "royal": ("royal_tree_e", 50, {"population": 100}),
}
SAMPLES = 2_000
LEAST_SHOWN = 0.02


def one_run(name, seed):
    """The table after the generation that the figure shows, and the run's other figures."""
    problem, generation, keywords = RUNS[name]
    (traced,) = trace(
        problem, algorithms="transform-eda", keep=[generation], seed=seed, **keywords
    ).values()
    result = traced.result
    (table,) = [each for each in traced.snapshots if each.generation <= generation][-1].tables
    rows = defaultdict(lambda: np.zeros(6))
    for row, shares in zip(table.rows, table.probabilities):
        rows[re.sub("[<>†]", "", row)][list(map(int, table.columns))] += shares
    run = {
        "table": {row: shares.tolist() for row, shares in rows.items()},
        "rules": len(table.rows),
        "generations": result.generations,
        "best": result.fitness,
        "mean": result.history[-1].mean,
    }
    if problem == "binary_functions":
        programs = map(str, sample(result.grammar, SAMPLES, seed=seed))
        run["B6 over one leaf"] = np.mean([right_is_b6_over_one_leaf(each) for each in programs])
    return run


def right_is_b6_over_one_leaf(program):
    """Whether the root's right child is B6 with one leaf, whichever rules spell that out."""
    root = eval(program, {"x": None} | {f"B{i}": lambda *two, i=i: (i, *two) for i in range(7)})
    return bool(root and root[2] and root[2][0] == 6 and root[2][1:].count(None) == 1)


def papers_table(folder):
    """The right half of the figure, with its rows named as ours are."""
    text = Path(folder, PAPER).read_text("utf-8").partition("Fig. 4. The")[0].rpartition("\tD\t")[2]
    table = {}
    for name, shares in re.findall(r"^(\S[^\t]*)\t\t([\d.\t]+)$", text, re.MULTILINE):
        table[re.sub("[$_]", "", name.replace("i_0", "x"))] = [*map(float, shares.split()), 0.0]
    return table


def distances(table, other):
    """The total variation distance between two tables, at depths 0 to 3."""
    absent = np.zeros(6)
    gaps = [np.subtract(table.get(row, absent), other.get(row, absent)) for row in table | other]
    return np.abs(gaps).sum(axis=0)[:4] / 2


def report(name, runs, paper):
    print(f"\n{name}, {len(runs)} runs")
    for figure in [each for each in runs[0] if each != "table"]:
        values = [run[figure] for run in runs]
        low, middle, high = np.quantile(values, [0, 0.5, 1])
        print(f"{figure}: mean {np.mean(values):.3f}, median {middle:g}, from {low:g} to {high:g}")
    found = Counter(row for run in runs for row in run["table"])
    for row in dict.fromkeys([*paper, *found]):
        mean = np.mean([run["table"].get(row, np.zeros(6)) for run in runs], axis=0)
        if row in paper or mean.max() >= LEAST_SHOWN:
            print(f"{row:28} in {found[row]:2} runs ", *(f"{share:.3f}" for share in mean))
    if paper:
        shared = np.mean([len(paper.keys() & run["table"].keys()) for run in runs])
        print(f"rules shared with the paper's {len(paper)}: mean {shared:.1f}")
        apart = np.array([distances(run["table"], paper) for run in runs])
        print("distance from the paper by depth, mean:", apart.mean(axis=0).round(2))
        print("distance from the paper by depth, least:", apart.min(axis=0).round(2))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=25)
    parser.add_argument("--out", type=Path, help="where each run is kept; it can be resumed")
    options = parser.parse_args()
    out = options.out or Path(tempfile.mkdtemp(prefix="tables-"))
    out.mkdir(parents=True, exist_ok=True)
    shared = os.environ.get("GRAMMAREVO_DATA")
    for name in RUNS:
        paths = {seed: out / f"{name}-{seed}.json" for seed in range(1, 1 + options.runs)}
        for seed, path in paths.items():
            if not path.exists():
                path.write_text(json.dumps(one_run(name, seed)))
        paper = papers_table(shared) if shared and name != "royal" else {}
        report(name, [json.loads(path.read_text()) for path in paths.values()], paper)


if __name__ == "__main__":
    main()
