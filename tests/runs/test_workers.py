import json
import os
import random
import subprocess
import sys
import threading
import zlib
from pathlib import Path

import pytest
from runs_support import (
    GRAMMAR,
    SUMS,
    distance,
    essence,
    is_gone,
    lines,
    start_command,
    wait_until,
    write_problem,
)

from grammarevo import InputError, RunError, Search, load_problem, solve
from grammarevo.evaluation.workers import pool, spreading
from grammarevo.evaluation.workers.inheritance import Streams
from grammarevo.evaluation.workers.spreading import spread_calls

SMALL = {"seed": 2, "population": 30, "evaluations": 400, "max_size": 60}


def test_any_number_of_workers_gives_the_same_result():
    moduli = [5, 7, 9]

    def fitness(program):
        value = eval(program)
        return [abs(value % m - 1) + 1 / (value % 4) for m in moduli] if value % 7 else 1e6

    keywords = {**SMALL, "lookahead": 40, "target": 0.99, "test": lambda program: len(program)}
    here = solve(GRAMMAR, fitness, **keywords)
    assert here.failures and here.test
    for workers in (1, 3):
        assert essence(solve(GRAMMAR, fitness, workers=workers, **keywords)) == essence(here)


@pytest.mark.parametrize(
    "keywords",
    [
        {"fitness": distance, "target": 900},
        {"fitness": lambda tree: distance(str(tree)) + tree.depth, "takes": "tree"},
        {"fitness": lambda ps: [distance(p) + len(ps) for p in ps], "takes": "batch"},
    ],
    ids=["solved", "tree", "batch"],
)
def test_workers_take_every_form(keywords):
    here = solve(GRAMMAR, **keywords, **SMALL)
    assert essence(solve(GRAMMAR, workers=2, **keywords, **SMALL)) == essence(here)


def test_a_module_travels_with_its_state_and_its_siblings():
    Path("travelling_state.py").write_text(
        "total = 0\nGOAL = None\ndef add(n):\n    global total\n    total += n\n"
    )
    Path("travelling_late.py").write_text("HALF = 0.5\n")
    path = write_problem(
        """
        import functools, os, random, signal
        import travelling_state as state
        grammar = "<e> ::= twice(<e>) | (<e>+<e>) | 1 | 3"
        state.GOAL = random.random() + 50
        signal.signal(signal.SIGUSR1, lambda *_: state.add(1))

        @functools.cache
        def twice(n):
            return n if n < 1 else 2 + twice(n - 1) if n < 9 else 2 * n

        def fitness(program):
            from travelling_late import HALF
            state.total = 0
            state.add(eval(program))
            signal.raise_signal(signal.SIGUSR1)
            return abs(state.total - state.GOAL) + HALF
        """
    )
    problem = load_problem(path)
    away = solve(problem, workers=2, **SMALL)
    assert not away.failures
    assert essence(away) == essence(solve(problem, **SMALL))


def test_a_module_that_cannot_be_pickled_is_run_again():
    path = write_problem(
        """
        import ctypes, os
        libc = ctypes.CDLL(None)
        def fitness(program):
            return libc.abs(eval(program) % 999 - 500) + int(os.environ["OMP_NUM_THREADS"]) * 0
        """
    )
    assert not solve(path, workers=2, **SMALL).failures


def test_a_closure_that_cannot_be_pickled_is_made_again():
    path = write_problem(
        """
        import sqlite3
        from grammarevo import Problem
        def problem(goal=0):
            base = sqlite3.connect(":memory:")
            fitness = lambda p: abs(base.execute(f"select {p}").fetchone()[0] - goal)
            return Problem(grammar, fitness, max_size=max_size)
        """
    )
    keywords = {"settings": {"goal": 99.5}, **SMALL}
    assert essence(solve(path, workers=2, **keywords)) == essence(solve(path, **keywords))


def test_functions_keep_sharing_their_namespaces_and_their_cells():
    path = write_problem(
        """
        env = {}
        exec("def error(): return abs(f() - 99.5)", env)
        def make():
            last = None
            def put(value):
                nonlocal last
                last = value
            return put, lambda: last
        put, get = make()
        def fitness(program):
            exec("def f(): return " + program, env)
            put(env["error"]())
            return get()
        """
    )
    assert essence(solve(path, workers=2, **SMALL)) == essence(solve(path, **SMALL))


@pytest.mark.parametrize(("workers", "fault"), [(3, "pass"), (1, "os.abort()")])
def test_workers_never_share_a_stream_of_random_numbers(workers, fault):
    path = write_problem(
        f"""
        import os, random, time
        import numpy as np
        noisy = True
        sources = [np.random.default_rng(), np.random.RandomState(), random.Random()]
        sources += [np.random, random]
        def fitness(program):
            time.sleep(0.01)
            with open("draws", "a") as log:
                log.write("".join(f"{{each.random()}}\\n" for each in sources))
            if len(open("draws").readlines()) in (50, 100):
                {fault}
            return 1
        """
    )
    start_command("solve", path, "--workers", workers, "--evaluations", 200).communicate()
    assert len(set(lines("draws"))) == len(lines("draws")) >= 1_000


def test_the_commands_own_worker_has_all_that_the_module_set_up():
    path = write_problem(
        """
        import random, threading
        print("loaded", file=(log := open("log", "a")))
        lock = threading.Lock()
        random.seed(5)
        def fitness(program):
            with lock:
                return print(random.random(), file=log) or 1
        """
    )
    start_command("solve", path, "--evaluations", 3).communicate()
    numbers = random.Random(5)
    assert lines("log") == ["loaded", *(str(numbers.random()) for _ in range(3))]


def test_a_module_with_threads_of_its_own_is_not_forked():
    path = write_problem(
        """
        from concurrent.futures import ThreadPoolExecutor
        threads = ThreadPoolExecutor(1)
        threads.submit(int).result()
        def fitness(program):
            return threads.submit(len, program).result(timeout=5)
        """
    )
    out, _ = start_command("solve", path, "--evaluations", 5, "--json").communicate()
    assert json.loads(out)["failures"] == []


@pytest.mark.parametrize(
    ("setup", "score"),
    [
        ("pool = multiprocessing.Pool(1)", "pool.apply(len, [program])"),
        ("child = subprocess.Popen('cat', stdin=subprocess.PIPE)", "{None: 1}[child.poll()]"),
        ("log = gzip.open('log.gz', 'wt')", "log.write(program)"),
        ("import atexit", "1"),
    ],
)
def test_the_command_leaves_a_fitness_where_it_is_if_it_cannot_be_moved(setup, score):
    path = write_problem(
        f"import gzip, multiprocessing, os, subprocess\n{setup}\nhome = os.getpid()\n"
        f"def fitness(program):\n    assert os.getpid() == home\n    return {score}\n"
    )
    out, _ = start_command("solve", path, "--evaluations", 9, "--seed", 1, "--json").communicate()
    assert json.loads(out)["failures"] == []


def test_a_new_worker_does_not_read_the_late_reply_of_a_simulator():
    Path("simulator.py").write_text(
        "import sys, time\nfor line in sys.stdin:\n"
        "    time.sleep(line == '3\\n')\n    print(int(line), flush=True)\n"
    )
    path = write_problem(
        """
        import subprocess, sys
        grammar, timeout, maximize = "<n> ::= <int:0..9>", 0.5, True
        command = [sys.executable, "simulator.py"]
        simulator = subprocess.Popen(command, stdin=-1, stdout=-1, text=True)
        def fitness(program):
            print(program, file=simulator.stdin, flush=True)
            return int(simulator.stdout.readline())
        """
    )
    out, _ = start_command("solve", path, "--seed", 1, "--json").communicate()
    assert [json.loads(out)[key] for key in ("program", "fitness")] == ["9", 9]


def test_data_drawn_late_from_a_seeded_generator_is_the_same_in_every_worker():
    path = write_problem(
        """
        import functools, time, numpy as np
        generator = np.random.default_rng(0)
        goal = functools.cache(lambda: generator.uniform(0, 999))
        fitness = lambda program: time.sleep(0.002) or abs(eval(program) - goal())
        """
    )
    assert essence(solve(path, workers=2, **SMALL)) == essence(solve(path, **SMALL))


def test_the_lookahead_comes_from_the_workers_and_stays_with_the_run():
    keywords = {**SMALL, "population": None}
    solve(GRAMMAR, distance, workers=3, out="run", **keywords)
    lookahead = json.loads(Path("run/run.json").read_text())["settings"]["lookahead"]
    assert lookahead > 3
    keywords["evaluations"] = 900
    resumed = solve(GRAMMAR, distance, out="run", resume=True, **keywords)
    assert essence(resumed) == essence(solve(GRAMMAR, distance, lookahead=lookahead, **keywords))


def test_workers_go_on_past_a_slow_call():
    first = Search(GRAMMAR, **SMALL).ask()[0]

    def fitness(program):
        with Path("calls").open("a") as log:
            print(program, file=log)
        if program == first:
            wait_until(lambda: len(lines("calls")) > 2 * SMALL["population"], 20)
        return distance(program)

    result = solve(GRAMMAR, fitness, workers=2, lookahead=100, **SMALL)
    assert not result.failures


@pytest.mark.parametrize("forks", [True, False])
def test_a_timeout_in_python_code_keeps_its_worker(forks, monkeypatch):
    monkeypatch.setattr(spreading, "forkable", lambda: Streams.find() if forks else None)
    monkeypatch.setattr(pool, "GRACE", 5)

    def fitness(program):
        with Path("pids").open("a") as log:
            print(os.getpid(), file=log)
        while int(program) % 4 == 0:
            pass
        return int(program)

    result = solve("<n> ::= <int:0..19>", fitness, timeout=0.1, seed=1, initial="1")
    assert (result.program, result.failures[0].count) == ("1", 5)
    assert len(set(lines("pids"))) == 1


def test_a_script_needs_no_main_guard_and_its_programs_see_its_globals():
    Path("script.py").write_text(
        "from math import sqrt\nfrom grammarevo import solve\n"
        "found = solve('<e> ::= sqrt(<e>) | 81', lambda p: abs(eval(p) - 3),\n"
        "              workers=2, target=0)\n"
        "print(found.program, found.failures)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("sqrt(sqrt(81)) []\n", "")


def test_bad_options_and_fitnesses_get_messages():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"can't be sent to a worker.*lock"):
        solve(GRAMMAR, lambda program: lock.locked(), workers=2)
    with pytest.raises(InputError, match="returned None"):
        solve(GRAMMAR, lambda program: None, workers=1, evaluations=9)
    with pytest.raises(InputError, match="workers must be a whole number"):
        solve(GRAMMAR, distance, workers=-2)
    with pytest.raises(InputError, match="not both"):
        solve(GRAMMAR, distance, workers=2, cluster="unused")


def test_hangs_crashes_exits_errors_and_nans_fail_their_own_programs():
    def fitness(program):
        match program:
            case "1":
                sleeper = subprocess.Popen(["sleep", "600"], start_new_session=True)
                Path("sleeper").write_text(str(sleeper.pid))
                return sum(range(10**15))  # in C, deaf to signals
            case "2":
                os.system("sleep 600 & echo $! > orphan")
                os.abort()
            case "3":
                sys.exit(3)
            case "4":
                os._exit(4)
            case "5":
                return float("nan")
        return -zlib.crc32(program.encode()) // (program != "6")

    digits = "<n> ::= " + " | ".join(map(str, range(30)))
    keywords = {"algorithm": "umbge", "seed": 1, "evaluations": 1_000}
    result = solve(digits, fitness, workers=2, timeout=1, **keywords)
    assert result.program == min(map(str, [0, *range(7, 30)]), key=fitness)
    assert result.fitness_calls == 31  # the best is checked once more
    counts = {each.kind: each.count for each in result.failures}
    assert counts == {"Timeout": 1, "Crash": 2, "SystemExit": 1, "NaN": 1, "ZeroDivisionError": 1}
    wait_until(lambda: all(map(is_gone, lines("sleeper") + lines("orphan"))), 5)


def test_no_worker_or_child_outlives_a_killed_run():
    path = write_problem(
        """
        import os, subprocess
        def fitness(program):
            with open("pids", "a") as pids:
                print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, sep="\\n", file=pids)
            return sum(range(10**15))
        """
    )
    with start_command("solve", path, "--workers", 2) as command:
        try:
            wait_until(lambda: len(lines("pids")) == 4)
        finally:
            command.kill()
        wait_until(lambda: all(map(is_gone, lines("pids"))), 10)


def test_what_workers_print_stays_out_of_the_json():
    path = write_problem("def fitness(program):\n    print('noise')\n    return len(program)")
    out, err = start_command(
        "solve", path, "--workers", 1, "--evaluations", 20, "--json"
    ).communicate()
    assert json.loads(out)["evaluations"] == 20
    assert "noise" in err and "Warning" not in err


def test_whole_runs_are_spread():
    problem = load_problem(write_problem("fitness = lambda program: abs(eval(program) - 99.5)"))

    def run(problem, seed):
        return solve(problem, seed=seed, evaluations=100).fitness

    expected = {index: run(problem, seed) for index, seed in enumerate([5, 6, 7])}
    assert dict(spread_calls(run, problem, [5, 6, 7])) == expected
    assert dict(spread_calls(run, problem, [5, 6, 7], [problem], workers=2)) == expected


def test_a_spread_call_that_dies_is_an_error():
    with pytest.raises(RunError, match="exit status 7"):
        list(spread_calls(lambda _, status: os._exit(status), SUMS, [7], workers=1))


def test_a_worker_gets_to_flush_its_files():
    path = write_problem(
        """
        log = open("log", "a")
        def fitness(program):
            return print(program, file=log) or 1
        """
    )
    assert solve(path, workers=1, evaluations=9).fitness_calls == len(lines("log"))
