"""ge, mcge and gp against their papers."""

import numpy as np
import pytest

from grammarevo import Grammar, InputError, Search, map_codons, parse_program, solve
from grammarevo.algorithms import ge
from grammarevo.search.ask_tell import run_of

ONEILL_RYAN = Grammar.from_text("""
<expr>   ::= <expr><op><expr> | (<expr><op><expr>) | <pre-op>(<expr>) | <var>
<op>     ::= + | - | / | *
<pre-op> ::= Sin
<var>    ::= X | 1.0
""")
SUMS = Grammar.from_text("<e> ::= (<e>+<e>) | -<e> | <v>\n<v> ::= a | b | c")
BASELINES = ["ge", "mcge", "gp"]


def mapped(grammar, algorithm, genotypes, **options):
    genotypes = np.array(genotypes, float)
    search = Search(grammar, algorithm=algorithm, codons=genotypes.shape[2], seed=1, **options)
    return run_of(search).algorithm._map(genotypes).texts()


def by_modulo(grammar, codons, wraps):
    """O'Neill and Ryan's mapping, written the obvious way. An invalid program is empty."""
    rules = {rule.name: rule.productions for rule in grammar.rules}
    waiting, text, read = [grammar.rules[0].name], "", 0
    while waiting:
        name = waiting.pop()
        if isinstance(name, list):
            text += name[0]
            continue
        choice = 0
        if len(rules[name]) > 1:
            if read == len(codons) * (wraps + 1):
                return ""
            choice, read = codons[read % len(codons)] % len(rules[name]), read + 1
        symbols = rules[name][choice].symbols
        waiting += [[each] if isinstance(each, str) else each.name for each in reversed(symbols)]
    return text


def generations(algorithm, count, fitness=len, **options):
    """The algorithm's population after each generation, as texts and rankings."""
    seen = []

    def watch(search):
        seen.append(
            (run_of(search).algorithm.programs.texts(), run_of(search).algorithm.ranking.copy())
        )
        return len(seen) == count

    solve(SUMS, fitness, algorithm=algorithm, seed=1, population=60, callbacks=watch, **options)
    return seen


def test_oneill_and_ryans_worked_example():
    codons = [220, 40, 16, 203, 101, 53, 202, 203, 102, 55, 220]
    codons += [202, 19, 130, 37, 202, 203, 32, 39, 202, 203, 102]
    expected = "1.0-Sin(X)*Sin(X)-Sin(X)*Sin(X)"
    assert str(map_codons(ONEILL_RYAN, codons)) == expected
    assert mapped(ONEILL_RYAN, "ge", [[codons]]) == [expected]


@pytest.mark.parametrize("wraps", [0, 1, 5])
def test_ge_wraps_by_reuse_and_is_invalid_past_the_limit(wraps):
    genotypes = np.random.default_rng(wraps).integers(0, 256, (400, 1, 7))
    expected = [by_modulo(ONEILL_RYAN, each[0].tolist(), wraps) for each in genotypes]
    assert "" in expected and len(set(expected)) > 20
    assert mapped(ONEILL_RYAN, "ge", genotypes, wraps=wraps) == expected


def test_mcge_reads_each_non_terminal_from_its_own_chromosome():
    shape = [0, 2, 1, 2]
    texts = mapped(SUMS, "mcge", [[shape, [0, 1, 0, 0]], [shape, [2, 0, 0, 0]]])
    assert texts == ["(a+-b)", "(c+-a)"]


def test_mcge_bars_branching_after_a_wrap():
    # Read again, the codon 0 would branch for ever; among the two that don't, it picks -<e>.
    assert mapped(SUMS, "mcge", [[[0, 5], [0, 1]]]) == ["(a+-b)"]
    assert mapped(SUMS, "mcge", [[[0, 5], [0, 1]]], wraps=0) == [""]


def test_crossover_is_at_one_point_of_each_chromosome():
    parents = np.stack([np.zeros((2, 4)), np.ones((2, 4))])
    child = ge._cross(parents, np.array([0]), np.array([1]), np.array([[1, 4]]))
    assert child.tolist() == [[[0, 1, 1, 1], [0, 0, 0, 0]]]


@pytest.mark.parametrize("rate", [0.0, 1e-300, 0.01, 0.1, 0.9, 1.0])
def test_each_codon_mutates_at_the_rate(rate):
    codons = np.full(100_000, -1.0)
    ge._mutate(codons, rate, 256, np.random.default_rng(1))
    changed = codons[codons >= 0]
    assert len(changed) / len(codons) == pytest.approx(
        rate, abs=4 * (rate * (1 - rate) / 1e5) ** 0.5
    )
    assert rate < 0.1 or set(changed) == set(range(256))


def test_twenty_codons_bring_kims_rates():
    algorithm = run_of(Search(SUMS, algorithm="ge", codons=20)).algorithm
    assert (algorithm.crossover, algorithm.mutation, algorithm.wraps) == (0.9, 0.1, 20)


@pytest.mark.parametrize("algorithm", BASELINES)
def test_the_best_survives_and_the_population_keeps_its_size(algorithm):
    seen = generations(algorithm, 15, lambda text: abs(len(text) - 40) + text.count("a"))
    best = [ranking.min() for _, ranking in seen]
    assert best == sorted(best, reverse=True) and best[-1] < best[0]
    assert {len(texts) for texts, _ in seen} == {60}


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ge", {"crossover": 0, "mutation": 0}),
        ("mcge", {"crossover": 0, "mutation": 0}),
        ("gp", {"recombination": 0}),
    ],
)
def test_without_variation_nothing_is_new(algorithm, options):
    (first, _), *_, (last, _) = generations(algorithm, 4, **options)
    assert set(last) < set(first)


@pytest.mark.parametrize("algorithm", ["ge", "mcge"])
@pytest.mark.parametrize("options", [{"initial": ["((a+-b)+c)"]}, {"initialisation": "ramped"}])
def test_first_programs_get_genotypes_that_map_to_them(algorithm, options):
    search = Search(SUMS, algorithm=algorithm, seed=1, population=50, max_size=200, **options)
    programs = run_of(search).algorithm.ask()
    assert (
        run_of(search).algorithm._map(run_of(search).algorithm.offspring).texts()
        == programs.texts()
    )
    assert run_of(search).algorithm.offspring[0, 0, :5].max() > 2


def test_gp_only_recombines_what_it_has_and_keeps_the_limits():
    initial = ["(a+a)", "-a"] * 30
    seen = generations("gp", 12, lambda text: -len(text), initial=initial, max_depth=4)
    texts = {text for population, _ in seen for text in population}
    assert set("".join(texts)) == set("(a+)-")
    assert max(parse_program(SUMS, text).depth for text in texts) == 4


@pytest.mark.parametrize("algorithm", ["ge", "mcge"])
def test_codons_reach_every_alternative_of_a_long_rule(algorithm):
    grammar = "<n> ::= " + " | ".join(map(str, range(600)))
    assert solve(
        grammar, lambda text: 599 - int(text), algorithm=algorithm, seed=1, target=0
    ).solved


@pytest.mark.parametrize(
    ("algorithm", "option", "value"),
    [
        ("ge", "codons", 1),
        ("ge", "mutation", 2),
        ("mcge", "wraps", -1),
        ("gp", "recombination", "x"),
    ],
)
def test_a_bad_option_is_named(algorithm, option, value):
    with pytest.raises(InputError, match=option):
        Search(SUMS, algorithm=algorithm, **{option: value})
