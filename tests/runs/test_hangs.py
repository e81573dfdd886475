"""With no timeout set, a call that hangs is named, and the run can still be ended."""

import itertools
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from runs_support import GRAMMAR, distance, is_gone, lines, start_command, wait_until, write_problem

from grammarevo import RunError, load_run, solve
from grammarevo.search import watch

SMALL = {"seed": 1, "population": 30, "max_size": 60}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    solve(GRAMMAR, distance, evaluations=100, **SMALL)  # so that no time goes on compiling
    monkeypatch.setattr(watch, "SLOW_SECONDS", 0.05)
    monkeypatch.setattr(watch, "FIRST_SLOW_SECONDS", 0.05)


def spin():
    while True:
        pass


def swallow():
    try:
        time.sleep(600)
    except BaseException:
        return -1.0


@pytest.mark.parametrize("hang", [spin, swallow, lambda base=9: base**9**9])
def test_the_time_limit_ends_a_hang(hang):
    scores, hung, notices = [], [], []

    def fitness(program):
        if len(scores) == 5:
            hung.append(program)
            return hang()
        scores.append(distance(program))
        return scores[-1]

    result = solve(
        GRAMMAR, fitness, time=0.9, progress=lambda run: notices.extend(run.notices), **SMALL
    )
    assert (result.stop_reason, result.fitness, result.fitness_calls) == ("time", min(scores), 5)
    for text in (result.notes[-1], notices[0]):
        assert text.endswith(hung[0]) and "--timeout" in text


def test_the_time_limit_ends_a_hang_in_another_thread():
    calls = itertools.count()
    with ThreadPoolExecutor() as threads:
        run = threads.submit(
            solve, GRAMMAR, lambda p: spin() if next(calls) == 5 else 1, time=0.3, **SMALL
        )
    assert run.result().stop_reason == "time"


def test_a_first_call_that_hangs_is_named(monkeypatch):
    monkeypatch.setattr(watch, "FIRST_CALL_GRACE", 0.2)
    with pytest.raises(RunError, match=r"time ran out with no score.*--timeout"):
        solve(GRAMMAR, lambda program: spin(), time=0.1, **SMALL)


def test_scores_behind_a_hung_worker_count():
    order = []
    solve(GRAMMAR, lambda program: order.append(program) or 0, evaluations=40, **SMALL)

    def fitness(program):
        return spin() if program == order[0] else distance(program)

    def progress(search):
        if search.notices:
            signal.raise_signal(signal.SIGINT)

    result = solve(GRAMMAR, fitness, workers=2, progress=progress, **SMALL)
    assert result.stop_reason == "interrupted" and result.notes[-1].endswith(order[0])
    assert result.fitness == distance(result.program) and result.fitness_calls > 0


@pytest.mark.parametrize(("options", "status"), [(["--time", 2], 0), ([], 130)])
def test_the_command_gets_out_of_compiled_code(options, status):
    path = write_problem(
        """
        import subprocess
        def fitness(program):
            if eval(program) > 5000:
                with open("sleepers", "a") as log:
                    print(subprocess.Popen(["sleep", "600"]).pid, file=log)
                return sum(range(10**15))
            return abs(eval(program) - 99999)
        """
    )
    with start_command(
        "solve", path, "--seed", 1, "--json", "--population", 20, *options
    ) as command:
        try:
            wait_until(lambda: Path("sleepers").exists() and lines("sleepers"))
            if not options:
                time.sleep(0.5)  # for the call to get from its last line of Python into `sum`
                command.send_signal(signal.SIGINT)
            out, _ = command.communicate(timeout=60)
        finally:
            command.kill()
    result = json.loads(out)
    assert command.returncode == status
    assert result["fitness"] == abs(eval(result["program"]) - 99999)
    assert "--timeout" in result["notes"][-1]
    assert load_run(result["folder"]).program == result["program"]
    wait_until(lambda: all(map(is_gone, lines("sleepers"))), 5)
