"""The terminal's views as HTML, for notebooks and the report."""

import io
from html import escape

from rich.console import Console, RenderableType
from rich.terminal_theme import TerminalTheme

from grammarevo.display.models import grammar_view, model_view
from grammarevo.display.results import result_view
from grammarevo.display.trees import tree_view
from grammarevo.programs.tree import Tree
from grammarevo.search.result import Result

WIDTH = 100
_STYLE = (
    "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.25;"
    "font-family:Menlo,'DejaVu Sans Mono',Consolas,monospace"
)
# Middle tones, which can be read on a notebook's light or dark page.
_COLOURS = [
    (120, 120, 120),
    (207, 60, 60),
    (36, 138, 61),
    (176, 116, 0),
    (50, 110, 220),
    (170, 75, 190),
    (15, 135, 155),
    (120, 120, 120),
]
_THEME = TerminalTheme((235, 235, 235), (0, 0, 0), _COLOURS)


def html_of(view: RenderableType) -> str:
    """Anything that Rich can print, as a `<pre>` with inline styles. Text is escaped."""
    console = Console(
        file=io.StringIO(), record=True, width=WIDTH, force_jupyter=False, legacy_windows=False
    )
    console.print(view, crop=False)
    code = console.export_html(theme=_THEME, inline_styles=True, code_format="{code}")
    # A browser drops one line break after <pre>; without ours, it would be the program's.
    return f'<pre style="{_STYLE}">\n{code}</pre>'


def as_html(subject: Result | Tree) -> str:
    """A notebook's view of a tree, or of a result with its details folded away."""
    if isinstance(subject, Tree):
        return html_of(tree_view(subject))
    details = {
        "Derivation": tree_view(subject.tree),
        "Learned probabilities": model_view(subject.tables),
        "Learned grammar": grammar_view(subject.grammar, wrap=False),
    }
    return html_of(result_view(subject, wrap=False)) + "".join(
        folded(title, html_of(view)) for title, view in details.items()
    )


def folded(title: str, html: str) -> str:
    """HTML that opens on a click."""
    return f"<details><summary>{escape(title)}</summary>{html}</details>"
