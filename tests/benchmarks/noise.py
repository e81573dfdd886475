"""Noisy runs against the truth: false solutions, bias, and targets that are really met.

python tests/benchmarks/noise.py [--runs 200] [--evaluations 3000]
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from noises import KINDS, simulate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=200)
parser.add_argument("--evaluations", type=int, default=3_000)
arguments = parser.parse_args()

print("| Noise | Falsely solved | Bias, in standard errors | Within two | Solved, if met |")
print("|---|--:|--:|--:|--:|")
for kind in KINDS:
    seeds = range(1, arguments.runs + 1)
    missed = [simulate(kind, 0.25, seed, arguments.evaluations) for seed in seeds]
    met = [simulate(kind, -1, seed, arguments.evaluations) for seed in seeds]
    errors = np.array([result.fitness - truth for result, truth in missed + met])
    stated = np.array([result.standard_error for result, _ in missed + met])
    print(
        f"| {kind} | {sum(result.solved for result, _ in missed)} of {len(seeds)} "
        f"| {errors.mean() / (errors.std() / len(errors) ** 0.5):+.1f} "
        f"| {(abs(errors) <= 2 * stated).mean():.0%} "
        f"| {sum(result.solved and truth <= 0 for result, truth in met)} of {len(seeds)} |",
        flush=True,
    )
