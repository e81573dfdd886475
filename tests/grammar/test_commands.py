"""check, sample, new, score and learn, as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from grammarevo import Grammar, load_problem, solve
from grammarevo.cli import main

PROBLEM = """
grammar = "my.bnf"
sizes = {"n": 3}
rules = {"v": ["x"]}
target = 1
print("loading")

def fitness(program):
    return 1 / int(program[-1]) if program != "x" else float("inf")

def test(program):
    return len(program)
"""


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "my.bnf").write_text("<e> ::= <v> | <e>+<n>\n<n> ::= GE_RANGE:n\n")
    (tmp_path / "my.py").write_text(PROBLEM)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_check_as_json():
    Path("a.bnf").write_text('<e> ::= "("<e>) @1 | "" @1 | <int:1..5> @2 |\n')
    result = run("check", "a.bnf", "--json")
    alternatives = [
        {"symbols": ["(", {"rule": "e"}, ")"], "probability": 0.25},
        {"symbols": [], "probability": 0.25},
        {"symbols": [{"constant": "int", "low": 1, "high": 5}], "probability": 0.5},
    ]
    assert json.loads(result.stdout) == {"start": "e", "rules": {"e": alternatives}}
    assert "a.bnf:1:44: warning" in result.stderr


def test_check_shows_exact_text_and_the_analysis():
    Path("a.bnf").write_text(r"<e> ::= <e> [bold]:smile:\t\x1b <e> | x")
    shown = run("check", "a.bnf").stdout
    assert r'<e> " [bold]:smile:\t\x1b " <e>' in shown
    for fact in ("recursive", '"x" (1 node)', "depth 3 or less: 26", "infinite"):
        assert fact in shown


def test_check_imports_no_numba():
    code = (
        "import sys; from grammarevo.cli import main;"
        "main(['check', 'my.bnf', '--size', 'n=2', '--rule', 'v=x'], standalone_mode=False);"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_sizes_and_rules_come_from_options_or_the_problem():
    options = run("check", "my.bnf", "--json", "--size", "n=3", "--rule", "v=x")
    assert options.stdout == run("check", "my.py", "--json").stdout
    assert "<v> is not defined" in run("check", "my.bnf", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "none.bnf"], "No such file"),
        (["check", "."], "can't be read"),
        (["check", "my.bnf", "--size", "n"], "NAME=NUMBER"),
        (["check", "my.bnf", "--size", "n=many"], "not a valid integer"),
        (["check", "my.py", "--size", "n=1"], "its own sizes"),
        (["sample", "my.py", "--max-depth", "0"], "Raise max_depth to 1"),
        (["sample", "my.py", "--max-size", "1"], "Raise max_size to 2"),
        (["sample", "my.py", "--method", "best"], "ptc2"),
        (["score", "my.py"], "either PROGRAM or --file"),
        (["score", "my.py", "x+3"], "program:1:3"),
        (["new", "folder/"], "not a file name"),
    ],
)
def test_bad_input(arguments, words):
    assert words in run(*arguments, status=2).stderr


def test_sample():
    arguments = "sample", "my.py", "-n", "20", "--seed", "1", "--min-size", "4", "--max-size", "6"
    texts = json.loads(run(*arguments, "--json").stdout)
    assert len(texts) == 20
    assert {text.count("+") for text in texts} == {1, 2}
    assert run(*arguments).stdout.splitlines() == texts


def test_the_starter_solves():
    run("new", "a folder/it's {new}")
    assert run("check", "a folder/it's {new}.bnf").stderr == ""
    assert solve("a folder/it's {new}.py", seed=1).solved


@pytest.mark.parametrize("existing", ["kept.bnf", "kept.py"])
def test_new_overwrites_nothing(existing):
    Path(existing).write_text("mine")
    assert existing in run("new", "kept", status=2).stderr
    assert [(path.name, path.read_text()) for path in Path().glob("kept.*")] == [(existing, "mine")]


def test_score():
    score = json.loads(run("score", "my.py", "x+2", "--json").stdout)
    assert score == {
        "program": "x+2",
        "fitness": 0.5,
        "test": 3,
        "solved": True,
        "size": 4,
        "depth": 2,
    }
    assert json.loads(run("score", "my.py", "x", "--json").stdout)["fitness"] is None
    Path("program.txt").write_text("x+2\n")
    assert "fitness   0.5" in run("score", "my.py", "--file", "program.txt", "--tree").stdout


def test_score_shows_why_the_fitness_failed():
    assert "ZeroDivisionError" in run("score", "my.py", "x+0", status=1).stderr


def test_score_keeps_to_the_timeout():
    endless = "\ntimeout = 0.2\ndef fitness(program):\n    while True: pass\n"
    Path("my.py").write_text(PROBLEM + endless)
    assert "0.2 s" in run("score", "my.py", "x", status=1).stderr


def test_score_names_objectives():
    several = "\nobjectives = ['a', 'b']\ntarget = None\nfitness = lambda program: (1, 2)\n"
    Path("my.py").write_text(PROBLEM + several)
    assert json.loads(run("score", "my.py", "x", "--json").stdout)["objectives"] == {"a": 1, "b": 2}


def test_learn():
    Path("examples.txt").write_text("x+1\nx+1+2+1\n")
    fitted = Grammar.from_text(run("learn", "my.py", "examples.txt", "--smoothing", "0").stdout)
    assert [each.probability for each in fitted.rules[1].productions] == [0, 0.75, 0.25]


def test_a_run_starts_from_given_programs():
    wanted = "x" + "+0+2+1" * 10
    result = solve(
        load_problem("my.py").grammar,
        lambda text: text != wanted,
        target=0,
        initial=[wanted],
        seed=1,
    )
    assert result.program == wanted


def test_sample_says_how_to_get_shorter_programs():
    Path("wide.bnf").write_text("<e> ::= (<e> and <e>) | (<e> or <e>) | x")
    for options, said in (([], True), (["--max-size", "9"], False)):
        outcome = CliRunner().invoke(main, ["sample", "wide.bnf", "--seed", "1", *options])
        assert ("--max-size" in outcome.stderr) == said
