"""The bundled problems: known solutions score 0, and each grammar gives only sound programs."""

import re
from pathlib import Path

import numpy as np
import pytest

from grammarevo import load_problem, parse_program, sample, solve
from grammarevo.grammars import _synthesis, count_odds, median, regex, santa_fe, smallest
from grammarevo.problems.loading import bundled


def function(parameters, turns, *lines):
    setup = ["i = j = result = 0", "flag = False", f"turns = repeat(True, {turns})"]
    return "\n  ".join([f"def solution({parameters}):", *setup, *lines, "return result"])


def random_programs(problem, count, **options):
    limits = {"max_size": problem.max_size, "max_depth": problem.max_depth}
    return sample(problem.grammar, count, seed=1, **limits, **options)


SOLUTIONS = {
    "santa_fe": "if food_ahead then move move move right else left left end\n"
    "if food_ahead then move left else left move left end",
    "median": function("a, b, c", 20, "result = max(min(a, b), min(max(a, b), c))"),
    "smallest": function("a, b, c, d", 20, "result = min(min(a, b), min(c, d))"),
    "count_odds": function(
        "numbers", 100, "for i, _ in zip(numbers, turns):", "  result += (i % (2 or 1))"
    ),
    "regex": r"[\+\-]?+\d++(?>\.\d++|)(?>e[\+\-]?+\d++|)",
}


def outcomes(problem, programs):
    cases = {"cases": problem.all_cases()} if problem.takes_cases else {}
    values = [problem.fitness(program, **cases) for program in programs]
    return problem.functions(0)["fitness"].read(programs, values)


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_known_solution_is_in_the_language_and_scores_zero(name):
    problem, program = load_problem(name), SOLUTIONS[name]
    assert str(parse_program(problem.grammar, program)) == program
    scored = outcomes(problem, [program])
    assert scored.solution == 0
    assert scored.fitness.tolist() == [0]
    assert problem.test is None or problem.test(program) == 0


@pytest.mark.parametrize("method", ["probabilities", "ptc2"])
@pytest.mark.parametrize(
    ("name", "cases"),
    [("santa_fe", 89), ("median", 100), ("smallest", 100), ("count_odds", 200), ("regex", 200)],
)
def test_every_random_program_gets_an_error_for_each_case(name, cases, method):
    problem = load_problem(name)
    scored = outcomes(problem, random_programs(problem, 60, method=method))
    assert not problem.grammar.warnings
    assert not scored.failures
    assert scored.errors.shape == (60, cases)
    assert len(set(scored.fitness)) > 1


def test_the_docs_list_every_bundled_problem():
    page = (Path(__file__).parents[1] / "docs" / "bundled.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(\w+)` ", page, re.MULTILINE)) >= set(bundled())


def walk(program):
    """The pellets left, by reading the program a word at a time."""
    food = {
        (row, column)
        for row, line in enumerate(santa_fe.TRAIL.split())
        for column, cell in enumerate(line)
        if cell == "#"
    }
    place, heading, steps = (0, 0), (0, 1), 0
    while steps < 600:
        skipping = False
        for word in program.split():
            ahead = ((place[0] + heading[0]) % 32, (place[1] + heading[1]) % 32)
            if word in ("if", "else", "end"):
                skipping = {"if": ahead not in food, "else": not skipping, "end": False}[word]
            elif word in ("left", "right", "move") and not skipping and steps < 600:
                steps += 1
                if word == "move":
                    place = ahead
                    food.discard(place)
                else:
                    down, across = heading
                    heading = (across, -down) if word == "right" else (-across, down)
    return len(food)


def test_the_ant_agrees_with_a_plain_simulation():
    for program in random_programs(load_problem("santa_fe"), 150, min_size=15):
        assert santa_fe.fitness(program).sum() == walk(program)


def test_an_ant_that_only_goes_forward_eats_the_first_row():
    assert santa_fe.fitness("left").tolist() == [1] * 89
    assert santa_fe.fitness("move").tolist() == [0] * 3 + [1] * 86


@pytest.mark.parametrize("module", [median, smallest, count_odds])
def test_held_out_cases_are_new(module):
    training, held_out = module.task.cases(), module.task.cases(held_out=True)
    assert training == module.problem.cases
    assert len(set(held_out)) == 10 * len(set(training))
    assert not set(training) & set(held_out)


def test_cases_cover_the_edges():
    assert {len(set(numbers)) for numbers, _ in median.task.cases()} == {1, 2, 3}
    assert {len(numbers) for (numbers,), _ in count_odds.task.cases()} >= {0, 1, 50}


def test_a_wrong_function_fails_its_held_out_test():
    assert 500 < median.task.test(function("a, b, c", 20, "result = a")) < 700


def test_endless_loops_and_repeated_squaring_end():
    program = function(
        "a, b, c",
        20,
        "result = 9",
        "while (not flag) and next(turns, False):",
        "  result = clip(result * result)",
        "  for i, _ in zip(range(abs(j)), turns):",
        "    j = result",
    )
    parse_program(median.problem.grammar, program)
    assert _synthesis.define(program)(1, 2, 3) == _synthesis.LARGEST


def test_regex_examples_are_balanced_and_held_out_ones_are_new():
    assert 0.3 < np.mean([is_number for _, is_number in regex.TRAINING]) < 0.7
    assert not set(regex.TRAINING) & set(regex.HELD_OUT)


def test_no_pattern_backtracks():
    """With ordinary repeats, the first pattern would take longer than any test run."""
    problem = load_problem("regex")
    worst = ".*+" * 20 + "x"
    parse_program(problem.grammar, worst)
    assert re.fullmatch(worst, "1" * 1_000) is None
    for pattern in random_programs(problem, 100, method="ptc2"):
        bare = re.sub(r"\\.|[?*+]\+|\(\?>", "", pattern)
        assert not set(bare) & set("?*+(")


def test_pipelines_are_scored_and_tested_on_other_images():
    pytest.importorskip("sklearn")
    result = solve("pipeline", algorithm="gp", population=10, evaluations=20, seed=1)
    problem = load_problem("pipeline")
    assert 0 < result.fitness < 0.15
    assert 0 < problem.test(result.program) < 0.15
    assert not outcomes(problem, random_programs(problem, 20)).failures


@pytest.mark.parametrize(
    ("program", "strict", "lenient"),
    [
        ("B6(x, B0(x, x))", 1.5, 3),
        ("B3(B3(x, x), x)", 1.5, 3),
        ("B0(x, B1(x, x))", 3, 3),
        ("B0(B2(x, x), B1(x, x))", 1, 1),
        ("B1(B0(x, x), B2(x, x))", 2.5, 2.5),
    ],
)
def test_the_readings_of_binary_functions_differ_only_beside_a_leaf(program, strict, lenient):
    for setting, expected in (False, strict), (True, lenient):
        problem = load_problem("binary_functions", lenient=setting)
        assert problem.fitness(parse_program(problem.grammar, program)) == expected
