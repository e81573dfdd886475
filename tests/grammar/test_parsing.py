"""From text back to derivations, and probabilities from examples."""

import pickle

import pytest

from grammarevo import Grammar, InputError, fit_probabilities, parse_program
from grammarevo.programs import parsing, parsing_chart
from grammarevo.programs.parsing import ProgramError, parse_programs, read_programs

SUMS = Grammar.from_text("<e> ::= <e>+<e> | sin(<e>) | x | <int:1..12>")
PYTHON = """# dialect: pybnf
<code> ::= <line> | <line>{::}<code>
<line> ::= if a:{:<code>:} | b = <int:0..9> | ""
"""
TANGLED = Grammar.from_text("<a> ::= x | <b><b>\n<b> ::= <a>")


@pytest.mark.parametrize(
    ("rules", "text", "size"),
    [
        ("<e> ::= <e>+<e> | <e>*<e> | -<e> | <e>! | x", "-x!*x+--x!!", 11),
        ("<e> ::= <e>a | b", "baa", 3),
        ("<a> ::= <b> | x\n<b> ::= <a> | <b>", "x", 1),
        ('<a> ::= <a><a> | "" | x', "xxx", 5),
        ('<a> ::= <b><b><b>\n<b> ::= ""', "", 4),
        ("<a> ::= <b><b> | xx\n<b> ::= x", "xx", 1),
        ("<a> ::= <b><b>\n<b> ::= ab | a | bb", "abb", 3),
        ('<a> ::= <b* sep=", ">\n<b> ::= é | 语', "é, 语", 6),
        ("<a> ::= <int:1..5><int:10..99>0", "3450", 3),
        ("<a> ::= x-<float:-1..1>", "x--1.5e-05", 2),
        ("<a> ::= <float:0..2> | <b>\n<b> ::= <c>\n<c> ::= 1", "1", 3),
        (PYTHON, "if a:\n  if a:\n    b = 1\n  b = 2\nb = 3", 13),
        (PYTHON, "if a:\n  if a:\n    b = 1\n    b = 2\n    b = 3", 13),
        (PYTHON, "", 2),
        ("# dialect: pybnf\n<a> ::= x<in>y\\nz{::} w:}\n<in> ::= {:", "x\n  y\nz\n   w", 2),
    ],
)
def test_the_smallest_derivation_is_found(rules, text, size):
    tree = parse_program(Grammar.from_text(rules), text)
    assert (str(tree), tree.size) == (text, size)


def test_a_float_may_be_spelled_another_way():
    tree = parse_program(Grammar.from_text("<a> ::= <float:0..2> <float:0..2>"), "1 .50")
    assert [child.value for child in tree.children] == [1.0, 0.5]


def test_blank_lines_in_indented_text_do_not_count():
    tree = parse_program(Grammar.from_text(PYTHON), "\nif a:\n \n  b = 1\n\n")
    assert str(tree) == "if a:\n  b = 1"


@pytest.mark.parametrize(
    ("rules", "text", "depth"),
    [
        ("<e> ::= <e>+<e> | x", "+".join("x" * 2048), 11),
        ("<s> ::= x | x<s>", "x" * 3000, 2999),
        ("<e> ::= (<e>) | x", "(" * 3000 + "x" + ")" * 3000, 3000),
    ],
    ids=["operators", "list", "nested"],
)
def test_long_programs_take_linear_work(monkeypatch, rules, text, depth):
    monkeypatch.setattr(parsing_chart, "MOST_STEPS", 8 * len(text))
    tree = parse_program(Grammar.from_text(rules), text)
    assert (str(tree), tree.depth) == (text, depth)


def test_a_very_ambiguous_text_is_parsed_or_refused_but_never_misjudged(monkeypatch):
    monkeypatch.setattr(parsing_chart, "EXHAUSTIVE_STEPS", 100)
    assert str(parse_program(TANGLED, "x" * 40)) == "x" * 40
    with pytest.raises(InputError, match="too many ways"):
        parse_program(TANGLED, "x" * 40 + "y")
    monkeypatch.setattr(parsing_chart, "MOST_STEPS", 200)
    with pytest.raises(InputError, match="too many ways"):
        parse_program(TANGLED, "x" * 40)


@pytest.mark.parametrize(
    ("grammar", "text", "line", "column", "words"),
    [
        (SUMS, "x+y", 1, 3, '"x"'),
        (SUMS, "x + x", 1, 2, 'the end of the program or "+"'),
        (SUMS, "sin(x", 1, 6, "ends too soon"),
        (SUMS, "sim(x)", 1, 3, 'Expected "n(".'),
        (SUMS, "x+13", 1, 3, "Expected <int:1..12>."),
        (SUMS, "", 1, 1, "ends too soon"),
        (Grammar.from_text("<a> ::= <float:0..1>"), "0.123456789", 1, 1, "6 significant digits"),
        (Grammar.from_text(PYTHON), "if a:\n  b = 1\n   b = 2", 3, 4, "indentation"),
    ],
)
def test_text_outside_the_language(grammar, text, line, column, words):
    with pytest.raises(ProgramError) as caught:
        parse_program(grammar, text)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column) == (line, column)
    assert words in str(error)


@pytest.mark.parametrize(
    ("programs", "words"),
    [
        ("x", "as a list"),
        (["x", 3], "program 2 must be a string"),
        (["x", "y"], "program 2:1:1"),
        (["x" * (parsing.LONGEST_PROGRAM + 1)], "the limit"),
    ],
    ids=["string", "number", "outside", "long"],
)
def test_bad_lists_of_programs(programs, words):
    with pytest.raises(InputError, match=words):
        parse_programs(SUMS, programs)


def test_programs_from_files(tmp_path):
    (tmp_path / "lines.txt").write_bytes(b"\xef\xbb\xbfx\r\n\r\nx+1\r\n")
    (tmp_path / "list.json").write_text('["x", "x+1"]')
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "a.txt").write_text("x\n")
    (tmp_path / "folder" / "b.txt").write_text("x+1")
    for name in ("lines.txt", "list.json", "folder"):
        assert list(map(str, read_programs(SUMS, tmp_path / name))) == ["x", "x+1"]
    (tmp_path / "lines.txt").write_text("x\n\nx+y\n")
    with pytest.raises(ProgramError, match=r"lines\.txt:3:3"):
        read_programs(SUMS, tmp_path / "lines.txt")


def test_a_file_is_one_program_where_programs_have_lines(tmp_path):
    (tmp_path / "seed.py").write_text("if a:\n  b = 1\nb = 2\n")
    trees = read_programs(Grammar.from_text(PYTHON), tmp_path / "seed.py")
    assert list(map(str, trees)) == ["if a:\n  b = 1\nb = 2"]


@pytest.mark.parametrize(
    ("smoothing", "expected"), [(0, [2 / 6, 2 / 6, 2 / 6, 0]), (4, [0.3, 0.3, 0.3, 0.1])]
)
def test_fitting_counts_uses(smoothing, expected):
    grammar = Grammar.from_text("<e> ::= <e>+<e> | x | x | <v>\n<v> ::= y @1 | z @3")
    programs = ["x+x+x", parse_program(grammar, "x")]
    fitted = fit_probabilities(grammar, programs, smoothing=smoothing)
    assert [each.probability for each in fitted.rules[0].productions] == pytest.approx(expected)
    assert fitted.rules[1] == grammar.rules[1]
    assert Grammar.from_text(fitted.to_bnf()) == fitted


def test_fitting_needs_examples_and_sound_smoothing():
    with pytest.raises(InputError, match="no example"):
        fit_probabilities(SUMS, [])
    with pytest.raises(InputError, match="smoothing"):
        fit_probabilities(SUMS, ["x"], smoothing=-1)


@pytest.mark.parametrize(
    ("base", "step", "end"),
    [("", "    ", "\n"), ("", "\t", "\n"), ("", " ", " \r\n"), ("    ", "   ", "\n")],
)
def test_indented_code_may_have_any_indentation(base, step, end):
    lines = [(0, "if a:"), (1, "if a:"), (2, "b = 1"), (1, "b = 2"), (0, "b = 3")]
    text = "".join(base + step * level + code + end for level, code in lines)
    tree = parse_program(Grammar.from_text(PYTHON), text)
    assert str(tree) == "if a:\n  if a:\n    b = 1\n  b = 2\nb = 3"


@pytest.mark.parametrize(
    ("text", "line", "column", "cause"),
    [
        ("if a:\n    b = 1\n    b = x", 3, 9, "Expected <int:0..9>"),
        ("if a:\n    if a:\n        b = 1\n      b = 2", 4, 7, "indentation"),
    ],
)
def test_an_error_points_into_the_text_as_it_was_indented(text, line, column, cause):
    with pytest.raises(ProgramError, match=cause) as caught:
        parse_program(Grammar.from_text(PYTHON), text)
    assert (caught.value.line, caught.value.column) == (line, column)
