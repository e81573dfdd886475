import io
import sys
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from rich.cells import cell_len
from rich.console import Console

from grammarevo import Grammar, InputError, solve
from grammarevo.display.results import result_view, show
from grammarevo.display.text import escaped
from grammarevo.search.result import Failures

EVERYTHING = {"tree": True, "model": True, "grammar": True}


def test_markup_stays_text_in_every_section(awkward, capsys):
    show(awkward, **EVERYTHING)
    sections = capsys.readouterr().out
    assert "\x1b" not in sections
    assert "\x07" not in sections
    for title in ("Learned grammar", "Learned probabilities", "Derivation", "Best program"):
        section = sections.partition(title + "\n")[2].partition("\n\nDerivation")[0]
        assert "x[bold]" in section
    assert escaped(awkward.program) in sections
    assert "KeyError: '[/bold] <img" in sections


def test_a_console_that_reads_markup_leaves_programs_alone(awkward, printed):
    renamed = replace(awkward, problem="[/b]:smile:", notes=["[/note] :smile:"])
    text = printed(result_view(renamed, **EVERYTHING, full=True), 200)
    assert escaped(awkward.program) in text
    assert "[/b]:smile: with cdpmbge" in text
    assert "Note: [/note] :smile:" in text
    assert "😄" not in text


@pytest.mark.parametrize("width", [24, 40, 80])
def test_everything_fits_the_width(awkward, printed, width):
    lines = printed(result_view(awkward, **EVERYTHING), width).splitlines()
    assert max(map(cell_len, lines)) <= width


def test_a_program_wraps_on_a_terminal_but_not_in_a_file(awkward):
    for terminal in (True, False):
        console = Console(file=io.StringIO(), width=30, force_terminal=terminal, color_system=None)
        show(awkward, console=console)
        assert (escaped(awkward.program) in console.file.getvalue()) is not terminal


def test_the_summary_has_the_figures(awkward, printed):
    lines = [" ".join(line.split()) for line in printed(awkward, 120).splitlines()]
    assert "Fitness 0 (lower is better)" in lines
    assert f"Test score {len(awkward.program)}" in lines
    assert "Run problem with cdpmbge, seed 1" in lines
    assert "size fitness test program" in lines


def test_the_first_traceback_is_shown_even_after_a_nan(awkward, printed):
    failures = [
        Failures("NaN", 7, "first", "The fitness returned NaN."),
        Failures("KeyError", 1200, "second", "Traceback (most recent call last):\nKeyError: 1"),
        Failures("OSError", 1, "third", "Traceback (most recent call last):\nOSError: 2"),
    ]
    text = printed(replace(awkward, failures=failures), 120)
    assert "KeyError 1,200, NaN 7, OSError 1." in text
    assert "second\nTraceback" in text
    assert "third" not in text
    assert "third" in printed(result_view(replace(awkward, failures=failures), full=True))


def test_objectives_get_a_column_each(awkward, printed):
    front = [
        replace(awkward.best, objectives={"[/cost]": n, "risk": 40 - n}, test=None)
        for n in range(40)
    ]
    text = printed(replace(awkward, best=front[-1], front=front))
    assert ["size", "[/cost]", "risk", "program"] in map(str.split, text.splitlines())
    assert "28 more in between" in text
    assert "[/cost] 39, risk 1" in text


def test_the_front_leaves_out_lines_that_all_its_programs_begin_with(awkward, printed):
    front = [replace(awkward.best, program=f"def f(x):\n  return {end}") for end in ("x", "-x")]
    text = printed(replace(awkward, best=front[-1], front=front))
    assert "... return x\n" in text
    assert text.count("def f(x):") == 1


def test_a_stream_that_is_not_unicode_gets_ascii(monkeypatch):
    result = solve(
        Grammar.from_text("<s> ::= <t><u>\n<t> ::= é\n<u> ::= 語 | 本"), len, evaluations=9
    )
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    show(result, **EVERYTHING)
    assert b"|- <t> -> \\xe9" in stream.buffer.getvalue()


def test_show_takes_a_tree_and_refuses_anything_else(awkward, capsys):
    show(awkward.tree)
    assert capsys.readouterr().out.startswith("<e> → ")
    with pytest.raises(InputError, match="Result or a Tree"):
        show("x + 1")


def test_a_notebook_gets_html_in_which_programs_are_text(awkward):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(awkward._repr_html_() + awkward.tree._repr_html_())
    assert tags == {"pre", "span", "details", "summary"}
    assert escaped(awkward.program) in "".join(texts)
