"""Errors and warnings: their place, cause and remedy."""

import pickle
from types import SimpleNamespace

import pytest

from grammarevo import InputError
from grammarevo.grammar import Grammar, GrammarError, limits

DOUBLING = "".join(f"<r{n}> ::= <r{n + 1}><r{n + 1}>\n" for n in range(60)) + "<r60> ::= x"


def errors(text, **options):
    with pytest.raises(GrammarError) as caught:
        Grammar.from_text(text, **options)
    return caught.value.diagnostics


ERRORS = [
    ("<s> ::= <exrp> <exrp>\n<expr> ::= x", 1, 9, "Did you mean 'expr'? It is used 2 times"),
    ("<s> ::= <E>\n<e> ::= x", 1, 9, "Did you mean 'e'"),
    ("<s> ::= <b+>", 1, 9, "<b> is not defined"),
    ("<s> ::= x\n <s> ::= y", 2, 2, "defined twice, first on line 1"),
    ("<s> ::= x | <t>\n<t> ::= <t>y", 2, 1, "can never finish"),
    ("<s> ::= <s>'+ | x", 1, 12, "not closed"),
    ("<s> ::= <t>\n<t> = x | y", 2, 1, "::= is missing"),
    ("<s> ::= <t>\n  <t> := x", 2, 3, "::= is missing"),
    ("<s> ::= <op>\n<op> + | -", 2, 1, "::= is missing"),
    ("<s> -> <t> | x\n<t> ::= <s>", 1, 1, "::= is missing"),
    ("<s> ::= x <t> ::= y", 1, 15, "starts no rule"),
    ("<s> ::= <t>\nt ::= y", 2, 3, "starts no rule"),
    ("<my rule> ::= x", 1, 11, "a name has no white space"),
    ("My grammar\n<s> ::= x", 1, 1, "before the first rule"),
    ("| x\n<s> ::= x", 1, 1, "before the first rule"),
    ("", 1, 1, "empty"),
    ("# only a comment\n", 1, 1, "empty"),
    ("<s> ::= |", 1, 1, "no alternatives"),
    ("<s> ::= x @-1 | y", 1, 11, "not a weight"),
    ("<s> ::= x @0,5 | y", 1, 11, "not a weight"),
    ("<s> ::= x @1e999", 1, 11, "not a weight"),
    ("<s> ::= x @1e308 | y @1e308", 1, 1, "too large"),
    ("<s> ::= x @2 | y", 1, 1, "leaves nothing"),
    ("<s> ::= x @0 | y @0", 1, 1, "Every weight"),
    ("<s> ::= x | @0.5", 1, 13, "no alternative"),
    ("<s> ::= <int:5..1>", 1, 9, "empty"),
    ("<s> ::= <int:0..1.5>", 1, 9, "whole numbers"),
    ("<s> ::= <int:0..1e15>", 1, 9, "15 digits"),
    ("<s> ::= <float:0, 1>", 1, 9, "can't be read"),
    ("<s> ::= <float:0...5>", 1, 9, "can't be read"),
    ("<s> ::= <float:1e-305..1e-300>", 1, 9, "no nearer to 0"),
    ("<s> ::= <float:0..1e999>", 1, 9, "too wide"),
    ("<s> ::= <float:0..1 mean=0 sd=0>", 1, 9, "sd above 0"),
    ("<s> ::= x | <s{5,2}>", 1, 13, "empty"),
    ("<s> ::= x | <s{2-5}>", 1, 13, "can't be read"),
    ("<s> ::= x | <s{1,1000000000}>", 1, 13, "at most 1,000"),
    ("<s> ::= x | <s+ sep=,>", 1, 13, "in quotes"),
    ('<s> ::= x | <s sep=",">', 1, 13, "needs a count"),
    ("<s> ::= <s{0,1000}><s{1,1000}>", 1, 20, "more than 1,000,000 symbols"),
    ("<s> ::= GE_RANGE:0", 1, 9, "empty"),
    ("<s> ::= GE_RANGE:-3", 1, 9, "whole number"),
    ("<s> ::= GE_RANGE:1000000000", 1, 9, "more than 100,000"),
    ("<s> ::= GE_RANGE:n_vars", 1, 9, "--size n_vars=5"),
    (r"<s> ::= \ud800", 1, 9, "not a character"),
    ("# dialect: pybnf\n<s> ::= x \\l 1", 2, 11, "# dialect: sge"),
    (DOUBLING, 1, 1, "2,305,843,009,213,693,951 nodes"),
]
WARNINGS = {
    "<s> ::= x\n<t> ::= <t>": (2, 1, "never reached"),
    "<s> ::= x | | y": (1, 11, "blank alternative"),
    "<s> ::=\n | x": (2, 2, "blank alternative"),
    '<s> ::= "a <s>"': (1, 12, "in quotes"),
    "<s> ::= f(x|<s>) | y": (1, 12, "inside parentheses"),
    "<s> ::= x | <float:-1..1>**2": (1, 13, "negative constant"),
    "<s> ::= <c> <op> 2\n<c> ::= <int:-1..1>\n<op> ::= + | ^": (1, 9, "negative constant"),
    "<s> ::= x@0.5 | y": (1, 10, "plain text"),
    "<s> ::= GE_GENERATE:names": (1, 9, "`rules`"),
    "<s> ::= x[GE_RANGE:5]": (1, 11, "plain text"),
    "# dialect: pybnf\n<s> ::= x \\le 1": (2, 11, "# dialect: sge"),
}
CASES = [("error", *each) for each in ERRORS]
CASES += [("warning", text, *found) for text, found in WARNINGS.items()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1][:40])
def test_each_mistake_is_reported_once_at_its_place(case):
    severity, text, line, column, words = case
    (found,) = errors(text) if severity == "error" else Grammar.from_text(text).warnings
    assert (found.severity, found.line, found.column) == (severity, line, column)
    assert words in found.message


@pytest.mark.parametrize(
    "text",
    [
        "<s> ::= ( | ) | (x) | '(' x | x ')'",
        "<s> ::= (<float:-1..1>)**2 | <float:0..1>**2 | 2**<int:-1..1>",
        '<s> ::= "<b>"',
        "# dialect: pybnf\n<s> ::= \\log \\\\l",
    ],
)
def test_sound_grammars_get_no_warning(text):
    assert Grammar.from_text(text).warnings == ()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rules": {"s": "xy"}}, "rules['s']: error: Give a list"),
        ({"rules": {"s": []}}, "no alternatives"),
        ({"rules": {"s": [None]}}, "string or a number"),
        ({"rules": {"s": ["<NA>"]}}, "Verbatim('<NA>')"),
        ({"rules": {"a b": ["x"]}, "sizes": {"n": 2}}, "no white space"),
        ({"rules": ["x"], "sizes": {"n": 2}}, "Give a dict"),
        ({"sizes": {"n": 2.5}}, "whole number"),
        ({"sizes": {"n": 10**400}}, "more than 100,000"),
    ],
)
def test_bad_rules_and_sizes(options, words):
    (error,) = errors("<s> ::= GE_RANGE:n", **options)
    assert words in str(error)


def test_all_errors_come_at_once_in_order():
    found = errors("<s> ::= <t> | <u> | <int:2..1>\n<u> ::= <u>\n<s> ::= 'x")
    assert [(each.line, each.column) for each in found] == [(1, 9), (1, 21), (2, 1), (3, 1), (3, 9)]
    assert pickle.loads(pickle.dumps(GrammarError(found))).diagnostics == found


def test_the_caret_allows_for_tabs_and_wide_characters():
    (error,) = errors("<s> ::=\t语 <t>", source="my.bnf")
    assert str(error).startswith("my.bnf:1:11: error: <t> is not defined.")
    assert str(error).endswith("\n    <s> ::= 语 <t>\n" + " " * 15 + "^")


def test_a_long_line_is_shown_around_the_caret():
    (error,) = errors("<s> ::= " + "x | " * 500 + "<t>" + " | x" * 500)
    _, line, caret = str(error).split("\n")
    assert len(line) < 140
    assert line[caret.index("^") :].startswith("<t>")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        ("<s> ::= é".encode("latin-1"), "Save it as UTF-8"),
        ("<s> ::= x".encode("utf-16"), "Save it as UTF-8"),
        ("<s> ::= x".encode("utf-16-le"), "Save it as UTF-8"),
        pytest.param(b"#" * (limits.MAX_CHARACTERS + 1), "the limit", id="long"),
    ],
)
def test_unreadable_files(tmp_path, content, words):
    path = tmp_path / "my.bnf"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(GrammarError, match=f"my.bnf.*{words}"):
        Grammar.from_file(path)


@pytest.mark.parametrize(
    ("written", "kept"),
    [("name <> 'bob'", "\\'bob\\'"), ("row['age']", "\\'age\\'"), ('{"size": 1}', '\\"size\\"')],
)
def test_quotes_that_were_meant_for_the_program_are_warned_of(written, kept):
    (warning,) = Grammar.from_text(f"<s> ::= {written} | x").warnings
    assert warning.message.endswith(f"write {kept}")
    mended = Grammar.from_text(f"<s> ::= {written.replace(kept.replace(chr(92), ''), kept)}")
    assert (mended.rules[0].productions[0].symbols, mended.warnings) == ((written,), ())


def test_ordinary_quotes_are_not_warned_of():
    assert not Grammar.from_text('<s> ::= "a" | <s> "b" <s> | "x=" "y" | x = "|" | f("x")').warnings


def test_text_given_to_the_constructor_is_refused():
    with pytest.raises(InputError, match="from_text"):
        Grammar("<s> ::= x")


def test_a_notebook_shows_a_grammar_as_bnf():
    grammar, shown = Grammar.from_text("<s> ::= x @3 | y<s> @1"), []
    grammar._repr_pretty_(SimpleNamespace(text=shown.append), False)
    assert Grammar.from_text(*shown) == grammar
