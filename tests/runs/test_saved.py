import errno
import json
import math
import os
import shutil
from pathlib import Path

import pytest
from runs_support import GRAMMAR, distance, essence, write_problem

from grammarevo import Grammar, InputError, RunError, load_run, solve
from grammarevo.search.ask_tell import run_of
from grammarevo.storage.claiming import new_run_folder
from grammarevo.storage.files import write_atomically
from grammarevo.storage.saved import read_document

VERSION_1 = Path(__file__).parent / "version_1"
SMALL = {"evaluations": 200, "seed": 1, "max_size": 40}


def test_a_run_from_version_1_of_the_format_opens_whole():
    """Never change this test or its file: every release must pass it."""
    result = load_run(VERSION_1)
    assert (result.program, result.fitness, result.test) == ("x*-2.5", 0.25, math.inf)
    assert [str(candidate.tree) for candidate in result.front] == ["x", "x*-2.5"]
    assert [node.value for node in result.tree.walk()] == [None, None, -2.5]
    assert (result.evaluations, result.fitness_calls, result.seed) == (40, 31, 7)
    assert (result.algorithm, result.stop_reason, result.solved) == ("umbge", "evaluations", False)
    assert math.isnan(result.history[0].best) and result.history[1].best == 0.25
    assert result.grammar.rules[0].productions[0].probability == 0.75
    assert result.tables[0].probabilities == [[0.75], [0.25]]
    assert (result.failures[0].kind, result.failures[0].count) == ("Timeout", 2)
    assert read_document(VERSION_1)["problem"]["set"] == {"fold": "2"}


def test_constants_odd_text_and_infinities_come_back():
    grammar = Grammar.from_text('<e> ::= "é<script>\\n" <e> | <float:-1..1> | <int:0..9>')
    keywords = {"test": lambda program: -math.inf, "maximize": True}
    result = solve(grammar, len, out="run", **keywords, **SMALL)
    loaded = load_run("run")
    assert essence(loaded) == essence(result)
    assert loaded.tree == result.tree and loaded.test == -math.inf
    json.loads(Path("run/run.json").read_text(), parse_constant=pytest.fail)
    assert Path("run/best.txt").read_text(encoding="utf-8") == result.program + "\n"
    assert Grammar.from_file("run/grammar.bnf") == grammar
    assert Grammar.from_file("run/learned.bnf") == result.grammar


def test_reading_a_run_needs_none_of_the_users_code():
    path = write_problem("fitness = len")
    result = solve(path, out="run", **SMALL)
    path.write_text("raise SystemExit")
    shutil.move("run", "moved")
    assert load_run("moved").program == result.program


def test_nothing_is_overwritten():
    assert (
        len({new_run_folder("a/b c") for _ in range(3)}) == len(list(Path("runs").iterdir())) == 3
    )
    solve(GRAMMAR, distance, out="run", **SMALL)
    with pytest.raises(InputError, match=r"already holds a run.*--resume"):
        solve(GRAMMAR, distance, out="run", **SMALL)
    Path("grammar.bnf").write_text("mine")
    with pytest.raises(InputError, match=r"holds a file grammar\.bnf"):
        solve(GRAMMAR, distance, out=".", **SMALL)
    with pytest.raises(InputError, match="it is a file"):
        solve(GRAMMAR, distance, out="grammar.bnf", **SMALL)
    assert Path("grammar.bnf").read_text() == "mine"


def test_a_run_that_never_had_a_score_leaves_no_folder():
    with pytest.raises(RunError, match="ZeroDivisionError"):
        solve(GRAMMAR, lambda program: 1 / 0, out="bad", **SMALL)
    assert not Path("bad").exists()


def test_resume_needs_a_folder_and_starts_in_an_empty_one():
    with pytest.raises(InputError, match="--out DIR --resume"):
        solve(GRAMMAR, distance, resume=True)
    with pytest.raises(InputError, match="no such folder"):
        solve(GRAMMAR, distance, out="run", resume=True)
    Path("run").mkdir()
    assert (
        solve(GRAMMAR, distance, out="run", resume=True, **SMALL).program == load_run("run").program
    )


def _fill_the_disk(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)


def test_a_full_disk_is_reported_and_harms_neither_the_result_nor_the_last_save(monkeypatch):
    first = solve(GRAMMAR, distance, out="run", **SMALL)
    longer, searches = SMALL | {"evaluations": 400}, []
    with monkeypatch.context() as patch:
        _fill_the_disk(patch)
        result = solve(
            GRAMMAR, distance, out="run", resume=True, progress=searches.append, **longer
        )
    assert "the disk is full" in result.notes[-1]
    assert run_of(searches[0]).notices == result.notes[-1:]
    assert essence(load_run("run")) == essence(first)
    assert not list(Path("run").glob("*.part"))
    assert solve(GRAMMAR, distance, out="run", resume=True, **longer).program == result.program


def test_a_failed_write_keeps_the_old_file(monkeypatch):
    write_atomically("file", "old")
    _fill_the_disk(monkeypatch)
    with pytest.raises(OSError, match="No space"):
        write_atomically("file", "new")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "version 3 of the format"),
        ('"grammarevo run"', '"other"', "not from a grammarevo run"),
        ('"front"', '"back"', "damaged"),
        ("[1, 0, 2]", "[1, 0, 99]", "damaged"),
        ("[1, 0, 2]", "[1, 0]", "damaged"),
        ("[1, 0, 2]", "[1, 2, 0]", "damaged"),
        ('"result": {', '"result": ', "damaged"),
    ],
)
def test_a_bad_file_gets_a_message(old, new, message):
    Path("run.json").write_text((VERSION_1 / "run.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_run(".")


def test_the_folder_above_a_run_points_to_it():
    shutil.copytree(VERSION_1, "runs/one")
    with pytest.raises(InputError, match=r"no run\.json\. The latest run inside it is runs/one"):
        load_run("runs")
