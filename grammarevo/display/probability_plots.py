"""Figures of what a model has learned: probabilities over time, and tables of them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from grammarevo.display.plots import add_legend, line_styles, name_axes, new_figure, shortened
from grammarevo.errors import InputError
from grammarevo.models.learned import ProbabilityTable
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.search.traces import Snapshot, Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 12
MOST_LINES = 7
MOST_ROWS = 25
MOST_COLUMNS = 12


def trace_figure(traces: Mapping[str, Trace]) -> "Figure":
    """Kim's Figure 5: a panel for each algorithm, rule and context; a line for each alternative.

    A large model shows its most used contexts. A line has a gap where no program uses its context.
    """
    share = max(MOST_PANELS // len(traces), 1)
    contexts = {label: _contexts(trace) for label, trace in traces.items()}
    panels = [
        (label, *list(uses)[place])
        for label, uses in contexts.items()
        for place in _largest(list(uses.values()), share)
    ]
    figure, grid = new_figure(_some(len(panels)), 2 if len(panels) == 4 else 3, (4.0, 2.8))
    for axes, (label, rule, by, column) in zip(grid, panels):
        snapshots = traces[label].snapshots
        lines = _lines(snapshots, rule, column)
        names = [list(lines)[row] for row in _largest(_peaks(list(lines.values())), MOST_LINES)]
        marker = "." if len(snapshots) < 30 else None
        for name, style in zip(names, line_styles()):
            axes.plot([each.generation for each in snapshots], lines[name], marker=marker, **style)
        name_axes(axes, "generation", "probability")
        place = f"at depth {column}" if by == "depth" else column
        _title(axes, label, f"<{rule}> {place}")
        axes.set(ylim=(-0.03, 1.03), xlim=(0, snapshots[-1].generation + 1))
        axes.locator_params(axis="x", integer=True, nbins=6)
        add_legend(axes, axes, names)
    _admit(figure, len(panels), sum(map(len, contexts.values())), "contexts")
    return figure


def snapshots_figure(traces: Mapping[str, Trace], generations: Sequence[int] = ()) -> "Figure":
    """Bosman's Figure 4: the tables after the first generation, the last, and some between.

    Those are the `generations` that the run reached, or by default the middle one.
    """
    panels = []
    for label, trace in traces.items():
        kept = trace.snapshots
        wanted = generations or [each.generation for each in kept[len(kept) // 2 :][:1]]
        for place, snapshot in enumerate(kept):
            if place in (0, len(kept) - 1) or snapshot.generation in wanted:
                title = f"{label}, generation {snapshot.generation:,}"
                panels += [(title, table) for table in snapshot.tables]
    panels.sort(key=lambda panel: panel[1].rule)
    return _heat_maps(panels)


def _heat_maps(panels: Sequence[tuple[str, ProbabilityTable]]) -> "Figure":
    shown = [panels[each] for each in _largest([sum(t.uses) for _, t in panels], MOST_PANELS)]
    _some(len(shown))
    rows = min(max(len(table.rows) for _, table in shown), MOST_ROWS)
    columns = min(max(len(table.columns) for _, table in shown), MOST_COLUMNS)
    longest = max(len(shortened(row)) for _, table in shown for row in table.rows)
    slanted = any(table.by != "depth" for _, table in shown)
    size = (max(0.6 + 0.075 * longest + 0.48 * columns, 4.0), 1.2 + 0.27 * rows + 1.2 * slanted)
    figure, grid = new_figure(len(shown), 3, size)
    for axes, (title, table) in zip(grid, shown):
        _heat_map(axes, table, title)
    _admit(figure, len(shown), len(panels), "tables")
    return figure


def _heat_map(axes: "Axes", table: ProbabilityTable, title: str) -> None:
    columns = _largest(table.uses, MOST_COLUMNS)
    shares = np.array(table.probabilities)[:, columns]
    rows = _largest(_peaks(shares), MOST_ROWS)
    axes.imshow(shares[rows], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares[rows]):
        colour = "white" if share > 0.55 else "black" if share >= 0.0005 else "0.7"
        axes.text(column, row, f"{share:.3f}", color=colour, ha="center", va="center", size=7.5)
    style: dict[str, Any] = {"parse_math": False, "fontsize": "small"}
    slant: dict[str, Any] = {} if table.by == "depth" else {"rotation": 35, "ha": "right"}
    names = [shortened(table.columns[column]) for column in columns]
    axes.set_xticks(range(len(columns)), names, **style, **slant)
    axes.set_yticks(range(len(rows)), [shortened(table.rows[row]) for row in rows], **style)
    axes.set_xlabel(table.by)
    part = f", {len(rows)} of {len(table.rows):,} rows" if len(rows) < len(table.rows) else ""
    if len(columns) < len(table.columns):
        part += f", {len(columns)} of {len(table.columns):,} columns"
    _title(axes, title, f"<{table.rule}>{part}")


def _contexts(trace: Trace) -> dict[tuple[str, str, str], float]:
    """Each rule and column of a trace, with its uses over the run."""
    uses: dict[tuple[str, str, str], float] = {}
    for table in (table for snapshot in trace.snapshots for table in snapshot.tables):
        for column, count in zip(table.columns, table.uses):
            key = table.rule, table.by, column
            uses[key] = uses.get(key, 0) + count
    return uses


def _lines(snapshots: Sequence[Snapshot], rule: str, column: str) -> dict[str, Floats]:
    """Each alternative's probability in each snapshot. Learned rows come and go."""
    lines: dict[str, Floats] = {}
    unused = np.ones(len(snapshots), np.bool_)
    for moment, snapshot in enumerate(snapshots):
        for table in snapshot.tables:
            if table.rule == rule and column in table.columns:
                unused[moment], place = False, table.columns.index(column)
                for row, shares in zip(table.rows, table.probabilities):
                    lines.setdefault(row, np.zeros(len(snapshots)))[moment] += shares[place]
    return {row: np.where(unused, np.nan, line) for row, line in lines.items()}


def _peaks(rows: Sequence[Floats] | Floats) -> Floats:
    return np.nanmax(rows, axis=1)


def _largest(weights: Sequence[float] | Floats, most: int) -> Integers:
    return np.sort(np.argsort(np.negative(weights), kind="stable")[:most])


def _some(panels: int) -> int:
    if not panels:
        raise InputError("There is nothing to plot: no whole generation used a traced rule.")
    return panels


def _title(axes: "Axes", *lines: str) -> None:
    axes.set_title("\n".join(map(shortened, lines)), parse_math=False, size="medium", loc="left")


def _admit(figure: "Figure", shown: int, total: int, things: str) -> None:
    if shown < total:
        figure.supxlabel(f"The {shown} most used of {total:,} {things}", size="small")
