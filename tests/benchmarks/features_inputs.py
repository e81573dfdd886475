"""Grammars, fitnesses and tables for features.py. No algorithm was tuned on any of them."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from grammarevo import Grammar
from grammarevo.grammar import Production, Reference, Rule

QUERIES = """
<query> ::= <test> | (<query> AND <query>) | <test> OR <query> | NOT <test>
<test>  ::= <field> <compare> <digit><digit> | <field> IS NULL
<field> ::= age | height | income | score | visits | weight
<compare> ::= = | != | "<" | ">"
<digit> ::= GE_RANGE:10
"""


def text_fitness(program):
    """Cheap, never solved, and rugged, with a pull towards 60 characters."""
    return abs(len(program) - 60) + crc32(program.encode()) / 2**29


def tree_fitness(tree):
    """It visits every node."""
    return abs(tree.size - 25) + hash(tuple(node.choice for node in tree.walk())) % 8_000 / 1_000


def batch_fitness(programs):
    return [text_fitness(program) for program in programs]


def case_fitness(count):
    """A fitness with an error for each of `count` cases, at about the cost of slicing an array."""
    noise = np.random.default_rng(1).random(count + 2**16)

    def fitness(program):
        start = crc32(program.encode()) % 2**16
        return noise[start : start + count] + abs(len(program) - 60) / count

    return fitness


def sampled_fitness(count):
    """The same, in the form that can be down-sampled."""
    every = case_fitness(count)
    return lambda program, cases: every(program)[cases]


@cache
def bushy(nodes):
    """A grammar whose programs all have about this many nodes, 111 to a paragraph."""
    lines = [f"<page> ::= {'<paragraph>' * max(round(nodes / 111), 1)}"]
    for name, part in (("paragraph", "<line>"), ("line", "<letter>")):
        lines.append(f"<{name}> ::= ({part * 10}) | [{part * 10}]")
    return Grammar.from_text("\n".join([*lines, "<letter> ::= a | b | c | d"]))


def corpus(count):
    """The largest grammar files in $GRAMMAREVO_DATA, if that is set."""
    folder = os.environ.get("GRAMMAREVO_DATA")
    files = Path(folder, "corpus", "grammars").resolve().glob("*/*") if folder else []
    return sorted(files, key=lambda path: -path.stat().st_size)[:count]


@cache
def copies(path, count):
    """A grammar that chooses among renamed copies of a file's."""
    grammar = Grammar.from_file(path)

    def renamed(production, copy):
        symbols = (
            Reference(f"{each.name}_{copy}") if isinstance(each, Reference) else each
            for each in production.symbols
        )
        return replace(production, symbols=tuple(symbols))

    starts = (Production((Reference(f"{grammar.start}_{c}"),), 1 / count) for c in range(count))
    rules = [
        Rule(f"{rule.name}_{copy}", tuple(renamed(each, copy) for each in rule.productions))
        for copy in range(count)
        for rule in grammar.rules
    ]
    return Grammar((Rule("copies", tuple(starts)), *rules), grammar.indented)


def table(rows, columns):
    """Inputs, and a target that depends on three of them."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] * X[:, -1] + np.sin(X[:, columns // 2]) + rng.normal(0, 0.1, rows)


def table_file(rows, columns):
    """The same as a CSV file in the current folder, with the target in `y`."""
    path = Path(f"table-{rows}-{columns}.csv")
    header = ",".join([*(f"c{column}" for column in range(columns)), "y"])
    if not path.exists():
        data = np.column_stack(table(rows, columns))
        np.savetxt(path, data, "%.5f", ",", header=header, comments="")
    return path


def problem_file():
    """QUERIES and its text fitness as a problem module in the current folder."""
    path = Path("queries.py")
    path.write_text(
        f"from features_inputs import text_fitness as fitness\ngrammar = {QUERIES!r}\n",
        encoding="utf-8",
    )
    return path
