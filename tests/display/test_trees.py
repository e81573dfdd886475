import pytest
from rich.cells import cell_len

from grammarevo import Grammar, Tree, parse_program
from grammarevo.display.trees import MOST_LINES, tree_view


def tree_of(bnf, text):
    return parse_program(Grammar.from_text(bnf), text)


def test_a_small_tree_shows_every_choice(printed):
    tree = tree_of("<e> ::= (<e><op><e>) | <v>\n<op> ::= + | *\n<v> ::= x | <int:0..9>", "(x*7)")
    assert printed(tree).splitlines() == [
        "<e> → (<e><op><e>)",
        "├─ <e> → <v> → x",
        "├─ <op> → *",
        "└─ <e> → <v> → <int> → 7",
    ]


@pytest.mark.parametrize("bnf", ["<s> ::= <c><s> | <c>", "<s> ::= <s><c> | <c>"])
def test_a_list_is_flat_and_in_the_order_of_its_text(printed, bnf):
    lines = printed(tree_of(bnf + "\n<c> ::= h | e | l | o", "hello")).splitlines()
    assert "nested 4 times" in lines[0]
    assert [line[-1] for line in lines[1:]] == list("helo")
    assert lines[3] == "├─ 2 x <c> → l"


DEPTH = 10_000
DEEP = {
    "nested": ("<e> ::= (<e>) | x", [0] * DEPTH + [1]),
    "comb": ("<e> ::= <e>+<e> | x", [0] * DEPTH + [1] * (DEPTH + 1)),
    "units": ("<a> ::= <b> | x\n<b> ::= <a> | y", [0, 2] * (DEPTH // 2) + [1]),
    "mutual": ("<a> ::= (<b>) | x\n<b> ::= [<a>]", [0, 2] * (DEPTH // 2) + [1]),
    "list": ("<s> ::= <c><s> | .\n<c> ::= a | b", [0, 2, 0, 3] * (DEPTH // 2) + [1]),
}


@pytest.mark.parametrize("width", [30, 200])
@pytest.mark.parametrize("shape", DEEP)
def test_a_derivation_ten_thousand_deep_stays_short(printed, shape, width):
    bnf, productions = DEEP[shape]
    tree = Tree.of(Grammar.from_text(bnf), productions, [0.0] * len(productions))
    assert tree.depth >= DEPTH
    lines = printed(tree, width).splitlines()
    assert 0 < len(lines) <= 2 * MOST_LINES
    assert max(map(cell_len, lines)) <= width
    assert len(tree._repr_html_()) < 200_000


def test_a_wide_tree_folds_its_detail_unless_it_is_wanted_in_full(printed):
    leaves = [f"{number}" for number in range(256)]
    while len(leaves) > 1:
        leaves = [f"({a} {b})" for a, b in zip(leaves[::2], leaves[1::2])]
    tree = tree_of("<e> ::= (<e> <e>) | <int:0..999>", leaves[0])
    short, full = printed(tree_view(tree), 120), printed(tree_view(tree, full=True), 120)
    assert len(short.splitlines()) <= MOST_LINES
    assert "nodes folded" in short
    assert "folded" not in full
    assert len(full.splitlines()) == 511


def test_in_full_a_tree_too_deep_for_the_width_follows_in_parts(printed):
    tree = Tree.of(Grammar.from_text(DEEP["comb"][0]), [0] * 300 + [1] * 301, [0.0] * 601)
    text = printed(tree_view(tree, full=True), 60)
    assert text.count("<e>+<e>") == 300
    assert text.count("(part ") == text.count("\nPart ") > 1
    assert max(map(cell_len, text.splitlines())) <= 60


def test_unseen_text_is_quoted(printed):
    tree = tree_of('<s> ::= <a><b><c>\n<a> ::= ""\n<b> ::= " "\n<c> ::= "\\n"', " \n")
    assert [line.split("→ ")[1] for line in printed(tree).splitlines()[1:]] == [
        '""',
        '" "',
        '"\\n"',
    ]
