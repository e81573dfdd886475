"""With no timeout set, a call that hangs is stopped, and one that is only slow is not lost."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from runs_support import GRAMMAR, distance, is_gone, lines, start_command, wait_until, write_problem

from grammarevo import RunError, load_run, solve, solving
from grammarevo.evaluation import allowance
from grammarevo.search import driver

SMALL = {"seed": 1, "population": 30, "max_size": 60}
DIGITS = "<n> ::= <int:0..19>"


@pytest.fixture(autouse=True)
def _warm():
    solve(GRAMMAR, distance, evaluations=100, **SMALL)  # so that no time goes on compiling


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(allowance, "FIRST", 0.1)
    monkeypatch.setattr(allowance, "CAUTIOUS", 0.1)
    monkeypatch.setattr(allowance, "PATIENCE", 0.5)
    monkeypatch.setattr(allowance, "LONG_PATIENCE", 60)


def spin(seconds=600):
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass


def swallow(hang=spin):
    for _ in range(3):
        with suppress(BaseException):
            hang()
    return -1.0


def power(base=9):
    return base**9**9


def kinds(result):
    return {each.kind: each.count for each in result.failures}


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("hang", "workers"),
    [(spin, 0), (swallow, 0), (power, 0), (power, 1), (lambda: sum(range(10**15)), 1)],
)
def test_a_run_with_endless_calls_finishes_and_says_so(hang, workers):
    def fitness(program):
        return hang() if int(program) % 4 == 0 else int(program)

    result = solve(DIGITS, fitness, seed=1, workers=workers)
    assert (result.program, result.stop_reason, kinds(result)) == ("1", "exhausted", {"Stopped": 5})
    assert "5 of the calls did not end" in result.notes[0]


@pytest.mark.usefixtures("impatient")
def test_so_does_one_in_another_thread():
    with ThreadPoolExecutor() as threads:
        run = threads.submit(solve, DIGITS, lambda p: spin() if p == "0" else int(p), seed=1)
    assert (run.result().program, kinds(run.result())) == ("1", {"Stopped": 1})


def reject(program):
    raise ValueError(program)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("work", "penalty"),
    [
        (lambda: spin(0.25), int),  # within the short patience
        (lambda: spin(0.8), lambda program: 1e9),  # beyond it, but nothing else has a score
        (lambda: spin(0.8), reject),
        (lambda: time.sleep(0.8), int),  # beyond it, but no loop
    ],
)
def test_slow_calls_among_quick_rejections_give_the_right_winner(work, penalty):
    def fitness(program):
        return work() or -int(program) if program in ("7", "13") else penalty(program)

    result = solve(DIGITS, fitness, seed=1)
    assert (result.program, result.fitness) == ("13", -13)
    assert "Stopped" not in kinds(result)


@pytest.mark.usefixtures("impatient")
def test_a_fitness_that_is_always_slow_loses_no_call():
    result = solve("<n> ::= 1 | 2", lambda program: spin(0.7) or int(program), evaluations=2)
    assert (result.program, result.failures) == ("1", [])


@pytest.mark.usefixtures("impatient")
def test_hangs_on_one_line_do_not_cost_the_slow_calls_on_another():
    def fitness(program):
        if int(program) % 3 == 0:
            spin()
        if program in ("7", "13"):
            return spin(0.3) or -int(program)
        return int(program)

    result = solve(DIGITS, fitness, seed=1)
    assert (result.program, kinds(result)) == ("13", {"Stopped": 7})


@pytest.mark.usefixtures("impatient")
def test_a_slow_set_up_that_is_stopped_never_gives_wrong_scores(monkeypatch):
    data = []

    def fitness(program):
        for number in range(0 if data else 30):
            data.append(spin(0.01) or number)
        return abs(int(program) - max(data))

    assert solve("<n> ::= <int:0..39>", fitness, workers=1, seed=1).program == "29"
    with pytest.raises(RunError, match="set-up half done"):
        solve("<n> ::= <int:0..39>", fitness, seed=1)
    monkeypatch.setattr(allowance, "CAUTIOUS", 30)
    data.clear()
    assert solve("<n> ::= <int:0..39>", fitness, seed=1).program == "29"


@pytest.mark.parametrize("workers", [0, 1])
def test_a_short_time_limit_lets_the_first_call_end(workers):
    result = solve(DIGITS, lambda program: spin(0.5) or 1, time=0.2, workers=workers)
    assert (result.fitness, result.failures) == (1, [])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_call_that_eats_memory_fails_alone(workers, monkeypatch):
    nearly_full = SimpleNamespace(total=100e9, available=100e6)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: nearly_full)

    def fitness(program):
        heap = []
        while program == "0" and len(heap) < 500:
            heap.append(os.urandom(1 << 20))
            time.sleep(0.004)
        return int(program)

    result = solve(DIGITS, fitness, seed=1, workers=workers)
    assert (result.program, kinds(result)) == ("1", {"MemoryError": 1})


@pytest.mark.parametrize(
    "hang", [lambda: time.sleep(600), lambda: swallow(lambda: time.sleep(600))]
)
def test_the_time_limit_ends_a_call_that_waits(hang):
    scores, hung = [], []

    def fitness(program):
        if len(scores) == 5:
            hung.append(program)
            return hang()
        scores.append(distance(program))
        return scores[-1]

    result = solve(GRAMMAR, fitness, time=0.5, **SMALL)
    assert (result.stop_reason, result.fitness, result.fitness_calls) == ("time", min(scores), 5)
    assert result.notes[-1].endswith(hung[0]) and "--timeout" in result.notes[-1]


def test_a_first_call_that_hangs_is_named(monkeypatch):
    monkeypatch.setattr(driver, "FIRST_CALL_GRACE", 0.3)
    with pytest.raises(RunError, match=r"time ran out with no score.*--timeout"):
        solve(GRAMMAR, lambda program: spin(), time=0.1, **SMALL)


def test_scores_behind_a_hung_worker_count():
    order = []
    solve(GRAMMAR, lambda program: order.append(program) or 0, evaluations=40, **SMALL)

    def fitness(program):
        with Path("calls").open("a") as log:
            print(program, file=log)
        return time.sleep(600) if program == order[0] else distance(program)

    def progress(search):
        if len(lines("calls")) == SMALL["population"]:
            signal.raise_signal(signal.SIGINT)

    result = solve(GRAMMAR, fitness, workers=2, progress=progress, **SMALL)
    assert result.stop_reason == "interrupted" and result.fitness_calls >= 28
    assert result.fitness == distance(result.program)


@pytest.mark.parametrize(
    ("options", "number", "status"),
    [(["--time", 2], None, 0), ([], signal.SIGINT, 130), ([], signal.SIGTERM, 130)],
)
def test_the_command_gets_out_of_compiled_code(options, number, status):
    path = write_problem(
        """
        import os, subprocess
        home = os.getcwd()
        def fitness(program):
            os.chdir("/")
            if eval(program) > 5000:
                with open(f"{home}/sleepers", "a") as log:
                    print(subprocess.Popen(["sleep", "600"]).pid, file=log)
                return sum(range(10**15))
            return abs(eval(program) - 99999)
        """
    )
    with start_command(
        "solve", path, "--seed", 1, "--json", "--population", 20, *options
    ) as command:
        try:
            wait_until(lambda: lines("sleepers"))
            if number:
                time.sleep(0.5)  # for the call to get from its last line of Python into `sum`
                command.send_signal(number)
            out, _ = command.communicate(timeout=60)
        finally:
            command.kill()
    result = json.loads(out)
    assert command.returncode == status
    assert result["fitness"] == abs(eval(result["program"]) - 99999)
    assert "--timeout" in result["notes"][-1]
    assert load_run(result["folder"]).program == result["program"]
    wait_until(lambda: all(map(is_gone, lines("sleepers"))), 5)


def test_under_the_command_a_crash_fails_its_own_program():
    code = "import os\ngrammar = '<n> ::= 1 | 2 | 3'\nfitness = lambda p: int(p) - 1 or os.abort()"
    out, _ = start_command("solve", write_problem(code), "--json").communicate()
    result = json.loads(out)
    assert (result["program"], result["failures"][0]["kind"]) == ("2", "Crash")


@pytest.mark.parametrize("ending", ["time", "interrupted"])
def test_a_test_that_hangs_costs_no_result(ending, monkeypatch):
    monkeypatch.setattr(solving, "TEST_GRACE", 0.2)
    saved = []

    def test(program):
        saved.append(load_run("run").program)
        if ending == "interrupted":
            signal.raise_signal(signal.SIGINT)
        spin()

    budget = {"time": 0.3} if ending == "time" else {"evaluations": 100}
    result = solve(GRAMMAR, distance, test=test, out="run", **budget, **SMALL)
    assert (result.stop_reason, result.test, saved[0]) == (ending, None, result.program)
    assert "test is unfinished" in load_run("run").notes[-1]


def test_the_timeout_of_the_fitness_does_not_limit_the_test():
    result = solve("<n> ::= 1 | 2", int, timeout=0.05, test=lambda program: spin(0.3) or 7)
    assert result.test == 7


def test_the_fitness_may_use_an_alarm_of_its_own():
    def fitness(program):
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            return spin() if program == "0" else int(program)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    before = signal.signal(signal.SIGALRM, lambda *_: reject("late"))
    try:
        result = solve(DIGITS, fitness, seed=1)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert (result.program, kinds(result)) == ("1", {"ValueError": 1})
