"""What the tests of long runs share."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import psutil

from grammarevo import Grammar

SUMS = "<e> ::= (<e>+<e>) | (<e>*<e>) | <d>\n<d> ::= 1 | 2 | 3 | 5 | 7\n"
GRAMMAR = Grammar.from_text(SUMS)


def distance(program):
    """Never 0, so that no run ends early."""
    return abs(eval(program) - 1234.5) + len(program) / 1000


def essence(result):
    """All of a result but its times, in a form where NaN equals NaN."""
    history = [replace(milestone, seconds=0) for milestone in result.history]
    return repr({**vars(result), "seconds": 0, "history": history})


def write_problem(code, name="problem.py"):
    path = Path(name)
    path.write_text(f"grammar = {SUMS!r}\nmax_size = 60\n{dedent(code)}")
    return path


def start_command(*arguments):
    command = [sys.executable, "-m", "grammarevo", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def lines(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
