import os
import re
import time

import numba
import pytest

from grammarevo import Grammar, Search, solve
from grammarevo.display import progress as module
from grammarevo.display.progress import COMPILING, Progress
from grammarevo.search.ask_tell import run_of

GRAMMAR = Grammar.from_text("<s> ::= x[bold]<s> | :smile:<s> | .")


@pytest.fixture(autouse=True)
def _quick_ticks(monkeypatch):
    monkeypatch.setattr(module, "TICK", 0.01)
    monkeypatch.setattr(module, "FIRST_LINE", 0.01)


def watch(capsys, pattern):
    """Standard error, from a run that sits in one call until the pattern has shown three times."""
    seen, calls = [], []

    def fitness(program):
        calls.append(program)
        deadline = time.monotonic() + 20
        while len(calls) == 30 and len(re.findall(pattern, "".join(seen))) < 3:
            assert time.monotonic() < deadline
            time.sleep(0.01)
            seen.append(capsys.readouterr().err)
        time.sleep(0.01 * (len(calls) < 30))
        return 1 + ("x[bold]" not in program)

    with Progress() as progress:
        result = solve(GRAMMAR, fitness, algorithm="gp", seed=3, evaluations=900, progress=progress)
    assert not result.failures
    return "".join(seen) + capsys.readouterr().err


def test_plain_lines_keep_coming_during_a_slow_call(capsys):
    text = watch(capsys, r"\d+% in .* left; [\d,]+ evaluations, [\d,.]+/s.*; best 1: .*x\[bold\]")
    assert "Solving problem with gp, seed 3, for up to 900 evaluations.\n" in text
    assert "\x1b" not in text


def test_a_terminal_gets_a_display_that_redraws_itself(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    text = watch(capsys, r"left\n.*evaluations, [\d,.]+/s.*\nbest .*x\[bold\]")
    assert "\x1b[2K" in text
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l")  # the cursor is given back


def test_what_workers_write_goes_above_the_display(capfd, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with Progress() as progress:
        progress.expect_workers()
        os.write(2, b"one [/bold]\ntwo \x07")
    os.write(2, b"afterwards \x07")
    assert re.search(r"(?s)one \[/bold]\n.*two \\x07\n.*afterwards \x07", capfd.readouterr().err)


def test_frequent_calls_seldom_look_for_the_best(monkeypatch):
    monkeypatch.setattr(module, "TICK", 60)
    search = Search(GRAMMAR, seed=1)
    search.tell([len(program) for program in search.ask()])
    looks, winner = [], run_of(search).state.winner
    run_of(search).state.winner = lambda: looks.append(1) or winner()
    progress = Progress()
    for _ in range(10_000):
        progress(search)
    assert len(looks) <= 2


def test_quiet_prints_nothing(capsys):
    with Progress(quiet=True) as progress:
        solve(GRAMMAR, len, evaluations=500, progress=progress)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("home", "times"), [("grammarevo.kernels", 1), ("users_problem", 0)])
def test_compiling_is_announced_once_and_only_for_our_kernels(capsys, home, times):
    def kernel(value):
        return value

    kernel.__module__ = home
    compiled = numba.njit(kernel)
    with Progress():
        compiled(1), compiled(1.0)
    with Progress():
        compiled(2)
    assert capsys.readouterr().err.count(COMPILING) == times


def test_the_best_line_skips_a_preamble():
    grammar = Grammar.from_text(
        "<s> ::= def f(x):{:total = 0{::}total += <int:1..9>{::}return total:}", indented=True
    )
    search, progress = Search(grammar, seed=1, evaluations=200), Progress()
    search.tell([1.0] * len(search.ask()))
    progress(search)
    assert re.fullmatch(r"best 1: \.{3} total \+= \d\\nreturn total", progress._leader().plain)
