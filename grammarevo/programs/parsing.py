"""From a program's text back to its derivation."""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from grammarevo.errors import InputError
from grammarevo.grammar import Constant, Diagnostic, Grammar
from grammarevo.grammar.reader import read_text_file
from grammarevo.grammar.writer import quote, symbol_text
from grammarevo.programs.arguments import checked
from grammarevo.programs.layout import layout_of
from grammarevo.programs.parsing_chart import END, ChartParser, NoParse, TooAmbiguous
from grammarevo.programs.parsing_rules import Derived
from grammarevo.programs.parsing_text import Cursor, IndentedText, PlainText, admits, reindented
from grammarevo.programs.tree import Tree

LONGEST_PROGRAM = 500_000
_MOST_EXPECTED = 8
_LONGEST_EXPECTED = 30


class ProgramError(InputError):
    """A text is outside the grammar's language. `position` is the index where it fails."""

    def __init__(self, diagnostic: Diagnostic, position: int) -> None:
        super().__init__(diagnostic, position)
        self.diagnostic, self.position = diagnostic, position
        self.line, self.column = diagnostic.line, diagnostic.column

    def __str__(self) -> str:
        return str(self.diagnostic)


def parse_program(grammar: Grammar, text: str) -> Tree:
    """The derivation of `text`. If there are several, one with the fewest nodes."""
    return _parse(grammar, text, "program")


def parse_programs(grammar: Grammar, texts: Iterable[str | Tree]) -> list[Tree]:
    """The derivation of each text. A tree of this grammar is passed on as it is."""
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        raise InputError('Give the programs as a list, as in ["x+1", "x*x"].')
    return [
        text
        if isinstance(text, Tree) and text.grammar == grammar
        else _parse(grammar, str(text) if isinstance(text, Tree) else text, f"program {number}")
        for number, text in enumerate(texts, 1)
    ]


def read_program(grammar: Grammar, path: Path) -> Tree:
    """Parse a file that holds one program. An editor's last line break need not be part of it."""
    text = read_text_file(path)
    try:
        return _parse(grammar, text, str(path))
    except ProgramError as error:
        if error.position < len(text.rstrip("\n")) or not text.endswith("\n"):
            raise
    return _parse(grammar, text.rstrip("\n"), str(path))


def read_programs(grammar: Grammar, path: Path) -> list[Tree]:
    """Parse a folder's files, a `.json` list of strings, or any other file's lines.

    Where the grammar's programs can have several lines, such a file is one program.
    """
    if path.is_dir():
        files = (file for file in sorted(path.iterdir()) if not file.name.startswith("."))
        return [read_program(grammar, file) for file in files if file.is_file()]
    if path.suffix.lower() != ".json":
        if _has_line_breaks(grammar):
            return [read_program(grammar, path)]
        lines = enumerate(read_text_file(path).split("\n"))
        return [_parse(grammar, line, str(path), above) for above, line in lines if line.strip()]
    text = read_text_file(path)
    try:
        texts = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    if not isinstance(texts, list):
        raise InputError(f'{path} must hold a list of programs, as in ["x+1", "x*x"].')
    return [_parse(grammar, each, f"{path}, program {n}") for n, each in enumerate(texts, 1)]


def _has_line_breaks(grammar: Grammar) -> bool:
    breaks = ("\n", "{:", ":}") if grammar.indented else ("\n",)
    symbols = (s for rule in grammar.rules for each in rule.productions for s in each.symbols)
    return any(mark in symbol for symbol in symbols if isinstance(symbol, str) for mark in breaks)


@lru_cache(maxsize=4)
def _parser_of(grammar: Grammar) -> ChartParser:
    return ChartParser(layout_of(grammar))


def _parse(grammar: Grammar, text: object, source: str, lines_above: int = 0) -> Tree:
    if not isinstance(text, str):
        raise InputError(f"{source} must be a string, not {type(text).__name__}.")
    if len(text) > LONGEST_PROGRAM:
        raise InputError(f"{source} is longer than {LONGEST_PROGRAM:,} characters, the limit.")
    pending = [_derive(checked(grammar), text, source, lines_above)]
    productions, values = [], []
    while pending:
        node = pending.pop()
        productions.append(node.production)
        values.append(node.value)
        pending.extend(reversed(node.children))
    return Tree.of(grammar, productions, values)


def _derive(grammar: Grammar, text: str, source: str, lines_above: int) -> Derived:
    """Indented code is tried as it stands first, since a grammar may write its own margins."""
    misses = []
    for version in dict.fromkeys([text, reindented(text)] if grammar.indented else [text]):
        scanned = IndentedText(version) if grammar.indented else PlainText(version)
        try:
            return _parser_of(grammar).derive(scanned)
        except TooAmbiguous:
            raise InputError(
                f"{source} can be read in too many ways to find out whether the grammar derives "
                "it. Shorten it, or make the grammar less ambiguous, such as with parentheses."
            ) from None
        except NoParse as failure:
            position, message = _explain(scanned, failure)
            misses.append((*_place(text, version, min(position, len(version))), message))
    line, column, message = max(reversed(misses), key=lambda miss: miss[0])
    lines = text.split("\n")
    place = lines_above + line + 1, column + 1, lines[line]
    position = sum(len(each) + 1 for each in lines[:line]) + column
    raise ProgramError(Diagnostic("error", message, source, *place), position)


def _place(text: str, version: str, position: int) -> tuple[int, int]:
    """The line and column in `text`, from 0, of a position in a version with other margins."""
    line = version.count("\n", 0, position)
    column = position - version.rfind("\n", 0, position) - 1
    written, read = (each.split("\n")[line] for each in (text, version))
    margin, other = (len(each) - len(each.lstrip()) for each in (written, read))
    return line, column if text == version else margin + max(column - other, 0)


def _explain(text: PlainText, failure: NoParse) -> tuple[int, str]:
    """The furthest place that any reading of the text got to, and what could have come there."""
    misses = [_miss(text, cursor, each) for cursor, wanted in failure.tried for each in wanted]
    # A number that was refused whole explains more than the digits left over from reading part.
    furthest = max(((reach, -position) for reach, position, _ in misses), default=(0, 0))
    wanted = list(dict.fromkeys(w for reach, at, w in misses if (reach, -at) == furthest and w))
    position = -furthest[1]
    if len(wanted) > _MOST_EXPECTED:
        wanted[_MOST_EXPECTED:] = [f"{len(wanted) - _MOST_EXPECTED:,} others"]
    ended = not text.text[position:].strip("\n" * isinstance(text, IndentedText))
    message = "The program ends too soon." if ended else "The grammar can't derive this."
    if wanted:
        message += f" Expected {', '.join(wanted[:-1])}{' or ' * (len(wanted) > 1)}{wanted[-1]}."
    misplaced = not wanted or text.text[position : position + 1].isspace()
    if (
        isinstance(text, IndentedText)
        and misplaced
        and not ended
        and _in_margin(text.text, position)
    ):
        message += " Check this line's indentation."
    return position, message


def _in_margin(text: str, position: int) -> bool:
    return not text[text.rfind("\n", 0, position) + 1 : position].strip()


def _miss(text: PlainText, cursor: Cursor, terminal: str | Constant) -> tuple[int, int, str]:
    """How far a terminal got, where to point, and what it wanted."""
    if isinstance(terminal, Constant):
        wanted = symbol_text(terminal)
        number = text.number_at(cursor)
        if not number or admits(terminal, number[0]):
            return cursor.position, cursor.position, wanted
        digits = "" if terminal.integer else f" with at most {terminal.digits} significant digits"
        return number.end() - 1, number.start(), wanted + digits
    if terminal == END:
        return cursor.position, cursor.position, "the end of the program"
    position, rest = text.mismatch(cursor, terminal)
    shown = quote(rest[:_LONGEST_EXPECTED]) + "..." * (len(rest) > _LONGEST_EXPECTED)
    return position, position, shown if rest else ""
