"""Long runs: kills, faults, workers, a cluster, and the cost of saving.

python tests/benchmarks/long_runs.py [SECTION ...] [--quick]
"""

import argparse
import itertools
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from runs_support import GRAMMAR, distance, essence, lines, start_command, wait_until, write_problem

from grammarevo import load_run, solve
from grammarevo.algorithms import ALGORITHMS
from grammarevo.storage.folder import RunFolder
from grammarevo.storage.journal import JournalFile


def kills(quick):
    """SIGKILL the command at random moments, resume it, and compare with an unbroken run."""
    path = write_problem(
        """
        import os, time
        max_depth = 7
        def fitness(program):
            time.sleep(float(os.environ["PAUSE"]))
            value = eval(program)
            return [abs(value % m - 1.5) + 1 / (value % 23) for m in (5, 7, 9, 17)]
        """
    )
    chance, killed, same, runs = random.Random(1), 0, 0, 0
    # Slow calls are saved by the journal, and quick ones by checkpoints.
    plans = zip(itertools.cycle(ALGORITHMS), itertools.cycle([(0.004, 1_500), (0, 60_000)]))
    for seed, (algorithm, (pause, budget)) in enumerate(plans):
        if killed >= (3 if quick else 50):
            break
        os.environ["PAUSE"] = "0"
        whole = solve(path, algorithm=algorithm, seed=seed, population=100, evaluations=budget)
        os.environ["PAUSE"], folder = str(pause), Path(f"run{seed}")
        folder.mkdir()
        options = ["--algorithm", algorithm, "--seed", seed, "--population", 100, "--quiet"]
        options += ["--evaluations", budget, "--out", folder, "--resume"]
        for attempt in itertools.count():
            (folder / ".lock").unlink(missing_ok=True)
            command = start_command("solve", path, *options, *chance.choice([[], ["--workers", 2]]))
            try:
                wait_until((folder / ".lock").exists)  # a kill during start-up would prove nothing
                _, said = command.communicate(timeout=chance.uniform(0, 2) if attempt < 6 else None)
                break
            except subprocess.TimeoutExpired:
                command.kill()
                command.communicate()
                killed += 1
        runs += 1
        if command.returncode == 0 and essence(load_run(folder)) == essence(whole):
            same += 1
        else:
            print(f"{algorithm}, seed {seed}, differs: exit status {command.returncode}. {said}")
    print(f"{killed} kills in {runs} runs: {same} ended with the unbroken run's whole result")


def faults(quick):
    """A fitness that hangs, raises, crashes and returns NaN, on 5% of programs each."""
    kinds, count = ("Timeout", "ValueError", "Crash", "NaN"), 40 if quick else 400

    def fault(program):
        return (kinds + (None,) * 16)[int(program) % 20]

    def fitness(program):
        match fault(program):
            case "Timeout":
                return sum(range(10**15))
            case "ValueError":
                raise ValueError(program)
            case "Crash":
                os.abort()
            case "NaN":
                return float("nan")
        return zlib.crc32(program.encode())

    programs = list(map(str, range(count)))
    keywords = {"algorithm": "umbge", "seed": 1, "population": 40 * count, "workers": 2}
    grammar = "<n> ::= " + " | ".join(programs)
    result = solve(grammar, fitness, timeout=0.5, evaluations=40 * count, **keywords)
    best = min((each for each in programs if not fault(each)), key=fitness)
    found = {each.kind: each.count for each in result.failures}
    right = found == Counter(filter(None, map(fault, programs)))
    print(f"{count} programs: best is right: {result.program == best}; counts {found}: {right}")


def timeouts(quick):
    """The cost of a time-out of 0.02 s, in Python code and in C."""
    hangs = {
        "Python": lambda: any(False for _ in itertools.count()),
        "C": lambda: sum(range(10**15)),
    }
    solve("<n> ::= <int:0..399>", int, seed=1)
    for name, hang in hangs.items():
        result = solve(
            f"<n> ::= <int:0..{39 if quick else 399}>",
            lambda program, hang=hang: int(program) if int(program) % 4 else hang(),
            timeout=0.02,
            seed=1,
        )
        print(f"{name}: {result.seconds / result.failures[0].count:.3f} s each")


def workers(quick):
    """Whole runs with a fitness that keeps a core busy for 10 ms, start-up included."""

    def fitness(program):
        until = time.thread_time() + 0.01
        while time.thread_time() < until:
            pass
        return distance(program)

    keywords = {"seed": 1, "evaluations": 200 if quick else 3_000, "max_size": 60}
    solve(GRAMMAR, distance, **keywords)
    here, one, two = (solve(GRAMMAR, fitness, workers=n, **keywords) for n in (None, 1, 2))
    print(
        f"{two.fitness_calls:,} calls: 2 workers are {one.seconds / two.seconds:.2f} times as fast "
        f"as 1, and {here.seconds / two.seconds:.2f} times as fast as none"
    )


DURATIONS = {
    "1 s": lambda program: 1,
    "lognormal, median 0.6 s, sigma 0.5": lambda p: random.Random(p).lognormvariate(-0.5, 0.5),
    "lognormal, median 0.6 s, sigma 1": lambda p: random.Random(p).lognormvariate(-0.5, 1),
    "heavy tail": lambda program: min(random.Random(program).lognormvariate(-2.5, 1.3), 4),
}


def report_use(name, slots, **keywords):
    """Make a run whose calls sleep, and print how busy its slots were."""
    log, duration = Path("calls").resolve(), DURATIONS[name]

    def fitness(program):
        began = time.time()
        time.sleep(duration(program))
        with log.open("a") as file:
            print(began, time.time(), file=file)
        return distance(program)

    solve(GRAMMAR, distance, seed=1, evaluations=300)
    result = solve(GRAMMAR, fitness, max_size=60, **keywords)
    calls = [tuple(map(float, line.split())) for line in lines(log)]
    log.unlink()
    used = sum(end - began for began, end in calls) / slots
    span = max(end for _, end in calls) - min(began for began, _ in calls)
    print(
        f"{name}, {len(calls):,} calls: {slots} slots were busy for {used / span:.1%} of the time "
        f"from the first call to the last, and for {used / result.seconds:.1%} of the whole run",
        flush=True,
    )


def busy(quick):
    """How busy 8 workers are, with lognormal call times: median 0.08 s, sigma 1.3, up to 4 s."""
    for seed in range(1, 2 if quick else 6):
        report_use("heavy tail", 8, workers=8, seed=seed, evaluations=100 if quick else 800)


def cluster(quick):
    """How busy 32 slots of a Dask cluster are."""
    from distributed import Client, LocalCluster

    slots, loopback = 4 if quick else 32, {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=slots // 2, **loopback) as local,
        Client(local) as client,
    ):
        for name in list(DURATIONS)[:3]:
            report_use(name, slots, cluster=client, seed=1, evaluations=20 if quick else 4_000)


def lookahead(quick):
    """The median evaluations to solve with no lookahead, and with those of 8 and 32 workers."""
    unseen = sorted(Path(__file__).parent.glob("unseen/*.py"))
    for name in ("royal_tree", "royal_tree_e", "binary_functions", "hello", *unseen):
        seeds = range(1, 3 if quick else 61)
        medians = [
            statistics.median(
                solve(name, seed=seed, lookahead=ahead).solved_at or math.inf for seed in seeds
            )
            for ahead in (0, 112, 160)
        ]
        ratios = " and ".join(f"{each / medians[0]:.2f}" for each in medians[1:])
        print(f"{Path(name).stem}: {medians[0]:,.0f}, and {ratios} times that", flush=True)


@contextmanager
def clock_on_saving():
    """Yield a list that gains the seconds of each outermost call into the saving code."""
    spans, open_calls = [], []

    def timed(method):
        def call(*arguments, **keywords):
            open_calls.append(time.perf_counter())
            try:
                return method(*arguments, **keywords)
            finally:
                began = open_calls.pop()
                if not open_calls:
                    spans.append(time.perf_counter() - began)

        return call

    def methods(kind):
        return {name: timed(each) for name, each in vars(kind).items() if callable(each)}

    with (
        patch.multiple(RunFolder, **methods(RunFolder)),
        patch.multiple(JournalFile, **methods(JournalFile)),
    ):
        yield spans


def saving(quick):
    """The time inside the saving code; and the same run with and without `out`, in turns."""
    forms = {"one number": distance, "32 errors": lambda p: [distance(p) % 977] * 32}
    for (name, fitness), budget in itertools.product(forms.items(), (100_000, 500_000)):
        keywords = {"seed": 1, "evaluations": budget // (50 if quick else 1), "max_size": 60}
        solve(GRAMMAR, fitness, out="warm", **(keywords | {"evaluations": 2_000}))
        shutil.rmtree("warm")
        ratios = []
        for _ in range(1 if quick else 5 if budget == 100_000 else 3):
            seconds = []
            for out in (None, "run"):
                began = time.perf_counter()
                solve(GRAMMAR, fitness, out=out, **keywords)
                seconds.append(time.perf_counter() - began)
            shutil.rmtree("run")
            ratios.append(seconds[1] / seconds[0] - 1)
        with clock_on_saving() as spans:
            whole = solve(GRAMMAR, fitness, out="run", **keywords).seconds
        shutil.rmtree("run")
        print(
            f"{name}, {keywords['evaluations']:,} evaluations ({seconds[0]:.1f} s): "
            f"{sum(spans) / whole:.1%} is spent saving, and a saved run takes "
            f"{statistics.median(ratios):+.1%} ({min(ratios):+.1%} to {max(ratios):+.1%})"
        )


if __name__ == "__main__":
    sections = {
        each.__name__: each
        for each in (kills, faults, timeouts, workers, busy, cluster, lookahead, saving)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    for section in arguments.sections or sections:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            print(f"{section}: {sections[section].__doc__}", flush=True)
            sections[section](arguments.quick)
