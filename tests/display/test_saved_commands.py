import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from grammarevo import Grammar
from grammarevo.cli import main


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture
def solved():
    """What `solve` printed for a run in ./run, whose module and grammar are gone since."""
    Path("my.py").write_text(
        "grammar = '<s> ::= é[bold]<s> | \"\\\\x1b\"<s> | .'\n"
        "def fitness(program):\n"
        "    return (program != 'é[bold]\\x1b.') + 0 / (program != '.')\n",
        "utf-8",
    )
    outcome = run(
        "solve", "my.py", "--seed=1", "--evaluations=900", "--out=run", "--tree", "--model"
    )
    Path("my.py").unlink()
    return outcome.stdout


def test_show_prints_what_solve_printed_without_the_users_code(solved):
    assert "ZeroDivisionError" in solved
    shown = run("show", "run", "--tree", "--model", "--no-grammar").stdout
    assert shown == solved.partition("Saved in run\n")[0]
    assert run("show", "run").stdout.startswith("Learned grammar\n<s")


def test_show_gives_the_program_the_grammar_and_json_for_other_tools(solved):
    assert run("show", "run", "--program").stdout_bytes == "é[bold]\x1b.\n".encode()
    assert Grammar.from_text(run("show", "run", "--bnf").stdout) == Grammar.from_file(
        "run/learned.bnf"
    )
    assert json.loads(run("show", "run", "--json").stdout)["program"] == "é[bold]\x1b."
    assert run("show", "run", "--json", "--bnf").exit_code == 2


def test_report_writes_one_page_and_says_where(solved):
    assert run("report", "run").stdout == f"{Path('run', 'report.html')}\n"
    assert run("report", "run", "--out", "page.html").stdout == "page.html\n"
    assert Path("page.html").read_bytes() == Path("run/report.html").read_bytes()
    assert "é[bold]\\x1b." in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("path", "cause"), [("missing/page.html", "Can't write"), ("run/run.json", ".html")]
)
def test_report_refuses_a_place_that_will_not_do(solved, path, cause):
    outcome = run("report", "run", "--out", path)
    assert outcome.exit_code == 2
    assert cause in outcome.stderr
    assert run("show", "run").exit_code == 0


@pytest.mark.parametrize("command", ["show", "report"])
def test_a_folder_that_is_no_run_is_refused(command):
    Path("damaged").mkdir()
    Path("damaged/run.json").write_text("{")
    for folder, cause in [("gone", "no such folder"), (".", "no run.json"), ("damaged", "damaged")]:
        outcome = run(command, folder)
        assert outcome.exit_code == 2
        assert cause in outcome.stderr


def test_a_fit_is_shown_and_reported_too():
    pytest.importorskip("pandas")
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{3 * x + 1}\n" for x in range(40)))
    fitted = run("fit", "t.csv", "--target=y", "--evaluations=2000", "--seed=1", "--out=fit", "-q")
    assert run("show", "fit").stdout == fitted.stdout
    formula = run("show", "fit", "--program").stdout.strip()
    assert json.loads(run("show", "fit", "--json").stdout)["program"] == formula
    assert run("show", "fit", "--tree").exit_code == 2
    assert run("report", "fit").exit_code == 0
    assert "Chosen formula" in Path("fit/report.html").read_text("utf-8")
