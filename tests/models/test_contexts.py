from collections import Counter

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import Grammar, load_problem, parse_program
from grammarevo.models import chosen_contexts
from grammarevo.models.contexts import no_context, parent_rules
from grammarevo.models.learned import as_grammar, context_tables
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw
from grammarevo.programs.tree import trees

FIGURE_2 = load_problem("royal_tree").grammar


def programs_of(grammar, *texts):
    return Population.join([parse_program(grammar, text).population() for text in texts])


def columns(contexts, programs):
    tables = context_tables(contexts, *contexts.estimate(programs))
    return {
        (table.rule, name): list(column)
        for table in tables
        for name, column in zip(table.columns, zip(*table.probabilities))
    }


def test_the_conditional_dependency_tree_passes_through_unit_rules():
    base, programs = base_model(layout_of(FIGURE_2)), programs_of(FIGURE_2, "B A x A x", "B x A x")
    found = columns(parent_rules(base, through_units=True), programs)
    assert found["tree", "in B <tree> <tree>"] == [0.75, 0.25]
    assert found["intnode", "at the root"] == [0, 1, 0]
    assert found["intnode", "in B <tree> <tree>"] == [1, 0, 0]
    literal = columns(parent_rules(base, through_units=False), programs)
    assert literal["intnode", "in <intnode>"] == [0.6, 0.4, 0]
    assert columns(no_context(base), programs)["tree", "anywhere"] == [5 / 9, 4 / 9]


def test_an_unused_context_keeps_the_grammars_probabilities():
    grammar = Grammar.from_text("<s> ::= f(<v>) | g(<v>)\n<v> ::= x @0.2 | y @0.8")
    model, uses = parent_rules(base_model(layout_of(grammar)), True).estimate(
        programs_of(grammar, "f(x)")
    )
    assert uses.tolist() == [1, 1, 0]
    assert model.probability.tolist() == [1, 0, 1, 0, 0.2, 0.8]


@given(naive.grammars(constants=[]))
def test_counting_agrees_with_the_oracle(grammar):
    base = base_model(layout_of(grammar), 60)
    programs = draw(base, 10, np.random.default_rng(0))
    expected, layout = Counter(), base.layout

    def visit(node, context):
        production = layout.first[layout.names.index(node[0])] + node[1]
        expected[context, production] += 1
        for child in node[2]:
            visit(child, production + 1)

    for tree in trees(programs):
        visit(naive.nested(tree), 0)
    contexts = parent_rules(base, through_units=False)
    rules = contexts.rules_used(programs)
    pairs = zip(contexts.context[contexts.state[rules]], contexts.prior.states.production[rules])
    assert Counter(pairs) == expected


@given(naive.grammars(), st.integers(0, 5))
def test_a_written_model_loads_and_gives_the_same_programs(grammar, kind):
    base = base_model(layout_of(grammar), 50, 6)
    kind = min(kind, len(chosen_contexts.kinds_of_context(base)) - 1)
    model = chosen_contexts.estimate(base, kind, draw(base, 40, np.random.default_rng(0))).model
    loaded = base_model(layout_of(Grammar.from_text(as_grammar(model).to_bnf())), 50, 6)
    original, again = (draw(each, 50, np.random.default_rng(1)).texts() for each in (model, loaded))
    assert original == again


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["f(x,y)"] * 30, "child"),
        (["f(x,x)", "g(y,y)"] * 15, "in f("),
        (["f(x,y)", "f(y,x)"] * 15, ""),
    ],
)
def test_description_length_picks_the_context_that_matters(texts, word):
    grammar = Grammar.from_text("<s> ::= f(<v>,<v>) | g(<v>,<v>)\n<v> ::= x | y | z")
    base, programs = base_model(layout_of(grammar)), programs_of(grammar, *texts)
    model = chosen_contexts.estimate(
        base, chosen_contexts.best_kind(base, programs), programs
    ).model
    assert word in model.label(1)
    assert bool(word) == bool(model.label(1))
    assert model.probability.min() > 0


def test_constants_are_learned_and_do_not_drift_without_selection():
    grammar = Grammar.from_text("<s> ::= <float:0..10>")
    contexts, rng = no_context(base_model(layout_of(grammar))), np.random.default_rng(0)
    model, _ = contexts.estimate(programs_of(grammar, "2.9", "3.0", "3.1"))
    assert np.array(draw(model, 200, rng).texts(), float).mean() == pytest.approx(3, abs=0.05)
    model = contexts.prior
    for _ in range(30):
        model, _ = contexts.estimate(draw(model, 2000, rng))
    assert np.array(draw(model, 2000, rng).texts(), float).std() > 2.3
