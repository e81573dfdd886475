"""The folders that runs, comparisons and fits are saved in."""

import os
from pathlib import Path

import pytest

from grammarevo import InputError, compare
from grammarevo.storage.claiming import claimed, folder_for


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def everything():
    return sorted(map(str, Path().rglob("*")))


def test_what_was_made_for_nothing_goes_and_nothing_else():
    Path("mine").mkdir()
    Path("mine/.lock").touch()
    Path("runs").mkdir()
    before = everything()
    for out in None, Path("mine"), Path("mine/a/b"):
        with folder_for("name", out, no_save=False) as folder, claimed(folder, "Refused."):
            assert folder.is_dir()
    assert everything() == before


def test_a_refused_folder_is_left_as_it_was():
    Path("notes.txt").touch()
    with pytest.raises(InputError, match="not empty"), claimed(Path(), "Refused."):
        pass
    assert everything() == ["notes.txt"]


@pytest.mark.parametrize(("out", "found"), [("here", "here"), ("~/there", "home/there")])
def test_a_comparison_is_saved_where_it_was_asked_for_if_the_fitness_moves(tmp_path, out, found):
    Path("other").mkdir()

    def fitness(program):
        os.chdir(tmp_path / "other")
        return len(program)

    small = {"algorithms": ["gp"], "runs": 2, "evaluations": 50, "workers": 1}
    compare("<s> ::= a | a<s>", fitness, out=out, **small)
    assert (tmp_path / found / "summary.csv").exists()
    assert not any((tmp_path / "other").iterdir())
