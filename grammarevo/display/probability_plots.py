"""Figures of what a model has learned: probabilities over time, and tables of them."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from grammarevo.comparison.traces import Snapshot, Trace
from grammarevo.display.choosing import largest
from grammarevo.display.plots import add_legend, line_styles, name_axes, new_figure, shortened
from grammarevo.errors import InputError
from grammarevo.models.learned import ProbabilityTable
from grammarevo.programs.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 12
MOST_LINES = 7
MOST_ROWS = 25
MOST_COLUMNS = 12
LONGEST_CONTEXT = 100
TITLE_WIDTH = 42


def trace_figure(traces: Mapping[str, Trace]) -> "Figure":
    """Kim's Figure 5: a panel for each algorithm, rule and context; a line for each alternative.

    A large model shows its most used contexts. A line has a gap where no program uses its context.
    """
    share = max(MOST_PANELS // len(traces), 1)
    contexts = {label: _contexts(trace) for label, trace in traces.items()}
    panels = [
        (label, *list(uses)[place])
        for label, uses in contexts.items()
        for place in largest(list(uses.values()), share)
    ]
    drawn = [_lines(traces[label].snapshots, rule, column) for label, rule, _, column in panels]
    longest = max((len(shortened(name)) for lines in drawn for name in lines), default=0)
    size = (3.8 + 0.08 * longest, 2.7)
    figure, grid = new_figure(_some(len(panels)), 2 if len(panels) == 4 else 3, size)
    for axes, lines, (label, rule, by, column) in zip(grid, drawn, panels):
        snapshots = traces[label].snapshots
        marker = "." if len(snapshots) < 30 else None
        for line, style in zip(lines.values(), line_styles()):
            axes.plot([each.generation for each in snapshots], line, marker=marker, **style)
        name_axes(axes, "generation", "probability")
        place = f"at depth {column}" if by == "depth" else column
        _title(axes, label, f"<{rule}> {place}")
        axes.set(ylim=(-0.03, 1.03), xlim=(0, snapshots[-1].generation + 1))
        axes.locator_params(axis="x", integer=True, nbins=6)
        add_legend(axes, axes, list(lines))
    _admit(figure, len(panels), sum(map(len, contexts.values())), "contexts")
    return figure


def snapshots_figure(traces: Mapping[str, Trace], generations: Sequence[int] = ()) -> "Figure":
    """Bosman's Figure 4: the tables after the first generation, the last, and some between.

    Those are the `generations` that the run reached, or by default the middle one.
    """
    series: dict[tuple[str, str], list[tuple[int, ProbabilityTable]]] = {}
    for label, trace in traces.items():
        kept = trace.snapshots
        wanted = generations or [each.generation for each in kept[len(kept) // 2 :][:1]]
        for place, snapshot in enumerate(kept):
            if place in (0, len(kept) - 1) or snapshot.generation in wanted:
                for table in snapshot.tables:
                    series.setdefault((label, table.rule), []).append((snapshot.generation, table))
    across = _some(max(map(len, series.values()), default=0))
    share, shown = max(MOST_PANELS // (across * len(traces)), 1), []
    for label in traces:
        keys = [key for key in series if key[0] == label]
        uses = [sum(series[key][-1][1].uses) for key in keys]
        shown += [keys[each] for each in largest(uses, share)]
    grids = {key: [(at, _grid(table)) for at, table in series[key]] for key in shown}
    sizes = np.array([each.inches() for row in grids.values() for _, each in row])
    figure, panels = new_figure(len(shown) * across, min(across, 4), tuple(sizes.max(axis=0)))
    for place, axes in enumerate(panels):
        label, rule = shown[place // across]
        axes.set_visible(place % across < len(grids[label, rule]))
        if axes.get_visible():
            generation, grid = grids[label, rule][place % across]
            grid.draw(axes)
            _title(axes, f"{label}, generation {generation:,}", f"<{rule}>{grid.part}")
    _admit(figure, len(shown), len(series), "rules")
    return figure


class _Grid(NamedTuple):
    """The part of a table that is drawn, the way round that it is drawn."""

    shares: Floats
    rows: list[str]
    columns: list[str]
    by_depth: bool
    part: str

    def inches(self) -> tuple[float, float]:
        width = 0.6 + 0.075 * max(map(len, self.rows)) + 0.48 * len(self.columns)
        slant = 0 if self.by_depth else 0.04 * max(map(len, self.columns))
        return max(width, 4.0), 1.2 + 0.27 * len(self.rows) + slant

    def draw(self, axes: "Axes") -> None:
        axes.imshow(self.shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(self.shares):
            colour = "white" if share > 0.55 else "black" if share >= 0.0005 else "0.7"
            axes.text(column, row, f"{share:.3f}", color=colour, ha="center", va="center", size=7.5)
        style: dict[str, Any] = {"parse_math": False, "fontsize": "small"}
        axes.set_yticks(range(len(self.rows)), self.rows, **style)
        if self.by_depth:
            axes.set_xlabel("depth")
        if max(map(len, self.columns)) > 5:
            style |= {"rotation": 35, "ha": "right"}
        axes.set_xticks(range(len(self.columns)), self.columns, **style)


def _grid(table: ProbabilityTable) -> _Grid:
    """Depths run across, as in the paper. Contexts have long names, so they run down."""
    by_depth = table.by == "depth"
    columns = largest(table.uses, MOST_COLUMNS)
    shares = np.array(table.probabilities)[:, columns]
    rows = largest(_peaks(shares), MOST_ROWS if by_depth else MOST_COLUMNS)
    counts = ((rows, table.rows, "alternatives"), (columns, table.columns, f"{table.by}s"))
    part = "".join(f", {len(a)} of {len(b):,} {name}" for a, b, name in counts if len(a) < len(b))
    alternatives = [shortened(table.rows[row]) for row in rows]
    places = [shortened(table.columns[column], LONGEST_CONTEXT) for column in columns]
    if by_depth:
        return _Grid(shares[rows], alternatives, places, True, part)
    return _Grid(shares[rows].T, places, alternatives, False, part)


def _contexts(trace: Trace) -> dict[tuple[str, str, str], float]:
    """Each rule and column of a trace, with its uses over the run."""
    uses: dict[tuple[str, str, str], float] = {}
    for table in (table for snapshot in trace.snapshots for table in snapshot.tables):
        for column, count in zip(table.columns, table.uses):
            key = table.rule, table.by, column
            uses[key] = uses.get(key, 0) + count
    return uses


def _lines(snapshots: Sequence[Snapshot], rule: str, column: str) -> dict[str, Floats]:
    """The likeliest alternatives' probabilities in each snapshot. Learned rows come and go."""
    lines: dict[str, Floats] = {}
    unused = np.ones(len(snapshots), np.bool_)
    for moment, snapshot in enumerate(snapshots):
        for table in snapshot.tables:
            if table.rule == rule and column in table.columns:
                unused[moment], place = False, table.columns.index(column)
                for row, shares in zip(table.rows, table.probabilities):
                    lines.setdefault(row, np.zeros(len(snapshots)))[moment] += shares[place]
    names = [list(lines)[row] for row in largest(_peaks(list(lines.values())), MOST_LINES)]
    return {name: np.where(unused, np.nan, lines[name]) for name in names}


def _peaks(rows: Sequence[Floats] | Floats) -> Floats:
    return np.max(rows, axis=1)


def _some(panels: int) -> int:
    if not panels:
        raise InputError("There is nothing to plot: no whole generation used a traced rule.")
    return panels


def _title(axes: "Axes", *lines: str) -> None:
    folded = (textwrap.fill(shortened(line, LONGEST_CONTEXT), TITLE_WIDTH) for line in lines)
    axes.set_title("\n".join(folded), parse_math=False, size="medium", loc="left")


def _admit(figure: "Figure", shown: int, total: int, things: str) -> None:
    if shown < total:
        figure.supxlabel(f"The {shown} most used of {total:,} {things}", size="small")
