"""A run as one HTML page, with no script and nothing to fetch."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from importlib import resources
from string import Template
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from grammarevo.display import plots
from grammarevo.display.models import grammar_view, model_view
from grammarevo.display.notebook import folded, html_of
from grammarevo.display.results import FrontView, facts, failures_view, outcome, program_view
from grammarevo.display.text import escaped
from grammarevo.display.trees import tree_view
from grammarevo.errors import InputError
from grammarevo.search.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IN_FULL = 3_000  # lines of a section, beyond which the page would be slow to make and open


def report_page(result: Result) -> str:
    """The page for a run."""
    figures = "".join(
        f"<dt>{escape(label)}</dt><dd>{escape(escaped(fact))}</dd>"
        for label, fact in facts(result).items()
    )
    notes = "".join(map(_note, result.notes))
    failures = html_of(failures_view(result, full=True, wrap=False))
    front, grammar = partial(FrontView, result), partial(grammar_view, result.grammar, wrap=False)
    front_lines = sum(1 + len(each.program) // 50 for each in result.front)
    cells = sum(len(table.rows) * len(table.columns) for table in result.tables)
    alternatives = sum(len(rule.productions) for rule in result.grammar.rules)
    sections = {
        "Best program": html_of(program_view(result.program, result.language, wrap=False)),
        "Convergence": chart(plots.convergence_figure, result),
        "Program size": chart(plots.size_figure, result),
        "Trade-off front": chart(plots.front_figure, result) + _shortened(front, front_lines),
        "Derivation tree": _shortened(partial(tree_view, result.tree), result.best.size),
        "Learned probabilities": _shortened(partial(model_view, result.tables), cells),
        "Learned grammar": _shortened(grammar, alternatives),
        "Failures": failures if result.failures else "<p>No fitness call failed.</p>",
    }
    lead = f"<p>{escape(outcome(result))}.</p><dl>{figures}</dl>{notes}"
    return page(f"{result.problem}: a grammarevo run", lead, sections)


def page(title: str, lead: str, sections: Mapping[str, str]) -> str:
    """A whole page. The title and the sections' headings are text; the rest is HTML."""
    body = "".join(
        f"\n<section><h2>{escape(heading)}</h2>\n{html}</section>"
        for heading, html in sections.items()
    )
    frame = resources.files("grammarevo.display").joinpath("report.html").read_text("utf-8")
    return Template(frame).substitute(title=escape(escaped(title)), body=lead + body)


def _svg_of(figure: "Figure") -> str:
    """A matplotlib figure as HTML. Its labels stay text, which can be searched and read aloud."""
    from matplotlib import rc_context

    image = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "grammarevo"}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(image, format="svg", metadata=metadata)
    return f"<figure><svg{image.getvalue().partition('<svg')[2]}</figure>"


def chart(draw: Callable[[Any], "Figure"], subject: Any) -> str:
    """A figure of the subject, or a note of why there is none."""
    try:
        return _svg_of(draw(subject))
    except InputError as error:  # without matplotlib, the rest of the page is still worth having
        return _note(f"There is no chart. {error}")


def _note(text: str) -> str:
    return f'<p class="note">{escape(escaped(text))}</p>'


def grid(view: RenderableType) -> str:
    """A view whose columns line up, so a narrow window scrolls it and does not wrap it."""
    return f'<div class="grid">{html_of(view)}</div>'


def _shortened(view: Callable[[bool], RenderableType], lines: int) -> str:
    """A view in short, and then in full. `lines` is roughly the length of that."""
    short = grid(view(False))
    if lines > MOST_IN_FULL:
        return (
            short
            + "<p>For all of it, run <code>grammarevo show</code> with <code>--full</code>.</p>"
        )
    full = grid(view(True))
    return short if short == full else short + folded("In full", full)
