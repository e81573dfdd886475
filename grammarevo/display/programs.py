"""A program's text, highlighted and wrapped with nothing lost."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound
from rich.cells import get_character_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.syntax import Syntax
from rich.text import Text

from grammarevo.display.text import plain

LONGEST_HIGHLIGHTED = 20_000  # some lexers take quadratic time
_NUMBER = r"(?<![\w.])\d+(\.\d*)?([eE][-+]?\d+)?"
_BREAK_AFTER = frozenset(" ,;")


def highlighted(program: str, language: str | None) -> Text:
    """The program in colour. With no language that Pygments knows, numbers and calls stand out."""
    text = plain(program)
    if len(text) > LONGEST_HIGHLIGHTED:
        return text
    try:
        lexer = get_lexer_by_name(language or "")
    except ClassNotFound:
        text.highlight_regex(_NUMBER, "cyan")
        text.highlight_regex(r"\b[^\W\d]\w*(?=\()", "magenta")
        return text
    # Only styles are taken from the lexer, since its own output drops and adds line breaks.
    theme = Syntax.get_theme("ansi_light")
    for start, kind, token in lexer.get_tokens_unprocessed(text.plain + "\n"):
        if not token.isspace() and "Error" not in kind:
            text.stylize(theme.get_style_for_token(kind), start, start + len(token))
    return text


def without_shared_lines(texts: Sequence[str]) -> list[str]:
    """Programs from the first line in which they differ, as a preamble would fill a short row."""
    programs = [text.split("\n") for text in texts]
    places = zip(*(lines[:-1] for lines in programs))
    shared = len(list(takewhile(lambda lines: len(set(lines)) == 1, places)))
    rests = ["\n".join(lines[shared:]) for lines in programs]
    return [f"... {rest.lstrip()}" for rest in rests] if shared else rests


class Listing:
    """Lines of code. Unlike Rich's own wrapping, this keeps every space."""

    def __init__(self, text: Text, wrap: bool = True) -> None:
        self.text, self.wrap = text, wrap

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = self.text.split("\n", allow_blank=True)
        # Where line breaks are part of the code, ours must not look like them.
        mark = "" if len(lines) == 1 else "> " if options.ascii_only else "↪ "
        for line in lines:
            pieces = [line]
            if self.wrap:
                line.expand_tabs(4)
                pieces = list(line.divide(_breaks(line.plain, options.max_width, len(mark))))
            for index, piece in enumerate(pieces):
                if index:
                    yield Segment(mark, console.get_style("dim"))
                yield from (Text() + piece).render(console, end="\n")


def _breaks(line: str, width: int, indent: int) -> Iterator[int]:
    """Where to cut a line: after a space or separator if one is near the edge."""
    used = gap = used_at_gap = 0
    for index, character in enumerate(line):
        cells = get_character_cell_size(character)
        if used + cells > width and index:
            near = used_at_gap > 0.6 * width + indent
            yield gap if near else index
            used, used_at_gap = indent + (used - used_at_gap if near else 0), 0
        used += cells
        if character in _BREAK_AFTER:
            gap, used_at_gap = index + 1, used
