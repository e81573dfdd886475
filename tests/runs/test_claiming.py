"""The folders that runs, comparisons and fits are saved in."""

import errno
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from grammarevo import InputError, compare
from grammarevo.storage import claiming
from grammarevo.storage.claiming import Claim, claimed, folder_for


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


REFUSE_FLOCK = """
import fcntl
def refuse(*_):
    raise OSError({}, "no locks here")
fcntl.flock = refuse
"""
HOLD = """
from pathlib import Path
from grammarevo.storage.claiming import Claim
claim = Claim(Path("run"))
print("held", flush=True)
input()
"""


@pytest.fixture(params=[None, "ENOSYS", "ENOLCK", "EOPNOTSUPP"])
def start_holder(request, monkeypatch):
    """Starts another process that holds the folder, where `flock` works or fails in some way."""
    setup = ""
    if request.param:
        fcntl = pytest.importorskip("fcntl")
        monkeypatch.setattr(fcntl, "flock", fcntl.flock)  # so that it is put back
        exec(setup := REFUSE_FLOCK.format(getattr(errno, request.param)), {})
    with ExitStack() as stack:

        def start():
            command, pipe = [sys.executable, "-c", setup + HOLD], subprocess.PIPE
            holder = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
            stack.callback(holder.kill)
            assert holder.stdout.readline().strip() == b"held"
            return holder

        yield start


def assert_refused():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(claiming, "LOCK_WAIT", 0)
        with pytest.raises(InputError, match="Another process is running"):
            Claim(Path("run"))


def test_a_live_holder_is_respected_and_a_killed_one_is_waited_for(start_holder, monkeypatch):
    holder = start_holder()
    assert_refused()
    monkeypatch.setattr(claiming, "LOCK_WAIT", 60)
    threading.Timer(0.1, holder.kill).start()
    claim = Claim(Path("run"))
    assert claim.held
    claim.release()
    assert not list(Path("run").glob(".lock-*"))


def test_any_thread_has_the_lock_and_can_free_it(start_holder):
    claim = Claim(Path("run"))
    with ThreadPoolExecutor() as other:
        assert other.submit(lambda: claim.held).result()
        other.submit(claim.release).result()
    assert not claim.held and everything() == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("releases", [False, True])
def test_a_forked_child_leaves_the_lock_to_its_parent(start_holder, releases):
    claim = Claim(Path("run"))
    if not (child := os.fork()):
        try:
            if releases:
                claim.release()
        finally:
            os._exit(claim.held)
    assert os.waitpid(child, 0)[1] == 0 and claim.held
    assert_refused()
    claim.release()
    assert everything() == []


def test_without_flock_a_claim_from_another_machine_is_left_to_the_user(monkeypatch):
    monkeypatch.setattr(claiming, "has_flock", lambda folder: False)
    monkeypatch.setattr(claiming, "LOCK_WAIT", 0)
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "node7")
        Claim(Path("run"))
    with pytest.raises(InputError, match=r"another machine.*delete run.\.lock-.*node7") as refusal:
        Claim(Path("run"))
    Path(str(refusal.value).rpartition(" ")[2]).unlink()
    assert Claim(Path("run")).held
