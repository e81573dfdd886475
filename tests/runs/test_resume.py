import itertools
import json
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from runs_support import (
    GRAMMAR,
    SUMS,
    distance,
    essence,
    lines,
    start_command,
    wait_until,
    write_problem,
)

from grammarevo import FormulaFitness, Grammar, InputError, load_problem, load_run, solve
from grammarevo.algorithms import ALGORITHMS
from grammarevo.evaluation import in_process
from grammarevo.storage import folder, journal

SMALL = {"seed": 3, "population": 40, "max_size": 60, "max_depth": 7}
DISTANCE = "def fitness(program):\n    return abs(eval(program) - 1234.5)\n"


def errors(program):
    value = eval(program)
    if value % 11 == 0:
        raise ValueError(value)
    return 1e9 if value % 13 == 0 else [abs(value % m - 1.5) for m in (5, 7, 9, 17)]


def on_cases(program, cases):
    return abs(eval(program) % 9973 % (cases + 2) - 0.5)


FORMS = {
    "errors": {"fitness": errors},
    "tree": {"fitness": lambda tree: distance(str(tree)) + tree.depth, "takes": "tree"},
    # Each score depends on the whole batch.
    "batch": {"fitness": lambda ps: [distance(p) + len(ps) for p in ps], "takes": "batch"},
    "objectives": {"fitness": lambda p: (distance(p), len(p)), "objectives": ["far", "long"]},
    "noisy": {"fitness": distance, "noisy": True},
    "cases": {"fitness": on_cases, "cases": 200},
    "maximised": {"fitness": errors, "maximize": True},
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_run_extended_twice_is_the_unbroken_run(algorithm):
    whole = solve(GRAMMAR, errors, algorithm=algorithm, evaluations=4_000, **SMALL)
    solve(GRAMMAR, errors, algorithm=algorithm, evaluations=333, out="run", **SMALL)
    again = {"out": "run", "resume": True}
    solve(GRAMMAR, errors, evaluations=2_501, **again)
    assert essence(solve(GRAMMAR, errors, evaluations=4_000, **again)) == essence(whole)
    assert essence(load_run("run")) == essence(whole)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_fitness_extends_exactly(form):
    keywords = FORMS[form] | SMALL
    whole = solve(GRAMMAR, evaluations=1_500, **keywords)
    solve(GRAMMAR, evaluations=611, out="run", **keywords)
    resumed = solve(GRAMMAR, evaluations=1_500, out="run", resume=True, **keywords)
    assert essence(resumed) == essence(whole) == essence(load_run("run"))


def test_a_compiled_fitness_that_tunes_constants_extends_exactly():
    grammar = Grammar.from_text("<e> ::= (<e>+<e>) | (<e>*<e>) | x0 | <float:-5..5>")
    x = np.linspace(1, 3, 40)[:, None]
    keywords = {"seed": 1, "population": 20, "max_size": 20}

    def run(**more):
        return solve(grammar, FormulaFitness(x, np.exp(x[:, 0])), **keywords, **more)

    run(evaluations=2_000, out="run")
    assert essence(run(evaluations=5_000, out="run", resume=True)) == essence(
        run(evaluations=5_000)
    )


@pytest.mark.parametrize("form", FORMS)
def test_the_result_does_not_depend_on_how_scores_are_chunked(form, monkeypatch):
    keywords = FORMS[form] | SMALL | {"evaluations": 900}
    whole = solve(GRAMMAR, **keywords)
    monkeypatch.setattr(in_process, "MOST_AT_ONCE", 1)
    assert essence(solve(GRAMMAR, **keywords)) == essence(whole)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ctrl_c_at_any_moment_leaves_a_run_that_resumes_exactly(algorithm):
    keywords = {"algorithm": algorithm, "evaluations": 600, **SMALL}
    whole, calls = solve(GRAMMAR, distance, **keywords), itertools.count(1)
    pulses = itertools.count(1)

    def fitness(program):
        try:
            if next(calls) % 53 == 0:
                signal.raise_signal(signal.SIGINT)
            return distance(program)
        except BaseException:  # as many fitness functions do
            return -1.0

    def progress(search):
        if next(pulses) % 17 == 0:
            signal.raise_signal(signal.SIGINT)

    for stops in range(200):
        result = solve(GRAMMAR, fitness, out="run", resume=stops > 0, progress=progress, **keywords)
        if result.stop_reason != "interrupted":
            break
    assert stops >= 2
    assert essence(result) == essence(whole)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("keywords", [{}, {"target": 6}, {"noisy": True}], ids=str)
def test_the_files_as_they_stand_after_any_write_resume_exactly(keywords, monkeypatch):
    keywords = {"evaluations": 250, **SMALL, **keywords}
    copies, turns = [], itertools.count()

    def then_copy(write):
        def wrapper(self, *arguments):
            write(self, *arguments)
            copies.append(shutil.copytree("run", f"copy{len(copies)}"))

        return wrapper

    with monkeypatch.context() as patch:
        patch.setattr(journal, "EXPENSIVE", 0)
        patch.setattr(in_process, "MOST_AT_ONCE", 17)
        patch.setattr(folder.RunFolder, "pulse", lambda run: next(turns) % 7 or run.save_progress())
        patch.setattr(journal.Journal, "add", then_copy(journal.Journal.add))
        patch.setattr(folder, "write_checkpoint", then_copy(folder.write_checkpoint))
        whole = solve(GRAMMAR, errors, out="run", **keywords)
    assert len(copies) >= 2
    for copy in copies:
        assert essence(solve(GRAMMAR, errors, out=copy, resume=True, **keywords)) == essence(whole)


def test_a_solved_or_finished_run_is_returned_with_no_call():
    path = write_problem(
        """
        target = 20
        def fitness(program):
            print(program, file=open("calls", "a"))
            return abs(eval(program) - 1234.5)
        """
    )
    first, calls = solve(path, seed=1, out="run"), lines("calls")
    assert first.solved
    assert essence(solve(path, out="run", resume=True)) == essence(first)
    assert lines("calls") == calls


@pytest.mark.parametrize("workers", [[], ["--workers", 2]])
def test_a_killed_run_repeats_only_the_calls_under_way(workers):
    path = write_problem(
        """
        import os, time
        def fitness(program):
            if os.path.exists("slow"):
                time.sleep(0.11)
            with open("calls", "a") as log:
                print(program, file=log)
            return abs(eval(program) - 1234.5)
        """
    )
    Path("slow").touch()
    options = ("--seed", 1, "--population", 100, "--evaluations", 150, "--out", "run")
    with start_command("solve", path, *options, *workers) as command:
        try:
            wait_until(lambda: len(lines("calls")) >= 8)
            with pytest.raises(InputError, match="Another process is running in run"):
                solve(path, out="run", resume=True)
        finally:
            command.kill()
    Path("slow").unlink()
    with Path("run/journal.txt").open("ab") as file:
        file.write(b'\n12345678 {"call": 9, "cou')
    resumed, calls = solve(path, out="run", resume=True), len(lines("calls"))
    assert 0 <= calls - resumed.fitness_calls <= 2
    assert essence(resumed) == essence(solve(path, seed=1, population=100, evaluations=150))


def test_a_running_run_can_be_read(monkeypatch):
    monkeypatch.setattr(folder, "SHORTEST_INTERVAL", 0)
    seen = []

    def peek(search):
        if Path("run/best.txt").exists():
            seen.append(load_run("run"))
        return bool(seen)

    solve(GRAMMAR, distance, out="run", callbacks=peek, **SMALL)
    assert seen[0].stop_reason == "running"
    assert seen[0].fitness == distance(seen[0].program)


def test_time_is_for_the_whole_run():
    solve(GRAMMAR, distance, evaluations=200, **SMALL)  # compiles
    first = solve(GRAMMAR, distance, time=0.2, out="run", **SMALL)
    began = time.monotonic()
    second = solve(GRAMMAR, distance, time=first.seconds + 0.3, out="run", resume=True, **SMALL)
    assert second.evaluations > first.evaluations
    assert second.seconds > time.monotonic() - began


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 4}, "seed has changed from 3 to 4"),
        ({"algorithm": "gp"}, "algorithm has changed"),
        ({"maximize": True}, "maximize has changed"),
        ({"evaluations": 100}, "has used .* already"),
        ({"problem": Grammar.from_text(SUMS.replace("7", "8"))}, "grammar has changed"),
        ({"fitness": lambda program: distance(program) + 1}, "code has changed"),
    ],
)
def test_a_changed_run_is_refused_and_left_as_it_was(change, message):
    keywords = {"problem": GRAMMAR, "fitness": distance, "evaluations": 300, "out": "run", **SMALL}
    solve(**keywords)
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    with pytest.raises(InputError, match=message):
        solve(**(keywords | {"evaluations": 600} | change), resume=True)
    assert before == {path: path.read_bytes() for path in Path("run").iterdir()}


def test_changed_data_is_noticed_but_a_counter_is_not():
    def make(goal):
        calls = []
        return lambda program: calls.append(1) or abs(eval(program) - goal[0])

    fitness = make(np.array([99.5]))
    solve(GRAMMAR, fitness, evaluations=200, out="run", **SMALL)
    assert (
        solve(GRAMMAR, fitness, evaluations=400, out="run", resume=True, **SMALL).evaluations > 200
    )
    with pytest.raises(InputError, match="data has changed"):
        solve(GRAMMAR, make(np.array([77.5])), evaluations=600, out="run", resume=True, **SMALL)


def test_a_module_may_gain_comments_and_a_timeout_but_its_neighbours_may_not_change():
    code = "def fitness(program):\n    import resumed_neighbour as n\n    return n.far(program)\n"
    Path("resumed_neighbour.py").write_text("far = lambda program: abs(eval(program) - 99.5)\n")
    solve(write_problem(code), evaluations=100, out="run", **SMALL)
    path = write_problem(f"# now with a limit\ntimeout = 30\n\n{code}")
    assert solve(path, evaluations=150, out="run", resume=True, **SMALL).evaluations > 100
    Path("resumed_neighbour.py").write_text("far = lambda program: abs(eval(program) - 77.5)\n")
    with pytest.raises(InputError, match="code has changed"):
        solve(path, evaluations=300, out="run", resume=True, **SMALL)


def test_changed_settings_are_named():
    path = write_problem(
        """
        from grammarevo import Problem
        def problem(goal=1.5):
            return Problem(grammar, lambda program: abs(eval(program) - goal), max_size=60)
        """
    )
    solve(load_problem(path, goal=9.5), evaluations=100, out="run")
    with pytest.raises(InputError, match=r"were --set goal=9\.5, and are now the defaults"):
        solve(load_problem(path), evaluations=200, out="run", resume=True)


def _flip(path):
    data = bytearray(path.read_bytes())
    data[200] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        _flip,
        Path.unlink,
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("not a checkpoint"),
    ],
)
def test_a_damaged_checkpoint_is_named_and_the_result_stays_readable(damage):
    path = write_problem(DISTANCE)
    result = solve(path, evaluations=200, out="run")
    damage(Path("run/checkpoint.npz"))
    with pytest.raises(InputError, match=r"checkpoint\.npz is (damaged|missing).*grammarevo show"):
        solve(path, evaluations=400, out="run", resume=True)
    assert essence(load_run("run")) == essence(result)


def test_a_checkpoint_from_another_release_or_run_is_refused():
    path = write_problem(DISTANCE)
    for name in ("run", "other"):
        solve(path, evaluations=200, out=name)
    Path("other/checkpoint.npz").replace("run/checkpoint.npz")
    with pytest.raises(InputError, match="belongs to another run"):
        solve(path, out="run", resume=True)
    with np.load("run/checkpoint.npz") as stored:
        state = json.loads(stored["state"].tobytes()) | {"release": "0.0.1"}
    np.savez("run/checkpoint.npz", state=np.frombuffer(json.dumps(state).encode(), np.uint8))
    with pytest.raises(InputError, match=r"another build of grammarevo \(release 0\.0\.1\)"):
        solve(path, out="run", resume=True)
