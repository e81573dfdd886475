"""`auto` says "exhausted" only when it has tried every program."""

from collections import Counter
from contextlib import suppress

import naive
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from grammarevo import Grammar, InputError, solve
from grammarevo.algorithms.auto import seen
from grammarevo.programs import distinct_texts as listing
from grammarevo.programs.enumeration import successors
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.numbers import printed_values
from grammarevo.programs.sampling import draw


def run(text, **options):
    calls = Counter()
    return solve(
        Grammar.from_text(text), lambda p: calls.update([p]) or 1, seed=1, **options
    ), calls


@pytest.mark.parametrize(
    ("text", "limits", "count"),
    [
        ("<s> ::= <d><d><d>\n<d> ::= 0 @1000 | 1 @1 | 2 @0.00001 | 3 @1 | 4 @0", {}, 64),
        ("<s> ::= <int:1..40>,<int:0..24>", {}, 1000),
        ("<s> ::= <s><s> | a | b", {"max_depth": 2}, 30),
        ("<s> ::= <s><s> | a", {"max_size": 1500}, 750),
        ('<s> ::= <s><s> | <s><s><s> | ""', {}, 1),
        ("<s> ::= a | b | <float:0..1> @0", {}, 2),
        ("<s> ::= a<s> @1 | b @0 | c @0 | d @0", {"max_size": 1}, 3),
        ("<s> ::= <float:1..1.000000000001>", {}, 101),
        ("<s> ::= <int:0..999 mean=0 sd=0.1>", {}, 1000),
        (
            '<s> ::= <e> | z<int:0..9999> @0.000001\n<e> ::= <e><e> | "" | a',
            {"max_size": 60},
            10_031,
        ),
    ],
)
def test_a_finite_language_is_tried_in_full_and_ends_the_run(text, limits, count):
    result, calls = run(text, **limits)
    assert (result.stop_reason, len(calls)) == ("exhausted", count)
    assert result.evaluations < count + 20


@pytest.mark.parametrize("weight", [1, 0.01, 1e-30])
def test_an_unlikely_alternative_gets_the_rest_of_the_budget(weight):
    result, calls = run(f"<s> ::= a @1000 | b @1000 | <float:0..1> @{weight}", evaluations=3000)
    assert result.stop_reason == "evaluations"
    assert len(calls) > 2900


def test_without_a_proof_the_budget_is_spent_on_cached_repeats(monkeypatch):
    monkeypatch.setattr(listing, "MOST_JOINS", 10)
    result, calls = run("<s> ::= <s><s> | a", max_size=99, evaluations=5000)
    assert (result.stop_reason, len(calls)) == ("evaluations", 50)
    assert calls.total() < 55


@pytest.mark.parametrize("text", ["<s> ::= <int:1..300>", "<s> ::= <s><s> | a"])
def test_forgetting_programs_never_ends_a_run_early(monkeypatch, text):
    monkeypatch.setattr(seen, "MOST_SEEN", 200)
    result, calls = run(text, max_size=599, evaluations=4000)
    assert result.stop_reason == "evaluations" or len(calls) == 300


@pytest.mark.parametrize(
    ("constant", "first"),
    [
        ("<float:-1.00002..5>", "-1.00002 -1.00001 -1.0 -0.999999 -0.999998"),
        ("<float:9.999998..99>", "9.999998 9.999999 10.0 10.00001"),
        ("<float:0..1>", "0.0 1e-290 1.00001e-290"),
        ("<int:-1..1>", "-1 0 1"),
    ],
)
def test_a_constant_is_listed_at_its_printed_precision(constant, first):
    base, expected = base_model(layout_of(Grammar.from_text(f"<s> ::= {constant}"))), first.split()
    assert successors(base, None).texts()[: len(expected)] == expected
    assert printed_values(base.layout, 1, len(expected)) == pytest.approx(
        list(map(float, expected)), rel=1e-14, abs=0
    )


@given(naive.grammars(), st.integers(1, 9), st.sampled_from([None, 1, 2, 3]))
def test_both_lists_have_all_that_sampling_gives(grammar, max_size, max_depth):
    base = None
    with suppress(InputError):
        base = base_model(layout_of(grammar), max_size, max_depth)
    assume(
        base and all(each.integer and each.high - each.low < 20 for each in base.layout.constants)
    )
    derivations = successors(base, None)
    assume(not successors(base, derivations.take(np.array([len(derivations) - 1]))))
    programs, complete = listing.distinct_texts(base)
    assert complete
    assert programs.within(base.limits).all()
    sampled = draw(base, 200, np.random.default_rng(0))
    assert set(sampled.texts()) <= set(derivations.texts()) <= set(programs.texts())
    if base.probability.all():
        assert set(derivations.texts()) == set(programs.texts())
