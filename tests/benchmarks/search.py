"""How well the algorithms search: successes and evaluations, which don't depend on the machine.

python tests/benchmarks/search.py targets       auto on the bundled problems
python tests/benchmarks/search.py ingredients   auto without each of its ingredients
python tests/benchmarks/search.py unseen        every algorithm on three other problems
"""

import argparse
from pathlib import Path

import numpy as np

from grammarevo import load_problem, solve
from grammarevo.algorithms import ALGORITHMS
from grammarevo.evaluation.workers.spreading import spread_calls

TARGETS = {  # runs
    "hello": 20,
    "quartic": 100,
    "parity5": 100,
    "royal_tree": 100,
    "royal_tree_e": 25,
    "binary_functions": 25,
    "multiplexer11": 20,
    "santa_fe": 20,
    "median": 20,
    "smallest": 20,
    "count_odds": 3,
    "regex": 10,
}
STUDIED = ["hello", "quartic", "parity5", "binary_functions", "multiplexer11"]
INGREDIENTS = {
    "nothing": (),
    "the model (sample, regrow)": ("sample", "regrow"),
    "its contexts": ("contexts",),
    "explore": ("explore",),
    "wrap": ("wrap",),
    "swap": ("swap",),
    "crossover (cross, copy)": ("cross", "copy"),
    "hoist": ("hoist",),
    "lexicase": ("lexicase",),
    "adaptation": ("adaptation",),
    "scouts": ("scouts",),
    "restarts": ("restarts",),
    "novelty": ("novelty",),
}


def run(problem, options):
    result = solve(problem, **options)
    return result.solved_at or np.inf, result.fitness, result.test


def runs(problem, count, arguments, **options):
    """The evaluations to success (infinite for a failure), fitness and test score of each run."""
    seeds = range(arguments.first_seed, arguments.first_seed + (arguments.runs or count))
    jobs = [{"seed": seed, "evaluations": arguments.evaluations, **options} for seed in seeds]
    done = spread_calls(run, problem, jobs, workers=arguments.workers)
    return np.array([outcome for _, outcome in done], float).T


def cell(needed):
    median = np.median(needed)
    return f"{np.isfinite(needed).sum()}/{len(needed)}" + f", {median:,.0f}" * bool(median < np.inf)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def targets(arguments):
    row("Problem", "Solved, median evaluations", "Most", "Right on held-out tests")
    for name in arguments.problems or TARGETS:
        needed, _, test = runs(load_problem(name), TARGETS[name], arguments)
        most = needed[np.isfinite(needed)].max(initial=0)
        row(name, cell(needed), f"{most:,.0f}", "" if np.isnan(test).all() else (test == 0).sum())


def ingredients(arguments):
    problems = [load_problem(name) for name in arguments.problems or STUDIED]
    row("Without", *(problem.name for problem in problems))
    for label, without in INGREDIENTS.items():
        row(label, *(cell(runs(each, 10, arguments, without=without)[0]) for each in problems))


def unseen(arguments):
    paths = arguments.problems or sorted(Path(__file__).with_name("unseen").glob("*.py"))
    problems = [load_problem(path) for path in paths]
    row("Algorithm", *(problem.name for problem in problems))
    for algorithm in ALGORITHMS:
        outcomes = [runs(each, 10, arguments, algorithm=algorithm) for each in problems]
        row(algorithm, *(f"{cell(needed)}; {best.mean():.3g}" for needed, best, _ in outcomes))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (targets, ingredients, unseen)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("study", choices=studies)
    parser.add_argument("problems", nargs="*")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--evaluations", type=int, default=100_000)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
