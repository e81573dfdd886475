import importlib
import sys

import pytest

from grammarevo import InputError, load_problem, solve

GRAMMAR = "grammar = '<s> ::= a | b'\n"
EARLY = "import {0}\ndef fitness(program): return program != {0}.WANT"
LATE = "def fitness(program):\n    import {0}\n    return program != {0}.WANT"


def write(folder, source, helper):
    file = folder / f"{helper.replace('.', '/')}.py"
    file.parent.mkdir(parents=True)
    file.write_text(f"WANT = {folder.name!r}")
    (folder / "p.py").write_text(GRAMMAR + source.format(helper))
    return folder / "p.py"


@pytest.mark.parametrize(
    ("helper", "workers"), [("wanted", None), ("wishes.wanted", None), ("wanted_afar", 1)]
)
def test_each_problem_has_its_own_siblings(tmp_path, helper, workers):
    problems = {name: load_problem(write(tmp_path / name, EARLY, helper)) for name in "ab"}
    for name in "aba":
        assert solve(problems[name], workers=workers, seed=1).program == name
    assert solve(tmp_path / "b" / "p.py", seed=1).program == "b"
    assert not problems["a"].fitness("a")


def test_a_run_resumes_after_another_problem_has_loaded(tmp_path):
    first, out = load_problem(write(tmp_path / "a", EARLY, "resumed")), tmp_path / "run"
    solve(first, seed=1, out=out)
    load_problem(write(tmp_path / "b", EARLY, "resumed"))
    assert solve(first, out=out, resume=True).program == "a"


@pytest.mark.parametrize(("helper", "a", "b"), [("late_a", LATE, EARLY), ("late_b", EARLY, LATE)])
def test_a_clash_over_an_import_inside_a_function_is_refused(tmp_path, helper, a, b):
    first = load_problem(write(tmp_path / "a", a, helper))
    with pytest.raises(InputError, match="Move that import"):
        load_problem(write(tmp_path / "b", b, helper))
    assert solve(first, seed=1).program == "a"


def test_a_clash_with_the_callers_own_module_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "a", EARLY, "taken").parent)
    module = importlib.import_module("taken")
    with pytest.raises(InputError, match="already imported taken"):
        load_problem(write(tmp_path / "b", EARLY, "taken"))
    assert sys.modules.pop("taken") is module
