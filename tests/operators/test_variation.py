"""Every variation operator that an algorithm uses, alone and mixed."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import Grammar
from grammarevo.algorithms import formula_evolution, gp
from grammarevo.algorithms.auto.breeding import OPERATORS
from grammarevo.models.contexts import parent_rules
from grammarevo.operators.base import Context, Parents
from grammarevo.operators.splicing import INNER_PART, SUBTREE
from grammarevo.operators.subtree import ROOT, SECOND_PARENT, SubtreeOperator
from grammarevo.operators.variation import Variation
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.parsing import parse_programs
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.tree import trees

ALL = [*(each for each, _ in OPERATORS.values()), *formula_evolution.OPERATORS, gp.CROSSOVER]
SUMS = Grammar.from_text("<e> ::= (<e>+<e>) | (<e>*<e>) | x | y | z")


def parsed(grammar, texts):
    return Population.join([tree.population() for tree in parse_programs(grammar, texts)])


def children_of(operator, texts, grammar=SUMS, learn=lambda base: None, **limits):
    """The distinct children of the first text, with the last as the second parent."""
    base = base_model(layout_of(grammar), **limits)
    population = parsed(grammar, texts)
    parents = Parents(population, *(np.full(500, n) for n in (0, len(texts) - 1, 1000)))
    return set(operator(parents, Context(base, learn(base)), np.random.default_rng(0)).texts())


def mixed(grammar, max_size):
    base, rng = base_model(layout_of(grammar), 60), np.random.default_rng(0)
    operators = [each for each in ALL if each.applies(Context(base))]
    counts = rng.integers(0, 4, len(operators))
    first, second = rng.integers(0, 20, (2, counts.sum()))
    parents = Parents(draw(base, 20, rng, "ptc2"), first, second, np.full(len(first), max_size))
    context = Context(base, parent_rules(base, True).prior)
    children = Variation(operators)(counts, parents, context, rng)
    assert len(children) == counts.sum()
    return children


@given(naive.grammars())
def test_every_child_is_a_derivation(grammar):
    children = mixed(grammar, 1000)
    assert [tree.size for tree in trees(children)] == children.sizes.tolist()
    assert all(naive.is_derivation(grammar, naive.nested(tree)) for tree in trees(children))


@given(naive.grammars(), st.integers(1, 60))
def test_only_children_past_their_size_limit_are_left_empty(grammar, most):
    free, held = mixed(grammar, 1000), mixed(grammar, most)
    kept = np.flatnonzero(held.sizes)
    assert set(np.flatnonzero(free.sizes <= most)) <= set(kept)
    assert held.take(kept).same_as(free.take(kept))


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        (OPERATORS["hoist"][0], {"(x+y)", "x", "y"}),
        (OPERATORS["copy"][0], {"(x+y)", "x", "y", "(x+x)", "(y+y)", "((x+y)+y)", "(x+(x+y))"}),
        (gp.CROSSOVER, {"z", "(z*z)", "(z+y)", "(x+z)", "((z*z)+y)", "(x+(z*z))"}),
        (SubtreeOperator(ROOT, SECOND_PARENT, INNER_PART, SUBTREE), {"((x+y)*z)", "(z*(x+y))"}),
    ],
)
def test_an_operator_gives_just_the_children_that_it_describes(operator, expected):
    assert children_of(operator, ["(x+y)", "(z*z)"]) == expected


def test_the_model_regrows_a_subtree_in_the_context_of_its_place():
    grammar = Grammar.from_text("<s> ::= <l><r>\n<l> ::= [<v>]\n<r> ::= (<v>)\n<v> ::= a | b | c")

    def learn(base):
        examples = parsed(grammar, ["[b](c)"])
        return parent_rules(base, True).estimate(examples)[0]

    children = children_of(OPERATORS["regrow"][0], ["[a](a)"], grammar, learn)
    assert children == {"[b](a)", "[a](c)", "[b](c)"}


def test_a_new_subtree_keeps_to_the_depth_left_at_its_place():
    children = children_of(OPERATORS["explore"][0], ["((x+y)*z)"], max_depth=2)
    assert max(tree.depth for tree in parse_programs(SUMS, children)) == 2


def test_crossover_keeps_to_the_limits():
    rng, everyone, base = (
        np.random.default_rng(0),
        np.arange(300),
        base_model(layout_of(SUMS), 15, 4),
    )
    programs = draw(base, 300, rng, "ptc2")
    children = gp.crossover(programs, everyone, everyone[::-1], base, rng)
    assert all(tree.size <= 15 and tree.depth <= 4 for tree in trees(children))
    assert sum(a != b for a, b in zip(programs.texts(), children.texts())) > 150
