"""A fit as one HTML page."""

from html import escape
from typing import TYPE_CHECKING

from grammarevo.display import plots
from grammarevo.display.formulas import (
    LABELS,
    FormulaFront,
    formula_view,
    main_score,
    summary_lines,
)
from grammarevo.display.notebook import html_of
from grammarevo.display.report import chart, grid, page
from grammarevo.display.text import escaped
from grammarevo.tabular.fit import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def fit_page(fit: Fit) -> str:
    """The fit as one HTML page."""
    lead = "".join(f"<p>{escape(escaped(line))}</p>" for line in [*summary_lines(fit), *fit.notes])
    sections = {
        "Chosen formula": html_of(formula_view(fit)),
        "Accuracy against size": chart(fit_figure, fit) + grid(FormulaFront(fit, True)),
    }
    return page(f"{fit.target} in {fit.table}: a grammarevo fit", lead, sections)


def fit_figure(fit: Fit) -> "Figure":
    """The main score against size, on the training rows and on the held-out rows."""
    figure, (axes,) = plots.new_figure()
    name = main_score(fit)
    points = plots.drawable(
        [(e.model.size, e.training[name], (e.held_out or {}).get(name)) for e in fit.front]
    )
    labels = ["training", "held out"][: 1 + bool(fit.rows["held_out"])]
    for values, style in zip(points[:, 1 : 1 + len(labels)].T, plots.line_styles()):
        axes.plot(points[:, 0], values, marker="o", **style)
    axes.axvline(fit.model.size, color="grey", linestyle=":")
    axes.set_ylim(bottom=max(axes.get_ylim()[0], -0.1))
    plots.name_axes(axes, "size (nodes)", LABELS[name])
    plots.add_legend(figure, axes, [*labels, "chosen"])
    return figure
