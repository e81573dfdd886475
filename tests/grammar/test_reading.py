"""Each rule of the file format, on a small fixture."""

import pickle
import subprocess
import sys

import pytest

from grammarevo.grammar import Constant, Grammar, Reference, Verbatim
from grammarevo.grammar.writer import production_text

A = Reference("a")


def bodies(text, **options):
    rule = Grammar.from_text(text + "\n<a> ::= y", **options).rules[0]
    return [list(production.symbols) for production in rule.productions]


def shares(text):
    return [each.probability for each in Grammar.from_text(text).rules[0].productions]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<s>::=x|<a>", [["x"], [A]]),
        ("\n# title\n  <s>\t::=\tx  y ", [["x  y"]]),
        ("<s> ::= <a> < <a> | <a><=<a> | <- <a>", [[A, " < ", A], [A, "<=", A], ["<- ", A]]),
        ("<s> ::= <<a>> | <> | <b c>", [["<", A, ">"], ["<>"], ["<b c>"]]),
        ("<s> ::= x  \n  y |\n\tz\n | w", [["x\ny"], ["z"], ["w"]]),
        ("<s> ::= if x:\n\ty\n\nz", [["if x:\n\ty\n\nz"]]),
        ("<s> ::= x # it's | a comment\n y", [["x\ny"]]),
        ("<s> ::= x\n<a> = 1", [["x\n", A, " = 1"]]),
        (
            """<s> ::= "|" | '#' | "<b>" | " x " | '"'"'" """,
            [["|"], ["#"], ["<b>"], [" x "], ["\"'"]],
        ),
        ('<s> ::= "x" "y" | "::="', [["x y"], ["::="]]),
        (r'<s> ::= x\n | "\t\"" | \x41\101\u00e9\N{BULLET}', [["x\n"], ['\t"'], ["AAé•"]]),
        (r"<s> ::= \d\\n | é语\x4 | \' | \ ", [[r"\d\n"], [r"é语\x4"], ["'"], ["\\"]]),
        ('<s> ::= "" | x | x', [[], ["x"], ["x"]]),
        ('<s> ::= GE_RANGE:3 | "GE_RANGE:3"', [["0"], ["1"], ["2"], ["GE_RANGE:3"]]),
        (r"<s> ::= \eb \l \g \le \ge", [["| < > <= >="]]),
        ("# dialect: sge\n<s> ::= <a>\\l<a>", [[A, "<", A]]),
        (r"<s> ::= \log \gamma \l \\eb # \eb", [[r"\log \gamma \l \eb"]]),
        ("<s> ::= <a>* [<a>] (<a>) [0.7]", [[A, "* [", A, "] (", A, ") [0.7]"]]),
        ('<s> ::= x @ y | @cache | x "@1"', [["x @ y"], ["@cache"], ["x @1"]]),
        ("<s> ::= <int:-1..10>", [[Constant(-1, 10, True)]]),
        ("<s> ::= <float:-1.5 .. 1e3>", [[Constant(-1.5, 1000, False)]]),
        ("<s> ::= <float:-1..1 mean=0.3 sd=0.1>", [[Constant(-1, 1, False, 0.3, 0.1)]]),
        ("<s> ::= <float:0..2.718281828459045>", [[Constant(0, 2.71828182845904, False)]]),
    ],
)
def test_alternatives(text, expected):
    assert bodies(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<s> ::= x | y", [0.5, 0.5]),
        ("<s> ::= x @1 | y @3 # more", [0.25, 0.75]),
        ("<s> ::= x @.5 | y | z", [0.5, 0.25, 0.25]),
        ('<s> ::= x @0 | ""\n @2e-3', [0, 1]),
        ("<s> ::= GE_RANGE:2 @1 | x @1", [0.25, 0.25, 0.5]),
    ],
)
def test_weights(text, expected):
    assert shares(text) == expected


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("<a?>", ['""', "<a>"]),
        ("<a*>", ['""', "<a><a*>"]),
        ("<a+>", ["<a>", "<a><a+>"]),
        ("<a{2}>", ["<a><a>"]),
        ("<a{,1}>", ['""', "<a>"]),
        ("<a{2,}>", ["<a><a>", "<a><a{2,}>"]),
        ('<a{1, 2} sep=", ">', ["<a>", "<a>, <a>"]),
        ("<a* sep='|>'>", ['""', "<a+~2>"]),
        (r'<a+ sep="\n">', ["<a>", r'<a>"\n"<a+~1>']),
    ],
)
def test_repeated_parts(form, expected):
    grammar = Grammar.from_text(f"<s> ::= {form}\n<a> ::= y")
    assert [production_text(each) for each in grammar.rules[2].productions] == expected
    assert not grammar.warnings


def test_a_defined_name_wins():
    grammar = Grammar.from_text("<s> ::= <a+><int:x><a{1,}>\n<a+> ::= p\n<int:x> ::= q\n<a> ::= y")
    assert [rule.name for rule in grammar.rules] == ["s", "a+", "int:x", "a", "a+~1"]


def test_named_sizes():
    assert bodies("<s> ::= GE_RANGE:n_vars", sizes={"n_vars": 2}) == [["0"], ["1"]]


def test_supplied_rules_keep_their_text():
    given = ["row['a|b'] # @1\\n", "-<a>", Verbatim("<a>"), "", 7]
    expected = [["row['a|b'] # @1\\n"], ["-", A], ["<a>"], [], ["7"]]
    assert bodies("<s> ::= default", rules={"s": given}) == expected


def test_with_rules_adds_and_replaces():
    grammar = Grammar.from_text("<s> ::= <v> @1 | z @3\n<v> ::= x")
    expected = Grammar.from_text("<s> ::= <v> @1 | z @3\n<v> ::= <w>\n<w> ::= p | q")
    assert grammar.with_rules({"<v>": ["<w>"], "w": {"q", "p"}}) == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_files_as_people_save_them(tmp_path, ending, encoding):
    text = "<é> ::= x\n y | <语>\n<语> ::= ж\n"
    path = tmp_path / "my grammar.PYBNF"
    path.write_bytes(text.replace("\n", ending).encode(encoding))
    assert Grammar.from_file(path) == Grammar.from_text(text, indented=True)


def test_written_grammars_are_plain():
    text = '<sum> ::= <sum> + <v> @1 | <v> @2\n<v>   ::= x | "|" | "" | <int:1..5>\n'
    assert Grammar.from_text(text).to_bnf() == text


def test_a_pickled_grammar_leaves_its_hash_behind():
    grammar = Grammar.from_text("<s> ::= x |")
    hash(grammar)
    copy = pickle.loads(pickle.dumps(grammar))
    assert "_hash" not in vars(copy)
    assert (copy, copy.warnings) == (grammar, grammar.warnings)


def test_reading_imports_no_numpy():
    code = (
        "import sys, grammarevo; grammarevo.Grammar.from_text('<s> ::= x').to_bnf();"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
