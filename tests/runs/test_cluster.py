"""A real scheduler and worker processes on loopback, which can't see the problem's files."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from runs_support import GRAMMAR, distance, essence, is_gone, lines, wait_until, write_problem

from grammarevo import FormulaFitness, InputError, load_problem, solve
from grammarevo.evaluation.workers.spreading import spread_calls

distributed = pytest.importorskip("distributed")
SMALL = {"seed": 2, "population": 30, "evaluations": 200, "max_size": 60}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path_factory.mktemp("dask")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_the_code_travels_and_a_killed_worker_changes_nothing(client, tmp_path):
    Path("home").mkdir()
    Path("home/cluster_neighbour.py").write_text("GOAL = 1234.5\n")
    Path("home/cluster_late.py").write_text("HALF = 0.5\n")
    code = f"""
        import os, time
        from cluster_neighbour import GOAL
        def fitness(program):
            from cluster_late import HALF
            with open({str(tmp_path / "pids")!r}, "a") as log:
                print(os.getpid(), file=log)
            time.sleep(0.005)
            return abs(eval(program) - GOAL) + HALF
        """
    problem = load_problem(write_problem(code, "home/problem.py"))
    here, victims = solve(problem, **SMALL), list(client.run(os.getpid).values())[:1]
    Path("pids").unlink()

    def meddle(search):
        shutil.rmtree("home", ignore_errors=True)
        if victims and len(set(lines("pids"))) == 2:
            os.kill(victims.pop(), signal.SIGKILL)

    away = solve(problem, cluster=client.scheduler.address, progress=meddle, **SMALL)
    assert not victims
    assert essence(away) == essence(here)
    wait_until(lambda: all(map(is_gone, lines("pids"))), 10)


def test_timeouts_and_crashes_spare_the_clusters_workers(client):
    def fitness(program):
        if program == "1":
            return sum(range(10**15))
        return os.abort() if program == "2" else int(program)

    client.wait_for_workers(2)
    before = client.run(os.getpid)
    keywords = {"algorithm": "umbge", "seed": 1, "evaluations": 100, "timeout": 0.5}
    result = solve("<n> ::= 1 | 2 | 3 | 4", fitness, cluster=client, **keywords)
    assert result.program == "3"
    assert {each.kind: each.count for each in result.failures} == {"Timeout": 1, "Crash": 1}
    assert client.run(os.getpid) == before


def test_a_compiled_fitness_is_scored_on_the_cluster_too(client):
    x = np.linspace(1, 3, 40)[:, None]
    grammar, fitness = "<e> ::= (<e>*<e>) | x0 | <float:-5..5>", FormulaFitness(x, np.exp(x[:, 0]))
    away = solve(grammar, fitness, cluster=client, **SMALL)
    assert fitness.node_rows == 0
    assert essence(away) == essence(solve(grammar, fitness, **SMALL))


def test_a_call_that_is_no_longer_wanted_is_killed(client, tmp_path):
    log = tmp_path / "pid"

    def fitness(program):
        if program == "1":
            log.write_text(str(os.getpid()))
            sum(range(10**15))
        return int(program)

    def progress(search):
        if lines(log):
            signal.raise_signal(signal.SIGINT)

    with suppress(KeyboardInterrupt):  # if no score has come yet
        solve("<n> ::= 1 | 2 | 3", fitness, cluster=client, progress=progress, seed=1)
    wait_until(lambda: is_gone(lines(log)[0]), 10)


def test_calls_are_spread(client):
    found = spread_calls(lambda base, n: base + n, 10, range(5), cluster=client)
    assert dict(found) == {n: 10 + n for n in range(5)}


def test_a_cluster_is_an_address_or_a_client():
    with pytest.raises(InputError, match="must be an address"):
        solve(GRAMMAR, distance, cluster=8786)
