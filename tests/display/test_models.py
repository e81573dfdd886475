from rich.cells import cell_len

from grammarevo import Grammar
from grammarevo.display.models import grammar_view, model_view
from grammarevo.models.learned import ProbabilityTable


def uniform(by, rows, columns, rule="e"):
    return ProbabilityTable(
        rule,
        by,
        [f"f{row}(<e>)" for row in range(rows)],
        [str(column) for column in range(columns)],
        [[1 / rows] * columns] * rows,
        [10] * columns,
    )


def test_contexts_form_a_dependency_tree(printed):
    table = ProbabilityTable(
        "tree", "context", ["x", "A <tree>"], ["at the root", "in A"], [[0, 0.8], [1, 0.2]], [1, 50]
    )
    assert printed(model_view([table])).splitlines() == [
        "<tree>",
        "├─ at the root  (1 use)",
        "│  └─ 1.000 ██████████ A <tree>",
        "└─ in A  (50 uses)",
        "   ├─ 0.800 ████████   x",
        "   └─ 0.200 ██         A <tree>",
    ]


def test_depths_are_columns_and_expansion_trees_are_rows(printed):
    rows = ["i", "B0(B1(<S>, <S>), <S>)"]
    table = ProbabilityTable("S", "depth", rows, ["0", "1"], [[0.25, 1], [0.75, 0]], [9, 9])
    heading, _, first, second = printed(model_view([table])).splitlines()
    assert heading.split() == ["<S>", "at", "depth", "0", "1"]
    assert first.split() == ["i", "0.250", "1.000"]
    assert second.startswith(rows[1])
    assert second.split()[-2:] == ["0.750", "0.000"]


def test_a_narrow_terminal_loses_no_depth(printed):
    text = printed(model_view([uniform("depth", 4, 12)]), 40)
    assert text.count("0.250") == 48
    assert max(map(cell_len, text.splitlines())) <= 40


def test_a_big_model_is_shortened_and_says_so(printed):
    tables = [uniform("depth", 100, 30), *(uniform("context", 50, 50, f"r{n}") for n in range(40))]
    text = printed(model_view(tables), 160)
    assert len(text.splitlines()) < 700
    assert "0.880 for 44 others" in text
    assert "44 more contexts" in text
    assert "29 more rules" in text
    text = printed(model_view(tables[:1]), 160)
    assert "75 more rows" in text
    assert "14 more depths" in text


def test_a_model_in_full_has_every_probability(printed):
    tables = [uniform("depth", 40, 20), uniform("context", 40, 20)]
    assert printed(model_view(tables, full=True)).count("0.025") == 2 * 40 * 20


def test_a_grammar_in_full_reads_back(printed):
    rules = [f"<r{n}> ::= a<r{n + 1}> @0.75 | x[bold]" for n in range(100)]
    grammar = Grammar.from_text("\n".join([*rules, "<r100> ::= z"]))
    assert Grammar.from_text(printed(grammar_view(grammar, full=True, wrap=False), 20)) == grammar
    assert "21 more lines" in printed(grammar_view(grammar))
