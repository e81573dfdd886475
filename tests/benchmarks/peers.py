"""grammarevo beside alogos, GRAPE and finchGE.

    python -m venv peers && peers/bin/pip install alogos grape-bds finchge
    python tests/benchmarks/peers.py speed --python peers/bin/python
    python tests/benchmarks/peers.py search --python peers/bin/python --results search.jsonl

The peers need an interpreter of their own, since alogos's lark-parser overwrites lark.
peers_drivers.py has their settings.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from peers_fitness import GRAMMARS, JUDGES, spelling

from grammarevo import Grammar, load_problem, parse_program, sample, solve
from grammarevo.algorithms import ALGORITHMS
from grammarevo.grammar.structure import least_depths

TIMED_PEERS = ["alogos-ge", "grape", "finchge"]  # GE is alogos's fastest system
TIMED = ["cdpmbge", "umbge", "ge", "mcge", "gp", "auto"]
SEARCHING_PEERS = ["alogos", "grape", "finchge"]
STAND_INS = 0x4E00


def portable(grammar):
    """BNF that all three peers read alike, and the text that each stand-in letter is for.

    They disagree on quotes, spaces and names, so only the rules' structure is passed as it is.
    """
    names = {rule.name: f"<r{index}>" for index, rule in enumerate(grammar.rules)}
    letters = {}

    def written(symbol):
        if not isinstance(symbol, str):
            return names[symbol.name]
        if len(symbol) == 1 and (symbol.isalpha() or symbol in "_!?,."):
            return symbol
        return letters.setdefault(symbol, chr(STAND_INS + len(letters)))

    lines = [
        f"{names[rule.name]} ::= "
        + " | ".join("".join(map(written, each.symbols)) for each in rule.productions)
        for rule in grammar.rules
    ]
    return {
        "grammar": "\n".join(lines) + "\n",
        "texts": {letter: text for text, letter in letters.items()},
        "least_depth": least_depths(grammar)[grammar.start].value,
    }


def run_peer(python, jobs):
    """The result of each job, from one process."""
    if not python:
        sys.exit("Name the peers' interpreter with --python or GRAMMAREVO_PEERS.")
    with tempfile.TemporaryDirectory() as folder:  # finchGE writes logs where it runs
        done = subprocess.run(
            [Path(python).absolute(), Path(__file__).resolve().with_name("peers_drivers.py")],
            input=json.dumps(jobs),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            cwd=folder,
            env=os.environ | {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1"},
        )
    return [json.loads(line) for line in done.stdout.splitlines()]


def time_ours(grammar, job):
    scored = []

    def fitness(program):
        scored.append(program)
        return spelling(program)

    options = {name: job[name] for name in ("seed", "population", "evaluations", "cache")}
    started = time.process_time()
    result = solve(grammar, fitness, algorithm=job["name"], **options)
    return {
        "seconds": time.process_time() - started,
        "evaluations": result.evaluations,
        "calls": len(scored),
        "length": sum(map(len, scored)) / len(scored),
    }


def speed(arguments):
    """Programs put forward per CPU second, spelling a greeting, at population 1,000."""
    text = (GRAMMARS / "hello.bnf").read_text(encoding="utf-8")
    grammar = Grammar.from_text(text.replace('" "', "_"))
    evaluations = arguments.evaluations or (2_000 if arguments.quick else 20_000)
    seeds = range(1, 1 + (arguments.seeds or (1 if arguments.quick else 3)))
    common = portable(grammar) | {"problem": None, "max_depth": None}
    common |= {"population": 1_000, "evaluations": evaluations}
    rows = {}
    for name in arguments.only or TIMED_PEERS + [each for each in TIMED if each in ALGORITHMS]:
        caches = [False] if name == "grape" else [True, False]
        jobs = [common | {"name": name, "cache": c, "seed": s} for c in caches for s in seeds]
        if name in ALGORITHMS:
            time_ours(grammar, jobs[0])  # loads the kernels
            results = [time_ours(grammar, job) for job in jobs]
        else:
            results = run_peer(arguments.python, jobs)
        for cache in caches:
            runs = [run for run, job in zip(results, jobs) if job["cache"] == cache]
            runs.sort(key=lambda run: run["evaluations"] / run["seconds"])
            rows[name, cache] = runs[len(runs) // 2]
    rates = {key: run["evaluations"] / run["seconds"] for key, run in rows.items()}
    fastest = max(
        (rate for key, rate in rates.items() if key[0] not in ALGORITHMS), default=math.nan
    )
    print(f"The median of {len(seeds)} runs of {evaluations:,} programs, at population 1,000.\n")
    print("| | Cache | Programs a second | Fitness calls | Mean length | To the fastest peer |")
    print("|---|---|--:|--:|--:|--:|")
    for (name, cache), run in rows.items():
        rate = rates[name, cache]
        print(
            f"| {name} | {'on' if cache else 'off'} | {rate:,.0f} | {run['calls']:,} "
            f"| {run['length']:.1f} | {rate / fastest:.2f} |"
        )
    print("\nLength is in characters, over the fitness calls. A letter is three nodes.")


def check_fitness(problem):
    """Stop unless the peers' copy of the fitness agrees with the bundled one."""
    for text in sample(problem.grammar, 100, seed=1, max_depth=problem.max_depth, method="ptc2"):
        program = parse_program(problem.grammar, text) if problem.takes == "tree" else text
        outcomes = problem.functions(0)["fitness"].read([program], [problem.fitness(program)])
        cost = outcomes.fitness[0] * problem.signs[0]
        theirs = JUDGES[problem.name](text)[0]
        if not math.isclose(min(cost, 1e100), min(theirs, 1e100), rel_tol=1e-6):
            sys.exit(f"{problem.name} scores {cost} here and {theirs} for the peers on {text!r}.")


def search_once(python, problem, job):
    if job["name"] not in ALGORITHMS:
        options = {"population": None, "cache": True, "max_depth": problem.max_depth}
        return run_peer(python, [job | options | portable(problem.grammar)])[0]
    result = solve(problem, algorithm=job["name"], seed=job["seed"], evaluations=job["evaluations"])
    return {"solved": result.solved, "evaluations": result.solved_at or job["evaluations"]}


def summary(runs, budget):
    """Successes, and the median evaluations, in which a failure counts as endless."""
    needed = median(run["evaluations"] if run["solved"] else math.inf for run in runs)
    cut = [run["evaluations"] for run in runs if not run["solved"] and run["evaluations"] < budget]
    return (
        f"{sum(run['solved'] for run in runs)} of {len(runs)}"
        + (f", {needed:,.0f}" if needed < math.inf else "")
        + (f" ({len(cut)} out of time, the first at {min(cut):,})" if cut else "")
    )


def search(arguments):
    """Evaluations to success. The peers' runs are kept in --results, and not made twice."""
    evaluations = arguments.evaluations or (1_000 if arguments.quick else 100_000)
    seeds = range(1, 1 + (arguments.seeds or (1 if arguments.quick else 3)))
    names = arguments.only or SEARCHING_PEERS + [each for each in ["auto"] if each in ALGORITHMS]
    path, kept = arguments.results, []
    if path and path.exists():
        kept = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]

    def result_of(problem, name, seed):
        job = {"problem": problem.name, "name": name, "seed": seed, "evaluations": evaluations}
        for done, result in kept:
            whole = result["solved"] or result["evaluations"] >= evaluations
            if done == job and (whole or result["seconds"] >= (arguments.seconds or math.inf)):
                return result
        result = search_once(arguments.python, problem, job | {"seconds": arguments.seconds})
        if path and name not in ALGORITHMS:
            with path.open("a", encoding="utf-8") as file:
                print(json.dumps([job, result]), file=file)
        return result

    print(f"Successes within {evaluations:,} evaluations; the median, if most succeed.\n")
    print(f"| | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for problem in map(load_problem, arguments.problem or JUDGES):
        check_fitness(problem)
        runs = [[result_of(problem, name, seed) for seed in seeds] for name in names]
        cells = [summary(each, evaluations) for each in runs]
        print(f"| `{problem.name}` | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = sorted({*TIMED_PEERS, *SEARCHING_PEERS, *ALGORITHMS})
    parser.add_argument("benchmark", choices=["speed", "search"])
    parser.add_argument("--python", default=os.environ.get("GRAMMAREVO_PEERS"))
    parser.add_argument("--only", nargs="+", choices=names, help="peers and algorithms")
    parser.add_argument("--problem", nargs="+", choices=JUDGES, help="for search")
    parser.add_argument("--results", type=Path, help="for search: a file of the peers' runs")
    parser.add_argument("--seconds", type=float, help="for search: CPU time for each peer's run")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--evaluations", type=int)
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    arguments = parser.parse_args()
    {"speed": speed, "search": search}[arguments.benchmark](arguments)


if __name__ == "__main__":
    main()
