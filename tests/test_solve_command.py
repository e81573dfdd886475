import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from grammarevo.cli import main

BITS = "<s> ::= <bit><s> | <bit>\n<bit> ::= 0 | 1\n"
COUNT = "def fitness(program):\n    return abs(program.count('1') - 4) + program.count('0')\n"
COMMAND = [sys.executable, "-m", "grammarevo", "solve", "my.py"]


def problem(code=COUNT, bnf=BITS):
    Path("my.bnf").write_text(bnf, "utf-8")
    Path("my.py").write_text(f'grammar = "my.bnf"\n{code}', "utf-8")


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def solve(*arguments):
    return run("solve", "my.py", "--seed", "1", "--evaluations", "2000", *arguments)


def solved(*arguments):
    outcome = solve("--json", *arguments)
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


def test_the_result_goes_to_stdout_and_progress_to_stderr():
    problem(COUNT + "target = 0\ndef test(program):\n    return 0.25\n")
    outcome = solve()
    assert outcome.exit_code == 0
    assert "Best program\n1111\n\nSolved after" in outcome.stdout
    assert re.search(r"Test score +0\.25", outcome.stdout)
    assert "Solving my with auto, seed 1" in outcome.stderr
    assert "Derivation" not in outcome.stdout


def test_flags_add_the_tree_the_model_and_the_grammar():
    problem()
    text = solve("--algorithm", "cdpmbge", "--tree", "--model", "--grammar").stdout
    assert re.search(r"Learned grammar\n<s.*::=", text)
    assert "Learned probabilities\n<s>\n├─ at the root" in text
    assert "Derivation\n<s> → <bit><s>" in text


def test_json_has_the_documented_keys():
    problem()
    data = solved("--target", "0", "--algorithm", "umbge")
    wanted = {"program": "1111", "fitness": 0, "solved": True, "seed": 1, "algorithm": "umbge"}
    assert wanted.items() <= data.items()
    assert 0 < data["fitness_calls"] <= data["evaluations"] <= 2000
    assert data["seconds"] > 0


def test_a_drawn_seed_is_printed_and_repeats_the_run():
    problem("def fitness(program):\n    return int(program, 2) * 7919 % 100_003\n")
    first = run("solve", "my.py", "--evaluations", "300", "--json")
    seed = re.search(r"seed (\d+)", first.stderr)[1]
    again = solved("--seed", seed, "--evaluations", "300")
    assert json.loads(first.stdout)["front"] == again["front"]


def test_quiet_leaves_only_the_result():
    problem()
    outcome = solve("--quiet")
    assert outcome.stderr == ""
    assert "\n1111\n" in outcome.stdout


def test_grammar_warnings_are_shown():
    problem(bnf=BITS + "<spare> ::= x\n")
    assert re.search(r"my.bnf:3:1: warning: <spare>", solve("--json").stderr)


def test_limits_settings_and_options_reach_the_run():
    problem(
        "from grammarevo import Problem\n"
        "def problem(sign=1):\n"
        "    return Problem(grammar, lambda program: sign * len(program))\n"
    )
    assert len(solved("--set", "sign=-1", "--max-size", "12")["program"]) == 6
    assert len(solved("--set", "sign=-1", "--max-depth", "3")["program"]) == 3
    assert solved("--evaluations", "1e3", "--algorithm", "umbge")["evaluations"] == 1000
    assert solved("--evaluations", "1e9", "--time", "0.002m")["stop_reason"] == "time"
    kim = ("--algorithm", "cdpmbge", "--population", "100")
    assert solved(*kim, "--option", "codons=2", "--option", "wraps=1")["invalid"] > 0
    assert solved(*kim)["invalid"] == 0
    assert solved(*kim)["fitness_calls"] < solved(*kim, "--no-cache")["fitness_calls"] == 2000


def test_a_run_starts_from_the_users_programs():
    needle = "0110100110010110" * 3
    problem(f"target = 0\ndef fitness(program):\n    return program != {needle!r}\n")
    Path("seeds.txt").write_bytes(f"01\r\n\r\n{needle}\r\n".encode())
    assert not solved("--initialisation", "ramped")["solved"]
    assert solved("--initial", "1", "--initial", needle)["program"] == needle
    assert solved("--initial-file", "seeds.txt")["program"] == needle


def test_a_file_can_hold_one_program_of_several_lines():
    bnf = '<s> ::= begin"\\n"<int:0..99999>"\\n"end\n'
    problem("target = 0\ndef fitness(program):\n    return '31415' not in program\n", bnf)
    Path("seed.txt").write_text("begin\n31415\nend\n")
    assert solved("--initial-file", "seed.txt")["program"] == "begin\n31415\nend"


BAD_MODULES = {
    "import no_such_library\n": "line 2: ModuleNotFoundError",
    "def fitness(program:\n": "SyntaxError",
    "import sys; sys.exit(3)\n": "did not load",
    "def fitnes(program):\n    return 0\n": "defines no fitness",
    "def fitness(program):\n    return 'high'\n": "returned 'high'",
    "def fitness(program):\n    pass\n": "returned None",
    COUNT + "grammar = 'gone.bnf'\n": "gone.bnf",
    COUNT + "grammar = '<s> ::= <t>'\n": "<t>",
}
BAD_OPTIONS = {
    "--algorithm best": "--algorithm",
    "--population 1": "population must be",
    "--evaluations many": "not a whole number",
    "--evaluations 1,5": "not a whole number",
    "--time soon": "not a time",
    "--time 0": "time must be",
    "--target nan": "target",
    "--seed -1": "seed must be",
    "--max-size 1": "max_size",
    "--set level": "NAME=VALUE",
    "--set level=2": "takes no settings",
    "--option speed=9": "no option 'speed'",
    "--initialisation rampd": "Did you mean 'ramped'?",
    "--initial 012": "012",
    "--initial-file gone.txt": "gone.txt",
    "--resume": "--out",
    "--no-save --out here": "contradict",
    "--colour": "No such option",
}


def assert_refused(outcome, cause):
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert outcome.stderr.lower().count("error: ") >= 1
    assert cause in outcome.stderr
    assert "Traceback" not in outcome.stderr
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize("code", BAD_MODULES, ids=BAD_MODULES.values())
def test_a_bad_module_gets_one_message_and_status_2(code):
    problem(code)
    assert_refused(solve("--json"), BAD_MODULES[code])


@pytest.mark.parametrize("arguments", BAD_OPTIONS)
def test_a_bad_option_gets_one_message_and_status_2(arguments):
    problem()
    assert_refused(solve(*arguments.split()), BAD_OPTIONS[arguments])


def test_a_missing_file_gets_one_message_and_status_2():
    problem()
    assert_refused(run("solve", "mi.py"), "Did you mean 'my.py'?")
    assert_refused(run("solve", "my.bnf"), "not a problem module")


FLAKY = """
def fitness(program):
    if program.startswith("00"):
        raise KeyError("no zeros")
    if program.startswith("01"):
        return float("nan")
    return SIGN * (1 + abs(len(program) - 3) + program.count("0"))
"""


@pytest.mark.parametrize("sign", [1, -1])
def test_failures_rank_worst_and_are_counted_by_type(sign):
    problem(f"SIGN, maximize = {sign}, {sign < 0}{FLAKY}")
    data, text = solved(), solve().stdout
    counts = {each["kind"]: each["count"] for each in data["failures"]}
    assert (data["program"], data["fitness"]) == ("111", sign)
    assert f"KeyError {counts['KeyError']:,}" in text
    assert f"NaN {counts['NaN']:,}" in text
    assert re.search(r"on the program:\n00[01]*\nTraceback.*\n.*my.py\", line 5", text)


def test_a_run_whose_calls_all_fail_stops_with_the_traceback_and_status_1():
    problem("def fitness(program):\n    return 1 / 0\n")
    outcome = solve("--json", "--evaluations", "1e9")
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert re.search(r"(?s)\n[01]+\n+Traceback.*line 3.*ZeroDivisionError", outcome.stderr)


def test_markup_and_control_characters_print_as_text():
    bnf = '<s> ::= x[bold] [/red] :smile:<t>\n<t> ::= "\\x1b]0;title\\x07"\n'
    problem("fitness = len\n", bnf)
    assert "\nx[bold] [/red] :smile:\\x1b]0;title\\x07\n" in solve("--tree", "--model").stdout
    assert solved()["program"] == "x[bold] [/red] :smile:\x1b]0;title\x07"
    problem("def fitness(program):\n    raise ValueError(program)\n", bnf)
    assert not {"\x1b", "\x07"} & set(solve().stderr)


def test_a_derivation_ten_thousand_deep_prints():
    deep = "(" * 10_000 + "x" + ")" * 10_000
    problem("maximize, target, fitness = True, 20_001, len\n", "<e> ::= (<e>) | x\n")
    outcome = solve("--initial", deep, "--max-size", "10001", "--algorithm", "gp", "--tree")
    assert f"\n{deep}\n" in outcome.stdout
    assert "(nested 10,000 times)" in outcome.stdout
    assert "10,001 nodes, depth 10,000" in outcome.stdout


def test_each_run_is_saved_in_a_new_folder_unless_that_is_not_wanted():
    problem()
    assert solved("--no-save")["folder"] is None
    assert not Path("runs").exists()
    first, second = solved()["folder"], re.search(r"Saved in (.*)", solve("-q").stdout)[1]
    assert sorted(map(str, Path("runs").iterdir())) == sorted([first, second])
    again = solve("--out", first)
    assert again.exit_code == 2
    assert "never overwritten" in again.stderr


def test_a_resumed_run_keeps_the_options_that_are_left_out():
    problem("def fitness(program):\n    return int(program, 2) * 7919 % 100_003\n")
    chosen = ("--algorithm", "cdpmbge", "--option", "codons=9", "--initial", "101", "--no-cache")
    solved(*chosen, "--out", "run")
    more = run("solve", "my.py", "--out", "run", "--resume", "--evaluations", "4000", "--json")
    assert "Resuming my with cdpmbge, seed 1" in more.stderr
    assert json.loads(more.stdout)["front"] == solved(*chosen, "--evaluations", "4000")["front"]


def test_a_slow_call_is_mentioned_once(monkeypatch):
    monkeypatch.setattr("grammarevo.evaluation.dispatch.LONG_CALL", 0.2)
    monkeypatch.setattr("grammarevo.evaluation.allowance.FIRST", 0.2)
    problem(
        "import time\n"
        "def fitness(program):\n"
        "    time.sleep(1.5 * (program == '1111'))\n"
        "    return 4 - len(program) if len(program) < 4 else 9\n"
    )
    assert solve("--quiet", "--algorithm", "umbge").stderr.count("A call of fitness has run") == 1


def test_json_is_alone_on_stdout_whatever_the_module_prints():
    problem(
        "import atexit, os, sys\n"
        "print('loading')\n"
        "atexit.register(print, 'leaving')\n"
        "def fitness(program):\n"
        "    print('python'), os.write(1, b'native'), sys.__stdout__.write('original')\n"
        "    return len(program)\n"
    )
    done = subprocess.run(
        [*COMMAND, "--json", "--evaluations", "50", "--seed", "1"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert json.loads(done.stdout)["fitness"] == 1
    for word in ("loading", "leaving", "python", "native", "original"):
        assert word in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_prints_the_best_so_far_and_exits_130():
    problem(
        "import time\n"
        "calls = []\n"
        "def fitness(program):\n"
        "    calls.append(program)\n"
        "    if len(calls) == 10:\n"
        "        print(max(calls[:-1], key=lambda bits: int(bits, 2)).lstrip('0'), flush=True)\n"
        "        time.sleep(120)\n"
        "    return -int(program, 2)\n"
    )
    with subprocess.Popen(
        [*COMMAND, "--seed", "1", "--quiet"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        best = process.stderr.readline()
        process.send_signal(signal.SIGINT)
        text = process.stdout.read()
    assert process.returncode == 130
    assert re.search(f"Best program\n0*{best}\nInterrupted", text)
    assert re.search(r"--out runs/my-\S+ --resume", text)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "grammarevo", "solve", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--evaluations" in done.stdout
    assert not re.search(r"\| +(numpy|numba)$", done.stderr, re.MULTILINE)


def test_resume_takes_the_settings_and_limits_from_the_saved_run():
    problem(
        "from grammarevo import Problem\n"
        "def problem(bit='0', most=5):\n"
        "    return Problem('my.bnf', lambda text: -min(text.count(bit), most))\n"
    )
    given = ("--set", "bit='1'", "--set", "most=50", "--target", "-99", "--max-size", "21")
    solved(*given, "--max-depth", "30", "--evaluations", "300", "--out", "run")
    assert (
        solved("--out", "run", "--resume")["front"] == solved(*given, "--max-depth", "30")["front"]
    )
    assert "settings have changed" in solve("--out", "run", "--resume", "--set", "most=3").stderr


def test_a_budget_in_the_module_under_the_wrong_name_is_warned_of():
    problem(COUNT + "evaluations = 200\n")
    assert "evaluations = 200 has no effect" in solve("--quiet").stderr


def test_a_mistyped_command_gets_a_suggestion():
    outcome = run("slove", "my.py")
    assert (outcome.exit_code, "Did you mean 'solve'?" in outcome.stderr) == (2, True)


def test_an_error_with_a_place_begins_with_that_place():
    problem()
    assert run("score", "my.py", "012").stderr.startswith("program:1:3: error:")


def test_a_warning_in_every_call_is_shown_once():
    problem(
        "import warnings\n"
        "def fitness(program):\n"
        "    with warnings.catch_warnings():\n"
        "        warnings.warn(f'no convergence on {program}')\n"
        "    return len(program)\n"
    )
    done = subprocess.run([*COMMAND, "--evaluations", "50", "-q"], capture_output=True, text=True)
    assert done.stderr.count("UserWarning: no convergence") == 1


def test_a_neighbour_with_a_standard_module_s_name_does_no_harm():
    Path("problems").mkdir()
    Path("problems/my.py").write_text(f"grammar = {BITS!r}\n{COUNT}")
    for name in ("random", "queue", "tempfile"):
        Path(f"problems/{name}.py").write_text("raise SystemExit('the wrong one')")
    arguments = ["problems/my.py", "--workers", "1", "--evaluations", "30", "-q"]
    done = subprocess.run([*COMMAND[:-1], *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_other_ways_to_type_a_resume_get_the_right_one():
    problem()
    solved("--evaluations", "50", "--out", "run")
    for arguments in (["my.py", "--resume", "run"], ["run"]):
        outcome = run("solve", *arguments)
        assert (outcome.exit_code, "--out run --resume" in outcome.stderr) == (2, True)
