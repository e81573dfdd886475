import math
from collections import Counter

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import Grammar, InputError, parse_program, sample, solve
from grammarevo.models.depths import depth_model, depth_tables
from grammarevo.models.description_length import FittedRules
from grammarevo.models.expansions import FULL, INNER, LISTED, Expansions
from grammarevo.models.learned import as_grammar
from grammarevo.models.transforms import candidates, learn, substituted
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.tree import trees

SECTION_3 = Grammar.from_text("<S> ::= c | i | f(<S>,<S>) | g(<S>,<S>)")
TWO_SYMBOLS = Grammar.from_text("<e> ::= (<e><op><e>) | -<e> | x\n<op> ::= + | *")


def plain_rules(grammar, inputs=()):
    layout = layout_of(grammar)
    leaves = [name in inputs for name in layout.names] + [True] * len(layout.constants)
    return Expansions(layout, np.array(leaves))


def open_places(rules):
    return np.flatnonzero(np.isin(rules.places.kind, (FULL, LISTED)) & (rules.places.listed > 0))


def random_fit(grammar, max_depth, steps, seed, count=300):
    rng, rules = np.random.default_rng(seed), plain_rules(grammar)
    data = draw(base_model(rules.layout, None, max_depth), count, rng)
    for _ in range(steps):
        if len(places := open_places(rules)):
            place = int(rng.choice(places))
            rules.substitute(place, int(rng.choice(rules.index_list(place))))
    return FittedRules(rules, data, rules.match(data), max_depth)


def production_of(rules, node):
    return rules.layout.first[rules.layout.names.index(node[0])] + node[1]


def matches(rules, place, node):
    if rules.places.kind[place] != INNER:
        return production_of(rules, node) in rules.index_list(place)
    below = enumerate(node[2], rules.places.below[place])
    same = rules.places.production[place] == production_of(rules, node)
    return same and all(matches(rules, *pair) for pair in below)


def equation_2(fit, node, depth=0):
    """The probability of a subtree, read straight from the paper."""
    rules, layout = fit.rules, fit.rules.layout
    (rule,) = [rule for rule, root in enumerate(rules.root) if matches(rules, root, node)]
    symbol = fit.rule_symbol[rule]

    def can_finish(productions, at):
        return [each for each in productions if layout.production_depth[each] + at <= fit.max_depth]

    def re_enter(each, at):
        return math.prod(equation_2(fit, child, at + 1) for child in each[2])

    def below(place, each, at):
        if rules.places.kind[place] == FULL:
            return equation_2(fit, each, at)
        if rules.places.kind[place] == LISTED:
            return re_enter(each, at) / len(can_finish(rules.index_list(place), at))
        pairs = enumerate(each[2], rules.places.below[place])
        return math.prod(below(*pair, at + 1) for pair in pairs)

    if not fit.totals[symbol, depth]:  # the grammar's own probabilities, which are equal here
        return re_enter(node, depth) / len(
            can_finish(range(*layout.first[symbol : symbol + 2]), depth)
        )
    return (
        fit.counts[rule, depth] / fit.totals[symbol, depth] * below(rules.root[rule], node, depth)
    )


def test_the_example_of_section_3_1():
    rules = plain_rules(SECTION_3)
    rules.substitute(rules.places.below[rules.root[3]], 2)
    written = [rules.text_of(rule) for rule in range(len(rules.root))]
    assert written == ["c", "i", "f(<S>,<S>)", "g(<S>†,<S>)", "g(f(<S>,<S>),<S>)"]
    lists = [
        [
            rules.index_list(place)
            for place in open_places(rules)
            if rules.places.rule[place] == rule
        ]
        for rule in (2, 3, 4)
    ]
    full = [0, 1, 2, 3]
    assert lists == [[full, full], [[0, 1, 3], full], [full, full, full]]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("grammar", "max_depth"), [(SECTION_3, 2), (TWO_SYMBOLS, 3)])
def test_equation_2_sums_to_one_and_sampling_follows_it(grammar, max_depth, seed):
    fit = random_fit(grammar, max_depth, 2 + 2 * seed, seed)
    sentences = naive.language(grammar, 99, max_depth)
    expected = {naive.text(grammar, node): equation_2(fit, node) for node in sentences}
    assert sum(expected.values()) == pytest.approx(1)
    model = depth_model(fit, 1000)
    assert naive.agree(Counter(draw(model, 20_000, np.random.default_rng(0)).texts()), expected)
    written = Grammar.from_text(as_grammar(model).to_bnf())
    assert naive.agree(Counter(sample(written, 20_000, seed=0)), expected)


@given(naive.grammars(constants=[]), st.integers(0, 6), st.integers(0, 9))
def test_the_likelihood_from_counts_is_that_of_equation_2(grammar, steps, seed):
    fit = random_fit(grammar, 4, steps, seed, count=15)
    expected = -sum(math.log(equation_2(fit, naive.nested(tree))) for tree in trees(fit.data))
    assert fit.surprise == pytest.approx(expected, abs=1e-7)


@given(naive.grammars(constants=[]), st.integers(0, 6), st.integers(0, 9))
def test_a_change_from_count_differences_is_that_of_a_recount(grammar, steps, seed):
    fit = random_fit(grammar, 5, steps, seed, count=30)
    for place, production, change in zip(*candidates(fit, open_places(fit.rules))):
        recount = substituted(fit, place, production).description_length
        assert change == pytest.approx(recount - fit.description_length, abs=1e-6)


def test_an_emptied_list_deletes_its_rule():
    grammar = Grammar.from_text("<s> ::= f(<v>) | z\n<v> ::= x | y")
    rules = plain_rules(grammar)
    for production in (2, 3):
        rules.substitute(rules.places.below[0], production)
    data = draw(base_model(rules.layout), 50, np.random.default_rng(0))
    assert depth_tables(FittedRules(rules, data, rules.match(data), 1))[0].rows == [
        "z",
        "f(x)",
        "f(y)",
    ]


def learned_from(grammar, texts, inputs=(), rng=None):
    data = Population.join([parse_program(grammar, text).population() for text in texts] * 100)
    return learn(plain_rules(grammar, inputs), data, 3, rng)


@pytest.mark.parametrize("one_rule", [False, True])
def test_a_dependency_between_siblings_is_learned(one_rule):
    grammar = Grammar.from_text("<s> ::= <v><v>\n<v> ::= a | b")
    fit = learned_from(grammar, ["ab"], rng=np.random.default_rng(0) if one_rule else None)
    assert fit.rules.history
    if not one_rule:
        assert set(draw(depth_model(fit, 9), 99, np.random.default_rng(0)).texts()) == {"ab"}


def test_nothing_is_learned_from_noise():
    data = draw(base_model(layout_of(SECTION_3), None, 3), 2000, np.random.default_rng(0))
    assert not learn(plain_rules(SECTION_3), data, 3).rules.history


def test_each_rule_has_its_own_constants_and_inputs():
    grammar = Grammar.from_text("<e> ::= f(<e>) | g(<e>) | <v>*<int:0..99>\n<v> ::= x | y")
    fit = learned_from(grammar, ["f(x*3)", "g(y*90)"], inputs=["v"])
    assert set(draw(depth_model(fit, 9), 99, np.random.default_rng(0)).texts()) == {
        "f(x*3)",
        "g(y*90)",
    }
    assert not any("x" in row or "y" in row for row in depth_tables(fit)[0].rows)


def test_an_unknown_input_is_named():
    with pytest.raises(InputError, match=r"<ops>, which is no rule\. Did you mean 'op'"):
        solve(TWO_SYMBOLS, len, algorithm="transform-eda", inputs=["ops"])


def test_binary_functions_gives_rules_like_those_of_figure_4():
    result = solve(
        "binary_functions", algorithm="transform-eda", seed=1, population=5000, evaluations=75_000
    )
    assert any(row.count("B") == 2 for row in result.tables[0].rows)
    assert result.tables[0].columns == list("01234")
