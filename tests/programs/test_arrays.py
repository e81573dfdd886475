import pickle

import naive
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from grammarevo import Grammar, map_codons
from grammarevo.programs import fingerprints
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.population import Population
from grammarevo.programs.sampling import draw


@given(st.lists(st.lists(st.integers(0, 9000), max_size=40), max_size=5), st.integers(1, 200))
def test_a_register_numbers_keys_as_a_dict_does(batches, stretch):
    register, known = fingerprints.Register(), {}
    for batch in batches:
        keys = [key + step for key in batch for step in range(stretch)]
        first = {}
        for index, key in enumerate(keys):
            if key not in known:
                known[key], first[key] = len(known), index
        numbers, new = register.enter(np.array(keys, np.uint64))
        assert numbers.tolist() == [known[key] for key in keys]
        assert new.tolist() == list(first.values())


def test_two_trees_with_one_text_differ_only_by_tree():
    grammar = Grammar.from_text("<e> ::= <e>+<e> | x")
    pair = [map_codons(grammar, codons) for codons in ([0, 0, 1, 1, 1], [0, 1, 0, 1, 1])]
    programs = Population.join([tree.population() for tree in pair])
    assert programs.texts() == ["x+x+x"] * 2
    assert len(set(fingerprints.of_programs(programs, by_tree=False))) == 1
    assert len(set(fingerprints.of_programs(programs, by_tree=True))) == 2


@given(naive.grammars(), st.lists(st.integers(0, 9), max_size=12), st.integers(0, 10))
def test_text_that_is_carried_along_is_the_text_that_would_be_rendered(grammar, picks, start):
    programs = draw(base_model(layout_of(grammar), 60), 10, np.random.default_rng(0), "ptc2")
    texts = programs.texts()
    taken = programs.take(np.array(picks, np.int64))
    joined = Population.join([taken, programs.part(start, 10), programs])
    assert joined.texts() == [texts[each] for each in picks] + texts[start:] + texts
    afresh = pickle.loads(pickle.dumps(joined))
    assert all(map(np.array_equal, joined.rendered, afresh.rendered))


def test_rows_that_differ_in_sign_or_order_have_different_fingerprints():
    rows = np.array(np.meshgrid(*[[-1.0, 0.0, 1.0, 2.0]] * 7)).reshape(7, -1).T.copy()
    assert len(set(fingerprints.of_rows(rows))) == len(rows)


def test_a_tree_shows_its_parts_and_pickles():
    tree = map_codons(Grammar.from_text("<e> ::= f(<e>, <int:7..7>) | x"), [0.1, 0.9, 0.5])
    assert [str(part) for part in tree.parts] == ["f(", "x", ", ", "7", ")"]
    walked = [(node.rule, node.choice, node.value) for node in tree.walk()]
    assert walked == [("e", 0, None), ("e", 1, None), ("int", 0, 7)]
    assert pickle.loads(pickle.dumps(tree)) == tree
