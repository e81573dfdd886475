"""How reading, checking, sampling and parsing scale. Run: python tests/benchmarks/grammars.py

`check` is timed on the largest file of the corpus in $GRAMMAREVO_DATA, if that is set.
Each figure is the best of a few runs.
"""

import argparse
import os
import random
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

from grammarevo import Grammar, InputError, parse_program, sample


def best(job, repeats):
    return min(timeit.repeat(job, setup="import gc; gc.enable()", number=1, repeat=repeats))


def generated(rules):
    """Ten alternatives a rule, nine of which hold two other rules and some text."""
    pick = partial(random.Random(1).randrange, rules)
    return "\n".join(
        f"<r{rule}> ::= <r{(rule + 1) % rules}> + <r{pick()}> | "
        + " | ".join(f"f{n}(<r{pick()}>, <r{pick()}>)" for n in range(8))
        + f" | x{rule}"
        for rule in range(rules)
    )


def checking(repeats):
    if folder := os.environ.get("GRAMMAREVO_DATA"):
        files = (path for path in Path(folder, "corpus", "grammars").rglob("*") if path.is_file())
        largest = max(files, key=lambda path: path.stat().st_size)
        command = [sys.executable, "-m", "grammarevo", "check", str(largest)]
        seconds = best(partial(subprocess.run, command, check=True, capture_output=True), repeats)
        print(f"check on {largest.stat().st_size:,} bytes, with start-up: {seconds:.2f} s")


def loading(rules, repeats):
    times = []
    for count in (rules, 10 * rules):
        times.append(best(partial(Grammar.from_text, generated(count)), repeats))
        print(f"load {count:,} rules, {10 * count:,} alternatives: {times[-1]:.2f} s")
    print(f"  ratio {times[1] / times[0]:.1f}")


def sampling(programs, repeats):
    times = []
    for count in (10, 10_000):
        words = " | ".join(f"w{n:04}" for n in range(count))
        grammar = Grammar.from_text(f"<s> ::= <w{{20}}>\n<w> ::= {words}")
        sample(grammar)
        times.append(best(partial(sample, grammar, programs, seed=1), repeats))
        print(f"sample {programs:,} programs of 20 words from {count:,}: {times[-1]:.3f} s")
    print(f"  ratio {times[1] / times[0]:.1f}")


def parsing(operands, repeats):
    grammar = Grammar.from_text("<e> ::= <e>+<e> | <e>*<e> | sin(<e>) | x")
    for count in (operands, 10 * operands):
        seconds = best(partial(parse_program, grammar, "+".join("x" * count)), repeats)
        print(f"parse an ambiguous sum of {count:,} terms: {seconds:.3f} s")


def refusing(repeats):
    def refuse(text):
        try:
            Grammar.from_text(text)
        except InputError:
            return
        sys.exit("The grammar was not refused.")

    doubling = "".join(f"<r{n}> ::= <r{n + 1}><r{n + 1}>\n" for n in range(59)) + "<r59> ::= x"
    for name, text in (("GE_RANGE:10^9", "<n> ::= GE_RANGE:1000000000"), ("2^60 nodes", doubling)):
        print(f"refuse {name}: {1000 * best(partial(refuse, text), repeats):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    scale, runs = (20, 1) if parser.parse_args().quick else (1, 3)
    checking(runs)
    loading(2_000 // scale, runs)
    sampling(200_000 // scale, runs)
    parsing(1_000 // scale, runs)
    refusing(runs)
