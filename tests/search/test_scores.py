"""Whatever a fitness returns or does, the result is right."""

import io
import itertools
import json
import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from runs_support import GRAMMAR, distance, start_command, write_problem

from grammarevo import InputError, RunError, Search, load_run, solve
from grammarevo.search import failures, front

DIGITS = "<n> ::= <int:0..49>"


class Abandoned(BaseException):
    pass


def throw(error):
    raise error


def kinds(result):
    return {each.kind: each.count for each in result.failures}


@pytest.mark.filterwarnings("ignore:Warning. converting a masked element")
@pytest.mark.parametrize(
    "odd",
    [
        lambda: np.ma.masked,
        lambda: np.ma.array([0.0, 0.0], mask=[False, True]),
        lambda: [np.ma.masked, 0.0],
        lambda: 1j,
        lambda: np.complex64(0),
        lambda: [1j, 0],
        lambda: None,
        lambda: "0",
        lambda: [0],
        lambda: [0, 0, 0],
        lambda: throw(Abandoned()),
        lambda: throw(GeneratorExit()),
    ],
)
@pytest.mark.parametrize("takes", ["text", "batch"])
def test_one_odd_value_is_one_failed_call(odd, takes):
    def one(program):
        return odd() if program == "0" else [int(program), 1]

    fitness = one if takes == "text" else lambda programs: list(map(one, programs))
    result = solve(DIGITS, fitness, takes=takes, target=0.5, seed=1, initial=["9", "0"])
    assert (result.program, result.fitness, result.solved) == ("1", 2, False)
    assert sum(kinds(result).values()) == 1


def test_masked_values_in_a_batch_or_from_aggregate_are_failures():
    def fitness(programs):
        return np.ma.masked_equal(list(map(int, programs)), 0)

    assert solve(DIGITS, fitness, takes="batch", seed=1).program == "1"
    mean = {"aggregate": lambda errors: np.ma.masked_equal(errors, 0).mean()}
    assert solve(DIGITS, lambda program: [int(program)] * 2, seed=1, **mean).program == "1"


@pytest.mark.parametrize("fault", [os.abort, lambda: sum(range(10**15))])
def test_one_program_that_ends_a_batch_fails_alone(fault):
    def fitness(programs):
        return [fault() if program == "0" else int(program) for program in programs]

    result = solve("<n> ::= <int:0..5>", fitness, takes="batch", timeout=0.2, seed=1)
    assert (result.program, sum(kinds(result).values())) == ("1", 1)


def test_errors_that_keep_changing_in_number_are_a_mistake():
    with pytest.raises(InputError, match=r"errors for one program and \d+ for another"):
        solve(GRAMMAR, lambda program: [1] * len(program), seed=1)


@pytest.mark.parametrize(
    "form", [int, np.int64, lambda n: [n - 5, 5], lambda n: np.array([n, 0]), lambda n: n + 10**30]
)
@pytest.mark.parametrize("maximize", [True, False])
def test_integers_that_floats_round_are_ranked_exactly(form, maximize):
    def fitness(program):
        return form(2**60 + (int(program) * 7 + 3) % 50)

    wanted = "28" if maximize else "21"
    best = int(np.sum(fitness(wanted)))
    result = solve(DIGITS, fitness, maximize=maximize, seed=1, out="run")
    assert (result.program, result.fitness, load_run("run").fitness) == (wanted, best, best)
    assert result.to_dict()["fitness"] == best and result.notes[0].startswith("No program is left")
    aimed = solve(DIGITS, fitness, maximize=maximize, target=best, seed=1)
    assert (aimed.program, aimed.solved) == (wanted, True)


def test_negative_errors_in_a_solution_are_named():
    result = solve(DIGITS, lambda program: [int(program) - 100, 7], target=0, seed=1)
    assert any("errors are negative" in note for note in result.notes)
    rewards = solve(DIGITS, lambda program: [-int(program), -1], target=-40, seed=1)
    assert rewards.solved and not rewards.notes


@pytest.mark.parametrize(
    "reject",
    [
        lambda program: throw(TypeError("infeasible")),
        lambda program: float("nan"),
        lambda program: {}[program],
        lambda program: 1 / 0,
        lambda program: eval("undefined"),
    ],
)
def test_a_run_goes_on_where_feasible_programs_are_rare(reject, monkeypatch):
    monkeypatch.setattr(failures, "TRYING_SECONDS", 0)
    calls = itertools.count()
    result = solve(
        GRAMMAR, lambda p: distance(p) if next(calls) > 700 else reject(p), evaluations=900, seed=1
    )
    assert result.fitness == distance(result.program)


@pytest.mark.parametrize(
    ("fitness", "error", "message"),
    [
        (lambda program: program.lenght, RunError, "lenght"),
        (lambda program: 1 / (len(program) % 3) + abs(program), RunError, "bad operand"),
        (lambda program: None, InputError, "returned None"),
    ],
)
def test_a_mistake_in_the_fitness_ends_the_run_early(fitness, error, message, monkeypatch):
    monkeypatch.setattr(failures, "TRYING_SECONDS", 0)
    calls = []
    with pytest.raises(error, match=message):
        solve(GRAMMAR, lambda program: calls.append(1) or fitness(program), seed=1)
    assert len(calls) < 40


@pytest.mark.parametrize("objectives", [2, 3])
@pytest.mark.parametrize("options", [{}, {"target": 0.01}, {"takes": "batch", "target": 0.01}])
def test_no_member_of_a_front_is_dominated_by_a_scored_program(objectives, options, monkeypatch):
    monkeypatch.setattr(front, "MOST_TRADE_OFFS", 6)
    scored = []

    def one(program):
        draw = random.Random(program).random
        point = [round(draw(), 2) for _ in range(objectives - 1)]
        scored.append([*point, 0.2 * draw() - sum(point)])
        return scored[-1]

    fitness = one if "takes" not in options else lambda programs: list(map(one, programs))
    names = ["a", "b", "c"][:objectives]
    result = solve(GRAMMAR, fitness, objectives=names, evaluations=3_000, seed=1, **options)
    points = np.array(scored)
    for member in result.front:
        own = np.array([*member.objectives.values()])
        assert not ((points <= own).all(axis=1) & (points < own).any(axis=1)).any()


def test_a_fitness_may_change_the_streams_and_the_folder(tmp_path):
    stdout = sys.stdout
    Path("elsewhere").mkdir()

    def fitness(program):
        sys.stdout = io.StringIO()
        return os.chdir(tmp_path / "elsewhere") or int(program)

    solve(DIGITS, fitness, out="run")
    assert sys.stdout is stdout and load_run("run").program == "0"


@pytest.mark.parametrize("harm", ["sys.stdout.close()", "os.close(1)", "sys.stdout = None"])
def test_the_command_prints_its_result_whatever_becomes_of_stdout(harm):
    path = write_problem(
        f"""
        import os, sys
        os.chdir("/")
        def fitness(program, first=[True]):
            if first and first.pop():
                {harm}
            return len(program)
        """
    )
    options = ("--workers", 0, "--evaluations", 20, "--seed", 1, "--out", "run")
    command = start_command("solve", path, *options)
    assert "Best program" in command.communicate()[0]
    assert command.returncode == 0 and load_run("run").fitness == 1


def test_an_error_in_a_callback_leaves_the_best_so_far_saved():
    with pytest.raises(ZeroDivisionError):
        solve(GRAMMAR, distance, out="run", callbacks=lambda run: 0 / (3 - run.generation), seed=1)
    result = load_run("run")
    assert (result.stop_reason, result.generations) == ("error", 3)
    assert solve(GRAMMAR, distance, out="run", resume=True, evaluations=500).evaluations > 400


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_command_shows_the_best_so_far_after_an_error(options):
    path = write_problem("fitness = lambda program: [1] * len(program)")
    command = start_command("solve", path, "--seed", 1, "--out", "run", *options)
    out, err = command.communicate()
    assert command.returncode == 2 and "errors for one program" in err
    assert "Ended by an error" in (err if options else out) and not (options and out)
    assert json.loads(Path("run/run.json").read_text())["result"]["stop_reason"] == "error"


def test_a_search_shows_only_its_documented_names():
    names = {name for name in dir(Search(DIGITS)) if not name.startswith("_")}
    assert names == {
        *("ask", "tell", "result", "done", "cases", "generation", "evaluations"),
        *("fitness_calls", "seconds", "program", "fitness"),
    }
