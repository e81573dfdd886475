import itertools
import json
import math
import os
import shutil
import signal
import time
from dataclasses import dataclass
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
from grammarevo.algorithms.gp import GeneticProgramming
from grammarevo.evaluation import dispatch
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
    "rng": {"fitness": lambda p, rng: distance(p) + rng.normal(0, 50), "target": 300},
    "ahead": {"fitness": errors, "lookahead": 70},
    "cases ahead": {"fitness": on_cases, "cases": 300, "lookahead": 70},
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
    monkeypatch.setattr(dispatch.FunctionEvaluator, "_task_size", lambda *_: 1)
    assert essence(solve(GRAMMAR, **keywords)) == essence(whole)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ctrl_c_at_any_moment_leaves_a_run_that_resumes_exactly(algorithm):
    keywords = {"algorithm": algorithm, "evaluations": 600, **SMALL}
    whole, calls = solve(GRAMMAR, distance, **keywords), itertools.count(1)
    pulses, searching = itertools.count(1), []

    def fitness(program):
        try:
            if next(calls) % 53 == 0 and searching:
                signal.raise_signal(signal.SIGINT)
            return distance(program)
        except BaseException:  # as many fitness functions do
            return -1.0

    def progress(search):
        searching.append(True)
        if next(pulses) % 17 == 0:
            signal.raise_signal(signal.SIGINT)

    for stops in range(200):
        searching.clear()
        result = solve(GRAMMAR, fitness, out="run", resume=stops > 0, progress=progress, **keywords)
        if result.stop_reason != "interrupted":
            break
    assert stops >= 2
    assert essence(result) == essence(whole)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    "keywords", [{}, {"target": 6}, {"noisy": True}, {"lookahead": 50}], ids=str
)
def test_the_files_as_they_stand_after_any_write_resume_exactly(keywords, monkeypatch):
    keywords = {"evaluations": 250, **SMALL, **keywords}
    copies, turns = [], itertools.count()

    save_if_due = folder.RunFolder.save_if_due

    def now_and_then(self):
        self.due = 0 if next(turns) % 7 == 0 else math.inf
        save_if_due(self)

    def then_copy(write):
        def wrapper(self, *arguments):
            write(self, *arguments)
            copies.append(shutil.copytree("run", f"copy{len(copies)}"))

        return wrapper

    with monkeypatch.context() as patch:
        patch.setattr(journal, "EXPENSIVE", 0)
        patch.setattr(
            dispatch.FunctionEvaluator, "_task_size", lambda _, s: min(s.stop - s.first, 17)
        )
        patch.setattr(folder.RunFolder, "save_if_due", now_and_then)
        patch.setattr(journal.JournalFile, "add", then_copy(journal.JournalFile.add))
        patch.setattr(folder, "write_checkpoint", then_copy(folder.write_checkpoint))
        whole = solve(GRAMMAR, errors, out="run", **keywords)
    assert len(copies) >= 2
    for copy in copies:
        assert essence(solve(GRAMMAR, errors, out=copy, resume=True, **keywords)) == essence(whole)


def test_a_solved_or_finished_run_is_returned_after_a_few_calls():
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
    assert 1 <= len(lines("calls")) - len(calls) <= 8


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
    rescored = len(load_run("run").front)
    resumed, calls = solve(path, out="run", resume=True), len(lines("calls")) - rescored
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
        ({"fitness": lambda program: distance(program) + 1}, "fitness or its data has changed"),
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


def test_a_checkpoint_from_another_run_is_refused():
    path = write_problem(DISTANCE)
    for name in ("run", "other"):
        solve(path, evaluations=200, out=name)
    Path("other/checkpoint.npz").replace("run/checkpoint.npz")
    with pytest.raises(InputError, match="belongs to another run"):
        solve(path, out="run", resume=True)


def as_another_release(folder):
    path = Path(folder, "run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"release": "0.0.1"}))
    Path(folder, "checkpoint.npz").write_text("in a form that only that release reads")


@pytest.mark.parametrize("form", ["errors", "objectives", "noisy", "maximised"])
def test_a_run_of_another_release_goes_on_from_its_programs_and_counts(form):
    keywords = FORMS[form] | SMALL | {"out": "run"}
    first = solve(GRAMMAR, evaluations=500, **keywords)
    as_another_release("run")
    assert essence(solve(GRAMMAR, resume=True, **keywords)) == essence(first)
    second = solve(GRAMMAR, evaluations=900, resume=True, **keywords)
    assert 800 < second.evaluations <= 900
    assert essence_of(second.history[: len(first.history)]) == essence_of(first.history)
    assert (second.fitness - first.fitness) * (-1 if first.maximize else 1) <= 0
    third = solve(GRAMMAR, evaluations=1_200, resume=True, **keywords)
    for result in (second, third):
        assert sum("not the unbroken run" in note for note in result.notes) == 1


def essence_of(history):
    return [(each.evaluations, each.best) for each in history]


def test_a_saved_run_seeds_a_new_one_with_a_corrected_fitness():
    first = solve(write_problem(DISTANCE), seed=1, evaluations=2_000, out="old")
    path = write_problem(DISTANCE.replace("1234.5", "1235"))
    options = ("--initial-file", "old", "--evaluations", 20, "--json")
    out, _ = start_command("solve", path, *options).communicate()
    assert json.loads(out)["fitness"] <= abs(eval(first.program) - 1235)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("takes", ["text", "batch"])
def test_a_file_that_the_fitness_opens_may_not_change_by_a_millionth(scale, takes):
    def one(program):
        return scale * abs(eval(program) - float(Path("goal").read_text()))

    fitness = one if takes == "text" else lambda programs: list(map(one, programs))
    keywords = {"takes": takes, "out": "run", **SMALL}
    Path("goal").write_text("99.5")
    solve(GRAMMAR, fitness, evaluations=200, **keywords)
    Path("goal").write_text("99.500001")
    for budget in (200, 400):
        with pytest.raises(InputError, match="data has changed"):
            solve(GRAMMAR, fitness, evaluations=budget, resume=True, **keywords)


def test_noise_is_told_apart_from_a_change():
    noise = np.random.default_rng(1)

    def run(shift, **keywords):
        def fitness(program):
            return shift + min(distance(program), 5) + noise.normal()

        return solve(GRAMMAR, fitness, noisy=True, out="run", **SMALL, **keywords)

    run(0, evaluations=500)
    assert run(0, evaluations=800, resume=True).evaluations > 700
    with pytest.raises(InputError, match="data has changed"):
        run(5, evaluations=1_000, resume=True)


@pytest.mark.parametrize("seed", range(5))
def test_a_fitness_with_rng_is_checked_by_calls_that_depend_on_the_data(seed):
    def run(goal, evaluations, resume):
        def fitness(program, rng):
            return 1e6 if len(program) % 7 else abs(eval(program) - goal) + rng.normal()

        return solve(GRAMMAR, fitness, evaluations=evaluations, out="run", resume=resume, seed=seed)

    run(99, 8, False)
    assert run(99, 300, True).evaluations == 300
    with pytest.raises(InputError, match="data has changed"):
        run(99.01, 400, True)


def test_slow_calls_are_saved_as_the_run_goes(monkeypatch):
    monkeypatch.setattr(folder, "SHORTEST_INTERVAL", 0)
    monkeypatch.setattr(folder, "SAVING_SHARE", 1e9)
    saved = []

    def fitness(program):
        time.sleep(0.15)
        saved.append(load_run("run").evaluations if Path("run/best.txt").exists() else 0)
        return distance(program)

    assert not solve(GRAMMAR, fitness, evaluations=4, out="run", **SMALL).notes
    assert saved == [0, 1, 2, 3]


@dataclass
class Memory:
    told: int = 0


class Counting(GeneticProgramming):
    saved = (*GeneticProgramming.saved, "memory")

    def __init__(self, setup):
        super().__init__(setup)
        self.memory = Memory()

    def tell(self, programs, scores):
        self.memory.told += len(programs)
        self.tournament = 2 + self.memory.told % 3
        super().tell(programs, scores)


def test_an_algorithm_may_save_a_dataclass_of_its_own(monkeypatch):
    monkeypatch.setattr(Counting, "saved", (*Counting.saved, "tournament"))
    keywords = {"algorithm": Counting, **SMALL}
    solve(GRAMMAR, distance, evaluations=300, out="run", **keywords)
    resumed = solve(GRAMMAR, distance, evaluations=700, out="run", resume=True, **keywords)
    assert essence(resumed) == essence(solve(GRAMMAR, distance, evaluations=700, **keywords))


def test_state_that_cannot_be_saved_is_named_and_costs_no_result(monkeypatch):
    monkeypatch.setattr(Counting, "saved", (*Counting.saved, "rng"))
    result = solve(GRAMMAR, distance, algorithm=Counting, evaluations=100, out="run", **SMALL)
    assert "hold a Generator" in result.notes[-1]
    assert load_run("run").program == result.program
