"""run.json: its versions, and what is said of a damaged one."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from damage import MISSING, WRONG, edited, last_name, paths
from rich.console import Console

from grammarevo import InputError, load_run, show
from grammarevo.cli import main
from grammarevo.display.plots import convergence_figure, front_figure
from grammarevo.storage.saved import read_document, result_data

# As release 0.2.0 wrote it, but for the folder in its two paths. Never change it.
RELEASED = Path(__file__).with_name("release_0_2_0")
PROGRAM = ("result", "front", 2)


@pytest.fixture(scope="module")
def document():
    return read_document(RELEASED)


def save(document, path, new):
    Path("run.json").write_text(edited(document, path, new))


def test_a_run_of_release_0_2_0_migrates(document):
    expected = json.loads((RELEASED / "run.json").read_text()) | {"version": 2, "release": None}
    expected["settings"]["lookahead"] = None
    del expected["problem"]["data"]
    for program in expected["result"]["front"]:
        program["standard_error"] = None
    assert document == expected
    result = load_run(RELEASED)
    assert [str(each.tree) for each in result.front] == ["x", "3*x", "(-0.425743+3*x)"]
    assert (result.best.objectives["length"], result.test) == (15, math.inf)
    assert result.best.standard_error is None
    assert result_data(result) == document["result"]


def test_a_run_of_version_1_with_no_result_migrates():
    save(json.loads((RELEASED / "run.json").read_text()), ["result"], None)
    assert read_document(".")["version"] == 2


@pytest.mark.parametrize(
    ("path", "new"),
    [
        (["release"], "0.3.0"),
        (["settings", "lookahead"], 4),
        (["problem", "code"], None),
        (["result", "stop_reason"], "error"),
        ([*PROGRAM, "standard_error"], 0.25),
        ([*PROGRAM, "fitness"], 2**53 + 1),
        (["result", "tables", 0, "remark"], "a key of the user's own"),
    ],
)
def test_what_version_2_allows(document, path, new):
    save(document, path, new)
    assert read_document(".") == json.loads(Path("run.json").read_text())
    assert load_run(".").program == "(-0.425743+3*x)"


@pytest.mark.parametrize("digits", [17, 400, 5_000])
def test_an_integer_fitness_of_any_size_comes_back_exactly(document, digits):
    result = load_run(RELEASED)
    best = replace(result.best, fitness=-(10**digits) - 1, objectives={}, standard_error=0.5)
    save(document, ["result"], result_data(replace(result, best=best, front=[best])))
    loaded = load_run(".")
    assert loaded.best == best
    text = edited(document, [*PROGRAM, "fitness"], "HERE").replace('"HERE"', "9" * digits)
    Path("run.json").write_text(text)
    assert load_run(".").fitness == 10**digits - 1
    pytest.importorskip("matplotlib")
    assert front_figure(loaded).axes and convergence_figure(loaded).axes


@pytest.mark.parametrize("version", [1, 2])
def test_any_edit_is_harmless_or_named(document, version):
    if version == 1:
        document = json.loads((RELEASED / "run.json").read_text())
    may_go = {"slope", "error", "length", "data", "max_size"}
    for path in paths(document):
        name = last_name(path)
        # A key can be blamed for no longer agreeing with the edited one.
        named = {"error": "objectives|directions", "length": "objectives|directions"}.get(name)
        named = "symbols|rules|derivation" if "rules" in path else named or name
        for new in WRONG if version == 2 else (MISSING, None, []):
            save(document, path, new)
            try:
                result = load_run(".")
            except InputError as error:
                if (path, new) != (("result",), None):
                    assert any(each in str(error) for each in named.split("|")), (path, new)
                    assert "Error" not in str(error), (path, new)
            else:
                assert new is not MISSING or name in may_go or path[-1] != name, path
                if path[0] == "result" and new != 10**400:
                    console = Console(quiet=True)
                    show(result, tree=True, model=True, grammar=True, console=console)
                    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "command",
    [["show", "run"], ["report", "run"], ["solve", "hello", "--out", "run", "--resume"]],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize(
    ("path", "new", "message"),
    [
        (["version"], "1", 'version must be a whole number from 1 to 2**63 - 1, not "1"'),
        (["settings", "overrides"], MISSING, "settings.overrides is missing"),
        (["settings", "time"], -1, "settings.time must be a number of at least 0.001"),
        (["problem", "set"], None, "problem.set must be an object, not null"),
        ([*PROGRAM, "fitness"], "low", "result.front[2].fitness must be a number"),
        ([*PROGRAM, "derivation", 1], 99, "result.front[2].derivation[1] does not follow"),
        ([*PROGRAM, "constants", 1], 3.5, "constants[1] must be a value of the grammar's <int:1"),
        (["result", "history", "mean"], [1], "result.history.mean must have length 4"),
        (["grammar", "rules", 0, 1, 3, "symbols", 1, "rule"], "f", "symbols[1].rule must name"),
    ],
)
def test_the_commands_name_the_key(document, command, path, new, message):
    shutil.copytree(RELEASED, "run")
    Path("run/run.json").write_text(edited(document, path, new))
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code == 2 and message in done.stderr


@pytest.mark.parametrize("text", ["", "[]", "null", "{", "[" * 100_000], ids=len)
def test_a_file_that_is_no_object_is_damaged(text):
    Path("run.json").write_text(text)
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        load_run(".")
