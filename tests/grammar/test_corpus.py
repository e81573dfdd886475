"""Grammar files that were written for other tools."""

import json

import pytest

from grammarevo import Grammar, parse_program, sample, solve
from grammarevo.algorithms import ALGORITHMS
from grammarevo.display.grammar import check_view
from grammarevo.grammar.analysis import as_json


@pytest.fixture(scope="module")
def corpus(shared):
    """Each file's name, its grammar and the rules that it must give."""
    folder = shared / "corpus"
    lines = (folder / "expected.jsonl").read_text(encoding="utf-8").splitlines()
    assert lines
    return [
        (entry["file"], Grammar.from_file(folder / "grammars" / entry["file"]), entry["rules"])
        for entry in map(json.loads, lines)
    ]


def test_files_give_the_expected_rules(corpus):
    for file, grammar, expected in corpus:
        rules = as_json(grammar)["rules"].items()
        found = [(name, [each["symbols"] for each in rule]) for name, rule in rules]
        assert found == list(expected.items()), file
        assert Grammar.from_text(grammar.to_bnf()) == grammar, file
        assert "Smallest program" in check_view(grammar, 100).plain, file


def test_samples_parse_back(corpus):
    for file, grammar, _ in corpus:
        for text in sample(grammar, 3, seed=1, method="ptc2"):
            assert str(parse_program(grammar, text)) == text, file


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_files_run(corpus, algorithm):
    for file, grammar, _ in corpus:
        result = solve(grammar, len, algorithm=algorithm, seed=1, population=30, evaluations=120)
        assert result.fitness == len(result.program), file
