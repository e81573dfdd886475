import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from grammarevo.display.programs import Listing, highlighted
from grammarevo.display.results import program_view
from grammarevo.display.text import duration, escaped, number, one_line


def lines_of(text, width, language=None):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(Listing(highlighted(text, language)))
    return console.file.getvalue().split("\n")[:-1]


@given(st.text("ab ,(1.語[]:\\", min_size=1, max_size=200), st.integers(6, 50))
def test_wrapping_keeps_every_character(program, width):
    lines = lines_of(program, width)
    assert "".join(lines) == program
    assert max(map(cell_len, lines)) <= width


@given(st.text("if x:\n  語'", max_size=200), st.integers(8, 50), st.sampled_from(["python", "c"]))
def test_wrapped_lines_can_be_told_from_the_programs_own(program, width, language):
    program = "\n" + program
    lines = lines_of(program, width, language)
    assert "\n".join(lines).replace("\n↪ ", "") == program
    assert max(map(cell_len, lines)) <= width


def test_lines_break_after_spaces():
    assert lines_of("alpha + beta + gamma + delta", 17) == ["alpha + beta + ", "gamma + delta"]


def test_a_language_colours_its_keywords():
    text = highlighted("if x: return 1", "python")
    assert {"if", "return", "1"} <= {text.plain[s.start : s.end] for s in text.spans if s.style}


@pytest.mark.parametrize("language", [None, "no such language"])
def test_numbers_and_calls_stand_out_in_any_language(language):
    text = highlighted("sin(x1 + 2.5e-3)", language)
    assert {text.plain[span.start : span.end] for span in text.spans} == {"sin", "2.5e-3"}


def test_control_characters_are_written_out():
    assert escaped("a\x1b[2J\r\x07\x9b\u202e\tb\n") == "a\\x1b[2J\\r\\x07\\x9b\\u202e\tb\n"
    assert one_line("a\nb" * 9, 10) == "a\\nba\\n..."


def test_what_cannot_be_seen_is_named(printed):
    assert printed(program_view("", None)) == "(the empty text)\n"
    assert "begins with 1 space and ends with 2 spaces" in printed(program_view(" a  ", None))
    assert printed(program_view("a b", None)) == "a b\n"


def test_numbers_and_times():
    scores = [122880.0, 0.123456789, 1e-12, 1e300, float("inf"), float("nan")]
    assert [*map(number, scores)] == ["122,880", "0.123457", "1e-12", "1e+300", "inf", "-"]
    times = [duration(each) for each in (0.5, 59.99, 3_725, 200_000)]
    assert times == ["0.50 s", "1 min 00 s", "1 h 02 min", "2 d 7 h"]
