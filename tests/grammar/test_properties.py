"""What must hold for every grammar."""

from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from grammarevo import Grammar, InputError, parse_program, sample
from grammarevo.display.grammar import check_view
from grammarevo.grammar import Constant, GrammarError, Production, Reference, Rule
from grammarevo.grammar.drafts import join_text

NAMES = ["e", "tree.B", "x*", "é~1"]
MARKS = [
    *"<>|\"'#\\@ \t\n\r()x0é",
    *["::=", "<e>", "<f>", "\n<e> ::= ", "\n<f> ::=", " @0.5", " @0", "GE_RANGE:", "3", "\\eb"],
    *["\\l", "\\u", "<int:", "<float:", "..", "1e9", "<e*", "<e{", "2,", "}", " sep=", "{:", ":}"],
    "# dialect: sge",
]
marks = st.lists(st.sampled_from(MARKS), max_size=12).map("".join)
awkward_texts = marks | st.text(max_size=5)
plain_texts = st.sampled_from(["x", "xx", "+", "(", ")", "1", " ", "é"])
layout_texts = st.sampled_from(["x", "y", " ", "{:", ":}", "{::}", "\n", "if:{:"])
constants = st.sampled_from(
    [
        Constant(-3, 12, True),
        Constant(0, 9, True, 4.5, 1 / 3),
        Constant(-1, 1, False),
        Constant(1e-9, 2e-7, False),
        Constant(-2.5e20, 1e21, False, 0.1, 1e20),
    ]
)


@st.composite
def grammars(draw, texts, indented=False):
    """Grammars with any recursion, whose rules all have a last alternative that finishes."""
    names = NAMES[: draw(st.integers(1, len(NAMES)))]
    symbols = st.sampled_from(names).map(Reference) | texts | constants
    weight = st.integers(0, 3) | st.floats(0, 1)
    rules = []
    for name in names:
        bodies = draw(st.lists(st.lists(symbols, max_size=4), max_size=3))
        weights = [*(draw(weight) for _ in bodies), 1]
        bodies.append(draw(st.lists(texts, max_size=2)))
        shares = [each / sum(weights) for each in weights]
        rules.append(Rule(name, tuple(map(Production, map(join_text, bodies), shares))))
    return Grammar(tuple(rules), indented)


@settings(max_examples=200)
@given(grammars(awkward_texts) | grammars(awkward_texts, indented=True))
def test_a_written_grammar_reads_back_equal(grammar):
    again = Grammar.from_text(grammar.to_bnf())
    assert (again, hash(again)) == (grammar, hash(grammar))


@settings(max_examples=400)
@given(st.sampled_from(["", "<e> ::= ", "<e> ::= x | <e>"]), awkward_texts, marks, st.booleans())
def test_any_text_gives_a_grammar_or_our_error(start, middle, end, indented):
    try:
        grammar = Grammar.from_text(start + middle + end, indented=indented)
    except GrammarError as error:
        assert "error: " in str(error)
    else:
        assert Grammar.from_text(grammar.to_bnf()) == grammar
        assert "Expected size" in check_view(grammar, 80).plain


@settings(max_examples=150)
@given(
    grammars(plain_texts) | grammars(layout_texts, indented=True),
    st.sampled_from(["probabilities", "ramped", "ptc2"]),
    st.integers(1, 12),
)
def test_samples_parse_back_within_the_size_limit(grammar, method, max_size):
    for text in sample(grammar, 3, seed=1, method=method, max_size=max_size):
        tree = parse_program(grammar, text)
        assert str(tree) == text
        assert tree.size <= max_size


@given(st.sampled_from(["probabilities", "ramped", "ptc2"]), st.integers(0, 6), st.integers(0, 99))
def test_samples_parse_back_within_the_depth_limit(method, max_depth, seed):
    grammar = Grammar.from_text("<e> ::= <e>+<e> | <e>*<e> | -<e> | <e>! | (<e>) | x")
    for text in sample(grammar, 5, seed=seed, method=method, max_depth=max_depth):
        assert parse_program(grammar, text).depth <= max_depth


@given(grammars(plain_texts), st.lists(plain_texts, max_size=6).map("".join))
def test_any_program_gives_a_tree_or_our_error(grammar, text):
    try:
        tree = parse_program(grammar, text)
    except InputError as error:
        assert 0 <= error.position <= len(text)
    else:
        assert str(tree) == text or any(isinstance(node.value, float) for node in tree.walk())


@settings(max_examples=200)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=12))
def test_a_chain_is_as_shallow_as_any_grouping(heights):
    @cache
    def least(run):
        splits = range(1, len(run))
        return min((1 + max(least(run[:n]), least(run[n:])) for n in splits), default=run[0])

    text = "+".join("(" * height + "x" + ")" * height for height in heights)
    tree = parse_program(Grammar.from_text("<e> ::= <e>+<e> | (<e>) | x"), text)
    assert (str(tree), tree.depth) == (text, least(tuple(heights)))
