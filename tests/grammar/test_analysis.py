import math

import pytest

from grammarevo.grammar import Grammar
from grammarevo.grammar.analysis import analyse


def facts(text):
    return analyse(Grammar.from_text(text))


def ring(rules, onward):
    return "\n".join(f"<r{n}> ::= {onward.format((n + 1) % rules)} | x" for n in range(rules))


def test_recursion_and_the_smallest_program():
    found = facts(
        "<s> ::= [<a>]\n<a> ::= <b><b> | <c>!\n<b> ::= <a>\n<c> ::= <int:1..3>\n<d> ::= <d>"
    )
    assert found.recursive == {"a", "b", "d"}
    assert found.reachable == {"s", "a", "b", "c"}
    assert (found.smallest_text, found.smallest_size, found.least_depth) == ("[3!]", 4, 3)


def test_counts_of_binary_trees():
    counts = facts("<e> ::= (<e><e>) | x | x").counts
    assert [counts[depth] for depth in range(6)] == [1, 2, 5, 26, 677, 458330]


def test_counts_of_a_finite_language_stop():
    assert facts("<s> ::= <t><t> | z\n<t> ::= <int:1..3> | <float:0..1>").counts == {
        0: 1,
        1: 1,
        2: 17,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<s> ::= <t><int:0..1>\n<t> ::= x", 3),
        ("<e> ::= <e><e> @1 | x @3", 2),
        ("<e> ::= <e><e> | x", math.inf),
        ("<e> ::= <e><e><e> | x | y", math.inf),
        ("<e> ::= <op> | x\n<op> ::= <e>+<e>", math.inf),
        ("<e> ::= <op> @1 | x @2\n<op> ::= <e><e><e>", math.inf),
        ("<e> ::= <op> @1 | x @3\n<op> ::= <e>+<e>", 2.5),
        ("<e> ::= <op> @3 | x @1\n<op> ::= <e>+<e>", math.inf),
        ("<s> ::= x @1 | <e> @0\n<e> ::= <e><e> | x", 1),
        ("<e> ::= <e> @1 | x @0", math.inf),
        pytest.param(ring(2500, "<r{}>"), 2, id="large"),
        pytest.param(ring(2500, "<r{0}><r{0}>"), math.inf, id="large and critical"),
    ],
)
def test_expected_size(text, expected):
    found = facts(text)
    assert found.expected_size == pytest.approx(expected)
    assert bool(found.explosive) == math.isinf(expected)


def test_a_chain_deeper_than_the_python_stack():
    found = facts("".join(f"<r{n}> ::= <r{n + 1}>\n" for n in range(3000)) + "<r3000> ::= x")
    assert (found.least_depth, found.counts, found.expected_size) == (3000, {3000: 1}, 3001)
