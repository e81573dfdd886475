"""Figures of runs. They are matplotlib's, and touch none of its global state."""

import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grammarevo.display.choosing import spread
from grammarevo.display.text import escaped
from grammarevo.errors import require
from grammarevo.programs.arrays import Floats
from grammarevo.search.result import Result
from grammarevo.storage.files import write_requested

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", ":", "-.")
LONGEST_LABEL = 48
CURVE_POINTS = 400
LOG_SPAN = 300  # positive values that span a greater factor than this get a log axis
LARGEST_DRAWN = 1e100  # matplotlib's tick arithmetic overflows near the largest floats
_NOT_XML = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}

Curve = Sequence[Sequence[float]]
"""Pairs of the evaluations so far and the best fitness by then."""


def convergence_figure(results: Result | Sequence[Result]) -> "Figure":
    """The best fitness against evaluations. The runs of each algorithm are averaged."""
    groups: dict[str, list[Curve]] = {}
    for result in [results] if isinstance(results, Result) else results:
        groups.setdefault(result.algorithm, []).append(result_curve(result))
    return curves_figure(groups)


def result_curve(result: Result) -> Curve:
    """A run's best fitness so far, down to its last evaluation."""
    steps = [(each.evaluations, each.best) for each in result.history]
    return [*steps, (result.evaluations, result.fitness)]


def curves_figure(groups: Mapping[str, Sequence[Curve]], title: str = "") -> "Figure":
    """Each group's mean curve, over the middle half of its runs, until the last of them ends."""
    figure, (axes,) = new_figure()
    means = []
    for curves, style in zip(groups.values(), line_styles()):
        steps = [drawable(curve) for curve in curves]
        along = np.unique(np.concatenate([each[:, 0] for each in steps]))
        along = along[along >= max(each[0, 0] for each in steps)]
        along = along[spread(len(along), CURVE_POINTS)]
        best = np.array([each[each[:, 0].searchsorted(along, "right") - 1, 1] for each in steps])
        means.append(best.mean(axis=0))
        marker = "o" if len(along) < 4 else None
        axes.plot(along, means[-1], drawstyle="steps-post", marker=marker, **style)
        if len(curves) > 1:
            low, high = np.quantile(best, [0.25, 0.75], axis=0)
            axes.fill_between(along, low, high, step="post", color=style["color"], alpha=0.15, lw=0)
    several = any(len(curves) > 1 for curves in groups.values())
    name_axes(
        axes, "evaluations", "best fitness" + " (mean, and middle half of runs)" * several, title
    )
    _count_along(axes)
    _scale_to(axes, np.concatenate([np.empty(0), *means]))
    if len(groups) > 1:
        add_legend(figure, axes, list(groups))
    return figure


def size_figure(result: Result) -> "Figure":
    """The size of the best program, and the population's mean size, against evaluations."""
    figure, (axes,) = new_figure()
    steps = drawable([(e.evaluations, e.best_size or np.nan, e.mean_size) for e in result.history])
    steps = steps.reshape(-1, 3)
    marker = "o" if len(steps) < 4 else None
    for sizes, style in zip(steps[:, 1:].T, line_styles()):
        axes.plot(steps[:, 0], sizes, drawstyle="steps-post", marker=marker, **style)
    name_axes(axes, "evaluations", "size (nodes)")
    _count_along(axes)
    axes.set_ylim(bottom=0)
    add_legend(figure, axes, ["best program", "population mean"])
    return figure


def front_figure(result: Result) -> "Figure":
    """The trade-offs: fitness against size, or the first objective against the second."""
    figure, (axes,) = new_figure()
    names = list(result.best.objectives)
    if names:
        points = drawable([(e.objectives[names[1]], e.objectives[names[0]]) for e in result.front])
        axes.plot(*points.T, "o", color=COLOURS[0])
        name_axes(axes, names[1], names[0])
    else:
        points = drawable([(each.size, each.fitness, each.test) for each in result.front])
        tested = bool(np.isfinite(points[:, 2]).any())
        for scores, style in zip(points[:, 1 : 2 + tested].T, line_styles()):
            axes.plot(points[:, 0], scores, marker="o", drawstyle="steps-post", **style)
        name_axes(axes, "size (nodes)", "score" if tested else "fitness")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        if tested:
            add_legend(figure, axes, ["fitness", "test"])
    _scale_to(axes, points[:, 1:])
    return figure


def new_figure(
    panels: int = 1, across: int = 1, size: tuple[float, float] = (7.0, 3.8)
) -> tuple["Figure", list["Axes"]]:
    """A figure with a grid of panels, each of this size in inches."""
    require("matplotlib", "plot")
    from matplotlib.figure import Figure

    across = min(across, panels)
    down = -(-panels // across)
    figure = Figure(figsize=(size[0] * across, size[1] * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, 1 + place) for place in range(panels)]


def save_figure(path: Path, figure: "Figure") -> None:
    """Save a figure in the format that its file's name gives."""
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower())
    write_requested(path, picture.getvalue())


def line_styles() -> Iterator[dict[str, Any]]:
    """Styles for one line after another."""
    for dashes, colour in itertools.cycle(itertools.product(DASHES, COLOURS)):
        yield {"color": colour, "linestyle": dashes, "linewidth": 1.6}


def drawable(values: Any) -> Floats:
    """Numbers as an array, with NaN, which leaves a gap, for those that can't be drawn."""
    array = np.array(values, object)  # an integer may be too large for a float
    drawn = [np.nan if each is None or abs(each) > LARGEST_DRAWN else each for each in array.flat]
    return np.array(drawn, np.float64).reshape(array.shape)


def shortened(label: str, most: int = LONGEST_LABEL) -> str:
    """A label on one line of bounded length, with no character that SVG forbids."""
    label = " ".join(escaped(label).translate(_NOT_XML).split()) or '""'
    return label if len(label) <= most else label[: most - 1] + "…"


def name_axes(axes: "Axes", across: str, up: str, title: str = "") -> None:
    """Label a panel. The labels may be the user's, so a `$` in them is no mathematics."""
    axes.set_xlabel(shortened(across), parse_math=False)
    axes.set_ylabel(shortened(up), parse_math=False)
    if title:
        axes.set_title(shortened(title), parse_math=False, fontsize="medium", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def add_legend(owner: "Figure | Axes", axes: "Axes", labels: Sequence[str]) -> None:
    """Name a panel's lines, to the right of the owner: the whole figure, or that panel."""
    place: dict[str, Any] = {"loc": "outside right upper"}
    if owner is axes:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    # The texts are set afterwards, since matplotlib drops a label that starts with "_".
    legend = owner.legend(
        axes.lines, ["line"] * len(labels), frameon=False, fontsize="small", **place
    )
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=shortened(label), parse_math=False)


def _count_along(axes: "Axes") -> None:
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", integer=True, nbins=6)
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _scale_to(axes: "Axes", values: Floats) -> None:
    """Use a log axis where a linear one would flatten all but the largest values."""
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if not len(positive) or values.min() < 0 or positive.max() <= LOG_SPAN * positive.min():
        return
    if values.min() > 0:
        axes.set_yscale("log")
    else:
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())))
        axes.set_ylim(bottom=-0.2 * positive.min())
