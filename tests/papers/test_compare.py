"""`compare`, from Python and as a command."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from grammarevo import InputError, Problem, RunError, compare, solve
from grammarevo.cli import main
from grammarevo.display.plots import curves_figure

WORDS = "<w> ::= <c> | <c><w>\n<c> ::= a | b | c"
SMALL = {"population": 20, "evaluations": 200, "workers": 1}
MODULE = """
from grammarevo.display.plots import curves_figure
from grammarevo import Problem

def problem(goal=4, scale=1):
    grammar = "<w> ::= <c> | <c><w>\\n<c> ::= a | b | c"
    test = lambda _: goal * scale
    return Problem(grammar, lambda text: abs(len(text) - goal), target=0, test=test)
"""


def distance(text):
    return abs(len(text) - 6) + sum(a != b for a, b in zip(text, "abcabc"))


def outcome(comparison):
    return [(run.algorithm, run.seed, run.program, run.evaluations) for run in comparison.runs]


def command(*arguments):
    return CliRunner().invoke(main, ["compare", *arguments])


@pytest.fixture
def module():
    Path("sized.py").write_text(MODULE)
    return "sized.py"


def test_cdpmbge_is_far_ahead_on_the_royal_tree():
    others = ["umbge", "mcge", "ge"]
    found = compare(
        "royal_tree",
        algorithms=["cdpmbge", *others],
        runs=8,
        evaluations=20_000,
        codons=20,
        wraps=20,
        workers=1,
    )
    assert found["cdpmbge"].successes == 8
    assert all(found[name].mean_fitness > 200 for name in others)
    tests = [
        each for each in found.contrasts if (each.measure, each.first) == ("fitness", "cdpmbge")
    ]
    assert [each.second for each in tests] == others
    assert all(each.welch_p < 0.005 and each.rank_p < 0.005 for each in tests)


def test_each_run_is_the_one_that_solve_makes():
    algorithms = ["umbge", "cdpmbge:parent=literal,population=30", "gp"]
    found = compare(WORDS, distance, algorithms=algorithms, runs=2, seed=7, wraps=3, **SMALL)
    alone = {
        "umbge": {"algorithm": "umbge", "population": 20, "wraps": 3},
        algorithms[1]: {"algorithm": "cdpmbge", "population": 30, "wraps": 3, "parent": "literal"},
        "gp": {"algorithm": "gp", "population": 20},
    }
    assert [run.seed for run in found.runs] == [7, 7, 7, 8, 8, 8]
    for run in found.runs:
        result = solve(WORDS, distance, seed=run.seed, evaluations=200, **alone[run.algorithm])
        assert (run.program, run.fitness_calls) == (result.program, result.fitness_calls)
    assert found["gp"].successes is None


def test_workers_change_nothing():
    goal = "abca"
    problem = Problem(WORDS, lambda text: distance(text) + (text != goal))
    options = {"algorithms": {"plain": {"algorithm": "ge"}, "tree": {"algorithm": "gp"}}, "runs": 3}
    spread = compare(problem, **options, **SMALL | {"workers": 2})
    assert outcome(spread) == outcome(compare(problem, **options, **SMALL))


def test_a_sweep_gathers_the_tests(module):
    sweep, settings = {"goal": [2, 3, 7]}, {"scale": 10}
    found = compare(module, algorithms="gp", runs=2, sweep=sweep, settings=settings, **SMALL)
    assert [(run.settings["goal"], run.test) for run in found.runs] == [
        (2, 20),
        (3, 30),
        (7, 70),
    ] * 2
    assert (found["gp"].mean_test, found["gp"].sd_test) == (pytest.approx(40), 0)


def test_a_run_cut_short_is_not_counted_and_resuming_makes_only_the_rest():
    calls, cut = [], [True]

    def fitness(text):
        calls.append(text)
        if cut[0] and len(finished) == 3 and len(calls) > marks[-1] + 5:
            raise KeyboardInterrupt
        return distance(text)

    def watch(runs, planned):
        finished[:] = runs
        marks.append(len(calls))

    finished, marks = [], []
    options = {"algorithms": ["ge", "gp"], "runs": 3, **SMALL}
    first = compare(WORDS, fitness, out="kept", progress=watch, **options)
    assert first.interrupted and len(first.runs) == 3
    assert json.loads(Path("kept/comparison.json").read_text())["interrupted"]
    with Path("kept/runs.jsonl").open("a") as log:
        log.write('\n{"format": 1, "ident')  # as a kill would leave it
    cut[0], calls[:] = False, []
    second = compare(WORDS, fitness, out="kept", resume=True, **options)
    checks = 2  # the fitness's lists differ, so a saved program of each algorithm is scored again
    assert len(calls) == checks + sum(run.fitness_calls for run in second.runs[3:])
    assert outcome(second) == outcome(compare(WORDS, distance, **options))
    calls.clear()
    assert not compare(WORDS, fitness, out="kept", resume=True, **options).interrupted
    assert len(calls) == checks


def test_resuming_adds_runs_but_never_mixes_experiments(module):
    options = {"out": "kept", **SMALL}
    compare(module, algorithms=["ge"], runs=1, **options)
    more = {"algorithms": ["ge", "gp"], "runs": 2, **options}
    assert len(compare(module, resume=True, **more).runs) == 4
    saved = Path("kept/runs.jsonl").read_bytes()
    with pytest.raises(InputError, match="not empty"):
        compare(module, **more)
    for change in ({"evaluations": 300}, {"settings": {"goal": 5}}, {"algorithms": ["ge"]}):
        with pytest.raises(InputError, match="would not make"):
            compare(module, resume=True, **more | change)
    Path(module).write_text(MODULE.replace("abs(", "2 * abs("))
    with pytest.raises(InputError, match="would not make"):
        compare(module, resume=True, **more)
    assert Path("kept/runs.jsonl").read_bytes() == saved


def test_resuming_notices_a_fitness_that_scores_differently():
    shift = [0]
    options = {"algorithms": "gp", "out": "kept", **SMALL}
    problem = Problem(WORDS, lambda text: distance(text) + shift[0])
    compare(problem, runs=1, **options)
    shift[0] = 1
    with pytest.raises(InputError, match="has changed"):
        compare(problem, runs=2, resume=True, **options)


def test_an_algorithm_that_finds_no_valid_program_ranks_worst():
    grammar = "<s> ::= <c><c><c><c>\n<c> ::= a | b"
    found = compare(grammar, distance, algorithms=["gp", "ge:codons=2,wraps=0"], runs=4, **SMALL)
    assert found.summaries[1].mean_fitness is None
    assert found.contrasts[0].first_lower == 1
    assert "4 of the runs of ge:codons=2,wraps=0 gave no program" in found.notes[0]
    json.dumps(found.to_dict(), allow_nan=False)
    assert len(curves_figure(found.curves(), found.problem).axes[0].lines) == 1


def test_a_broken_fitness_ends_the_comparison_early():
    with pytest.raises(RunError, match="ZeroDivisionError"):
        compare(WORDS, lambda text: 1 / 0, algorithms="gp", runs=10_000, **SMALL)


def test_csv_keeps_programs_as_text():
    found = compare('<s> ::= "=1+1,\\"x\\"" | "=2+22222222"', len, algorithms="gp", runs=1, **SMALL)
    (row,) = csv.DictReader(io.StringIO(found.to_csv()))
    assert row["program"] == '\'=1+1,"x"'


def test_the_command_writes_what_it_is_asked_for(module):
    pytest.importorskip("matplotlib")
    arguments = f"{module} --algorithm ge --algorithm mild=gp:tournament=2 --runs 3 --workers 1"
    arguments += " --evaluations 100 --population 10 --sweep goal=2..3 --sweep scale=1,0.5"
    done = command(*arguments.split(), "--json", "--csv", "a.csv", "--plot", "a.png")
    assert done.exit_code == 0, done.output
    data = json.loads(done.stdout)
    assert [each["runs"] for each in data["summaries"]] == [12, 12]
    assert data["summaries"][0]["mean_test"] == pytest.approx(1.875)
    (folder,) = Path("runs").iterdir()
    assert json.loads((folder / "comparison.json").read_text()) == data
    assert (folder / "runs.csv").read_text() == Path("a.csv").read_text()
    assert len((folder / "summary.csv").read_text().splitlines()) == 3
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    shown = command(*arguments.split(), "--out", str(folder), "--resume").stdout
    assert "ge vs mild" in shown and "95% CI" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--algorithm cdpmgbe", "Did you mean 'cdpmbge'"),
        ("--algorithm ge --algorithm ge", "named twice"),
        ("--algorithm ge:parent=literal", "no option 'parent'"),
        ("--algorithm ge --algorithm gp --option parent=literal", "no option 'parent'"),
        ("--algorithm gp --algorithm ge:mutation=7", "ge:mutation=7: mutation must be"),
        ("--algorithm ge:seed=3", "same seeds"),
        ("--algorithm ge:codons", "NAME=VALUE"),
        ("--runs 0", "runs must be"),
        ("--runs 1e6", "the limit"),
        ("--sweep goal", "NAME=1..10"),
        ("--sweep goal=5..1", "one value or more"),
        ("--sweep goal=1..99999999999", "at most 1,000"),
        ("--sweep gaol=1,2", "It takes goal, scale"),
        ("--sweep goal=1,2 --set goal=3", "both set and swept"),
        ("--plot nowhere/a.png", "no folder nowhere"),
        ("--csv sized.py", "must end in .csv"),
        ("--resume", "needs --out"),
        ("--out nothing --resume", "no comparison to resume"),
        ("--out sized.py", "it is a file"),
    ],
)
def test_bad_input_is_refused_before_any_run(module, arguments, message):
    done = command(module, *arguments.split())
    assert done.exit_code == 2
    assert message in done.stderr
    assert not list(Path().glob("runs/*"))


@pytest.mark.skipif(os.name != "posix", reason="sends Ctrl-C to a process group")
def test_ctrl_c_reports_the_finished_runs():
    arguments = "compare royal_tree --algorithm ge --runs 5000 --workers 2 --out kept --json"
    process = subprocess.Popen(
        [sys.executable, "-m", "grammarevo", *arguments.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while process.poll() is None and not Path("kept/runs.jsonl").exists():
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 130 and "Traceback" not in errors
    runs = json.loads(output)["runs"]
    assert runs and all(run["evaluations"] == 100_000 for run in runs)
