from collections import Counter
from itertools import cycle

import naive
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from grammarevo import Grammar, InputError, load_problem, map_codons, sample
from grammarevo.grammar import Constant
from grammarevo.programs.enumeration import successors
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.sampling import METHODS, draw
from grammarevo.programs.tree import trees

FIGURE_2 = load_problem("royal_tree").grammar
SUMS = Grammar.from_text("<e> ::= (<e>+<e>) @5 | -<e> @2 | <v> @3\n<v> ::= x @1 | y @3")


def test_the_worked_example_of_figure_2():
    assert str(map_codons(FIGURE_2, [0.31, 0.14, 0.53, 0.98])) == "A x"


def test_a_codon_of_one_picks_the_last_alternative_with_any_probability():
    grammar = Grammar.from_text("<s> ::= a @0 | b @0.1 | c @0.9 | d @0")
    assert [str(map_codons(grammar, [codon])) for codon in (0.0, 0.0999, 0.1, 1.0)] == list("bbcc")


def test_a_wrap_draws_fresh_codons():
    grammar = Grammar.from_text("<s> ::= <c><c><c><c>\n<c> ::= a | b")
    texts = {str(map_codons(grammar, [0.1], seed=seed)) for seed in range(100)}
    assert len(texts) == 8
    assert all(text.startswith("a") for text in texts)
    assert len(str(map_codons(grammar, [0.1], wraps=3))) == 4
    with pytest.raises(InputError, match="wraps=2"):
        map_codons(grammar, [0.1], wraps=2)


@pytest.mark.parametrize("codons", [[0.5, 1.5], [-1], [0.5, "a"], [float("nan")]])
def test_bad_codons_are_named(codons):
    with pytest.raises(InputError, match=f"Codon {len(codons) - 1} is"):
        map_codons(SUMS, codons)


@given(naive.grammars(constants=[]), st.booleans(), st.integers(0, 99), st.integers(3, 8))
def test_mapping_agrees_with_the_oracle(grammar, whole, seed, max_depth):
    rng = np.random.default_rng(seed)
    codons = (rng.integers(0, 256, 5) if whole else rng.random(30)).tolist()
    expected = naive.mapped(grammar, cycle(codons), 30, max_depth)
    try:
        found = naive.nested(map_codons(grammar, codons, max_size=30, max_depth=max_depth))
    except InputError:
        found = None
    assert found == expected


@given(naive.grammars(), st.sampled_from(METHODS), st.integers(4, 40), st.integers(2, 6))
def test_programs_are_whole_within_limits_and_rendered_right(grammar, method, max_size, max_depth):
    try:
        model = base_model(layout_of(grammar), max_size, max_depth)
    except InputError:
        assume(False)
    programs = draw(model, 20, np.random.default_rng(0), method)
    for tree, text in zip(trees(programs), programs.texts(), strict=True):
        node = naive.nested(tree)
        assert naive.is_derivation(grammar, node)
        assert naive.size(node) == tree.size <= max_size
        assert naive.depth(node) == tree.depth <= max_depth
        assert naive.text(grammar, node) == text == str(tree)


@pytest.mark.parametrize(("max_size", "max_depth"), [(7, 99), (99, 2), (8, 3)])
def test_masked_sampling_has_the_right_distribution(max_size, max_depth):
    programs = draw(
        base_model(layout_of(SUMS), max_size, max_depth), 20_000, np.random.default_rng(1)
    )
    expected = {
        naive.text(SUMS, node): naive.masked_probability(SUMS, node, max_size, max_depth)
        for node in naive.language(SUMS, max_size, max_depth)
    }
    assert naive.agree(Counter(programs.texts()), expected)


@given(naive.grammars(constants=[Constant(0, 1, True)]), st.integers(1, 6), st.integers(0, 4))
def test_enumeration_gives_each_derivation_once(grammar, max_size, max_depth):
    expected = naive.language(grammar, max_size, max_depth)
    if not expected:
        with pytest.raises(InputError, match="Raise max_"):
            base_model(layout_of(grammar), max_size, max_depth)
        return
    model = base_model(layout_of(grammar), max_size, max_depth)
    programs = successors(model, draw(model, 0, np.random.default_rng(0)))
    found = [naive.nested(tree) for tree in trees(programs)]
    assert Counter(found) == Counter(expected)
    middle = len(found) // 2
    rest = successors(model, programs.take(np.array([middle])))
    assert [naive.nested(tree) for tree in trees(rest)] == found[middle + 1 :]


def test_size_control_reaches_the_sizes_asked_for():
    sizes = draw(base_model(layout_of(SUMS)), 200, np.random.default_rng(0), "ptc2", (80, 80)).sizes
    assert 75 <= np.median(sizes) <= 90


def test_a_derivation_ten_thousand_deep():
    grammar = Grammar.from_text("<s> ::= (<s>) | x")
    tree = map_codons(grammar, [0.1] * 10_000 + [0.9], max_size=20_000)
    assert tree.depth == 10_000
    assert str(tree) == "(" * 10_000 + "x" + ")" * 10_000


@pytest.mark.parametrize(
    "span",
    ["-1..1", "0..1e20", "1e-30..1e-20", "1000000..1000001", "0.123456789..0.12345679", "5..5"],
)
def test_a_float_is_in_range_and_printed_as_it_is_held(span):
    grammar = Grammar.from_text(f"<s> ::= <float:{span}>")
    low, high = map(float, span.split(".."))
    for codon in [0.0, 1.0, *np.random.default_rng(0).random(50)]:
        tree = map_codons(grammar, [codon])
        assert low <= float(str(tree)) <= high
        assert float(str(tree)) == pytest.approx(tree.children[0].value, rel=1e-15, abs=0)


def test_constants_follow_their_distributions():
    whole = Counter(sample(Grammar.from_text("<s> ::= <int:1..4>"), 4000, seed=1))
    assert naive.agree(whole, dict.fromkeys("1234", 0.25))
    normal = np.array(
        sample(Grammar.from_text("<s> ::= <float:0..9 mean=0 sd=1>"), 4000, seed=1), float
    )
    assert normal.min() >= 0
    assert normal.mean() == pytest.approx((2 / np.pi) ** 0.5, abs=0.04)


def test_indentation_marks_become_lines():
    grammar = Grammar.from_text('<s> ::= "if a:{:b{::}if c:{:d:}:}e{::}{::}"', indented=True)
    assert sample(grammar, 2) == ["if a:\n  b\n  if c:\n    d\ne"] * 2
