"""A fit of a table: its front of accuracy against size, its scores and its formula."""

from html import escape
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from grammarevo.display import plots
from grammarevo.display.notebook import html_of
from grammarevo.display.programs import Listing, highlighted
from grammarevo.display.report import page, svg_of
from grammarevo.display.text import counted, duration, escaped, one_line, plain
from grammarevo.errors import InputError
from grammarevo.tabular.fit import Entry, Fit, Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ON_FRONT = 16
_LABELS = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
}


def fit_view(fit: Fit, full: bool = False) -> RenderableType:
    """The fit for Rich to print. With `full`, the front has every formula, whole."""
    return Group(
        Text(f"Size and {_LABELS[_main_score(fit)]}", "bold underline"),
        _Front(fit, full),
        Text(),
        Text("Chosen formula", "bold underline"),
        _formula(fit),
        Text(),
        *(_Line(plain(line)) for line in _summary(fit)),
        *(_Line(Text.assemble(("Note: ", "yellow"), plain(note))) for note in fit.notes),
    )


def fit_page(fit: Fit) -> str:
    """The fit as one HTML page."""
    lead = "".join(f"<p>{escape(escaped(line))}</p>" for line in [*_summary(fit), *fit.notes])
    try:
        chart = svg_of(fit_figure(fit))
    except InputError as error:
        chart = f"<p>There is no chart. {escape(str(error))}</p>"
    sections = {
        "Chosen formula": html_of(_formula(fit)),
        "Accuracy against size": f'{chart}<div class="grid">{html_of(_Front(fit, True))}</div>',
    }
    return page(f"{fit.target} in {fit.table}: a grammarevo fit", lead, sections)


def fit_figure(fit: Fit) -> "Figure":
    """The main score against size, on the training rows and on the held-out rows."""
    figure, (axes,) = plots.new_figure()
    name = _main_score(fit)
    points = plots.drawable(
        [(e.model.size, e.training[name], (e.held_out or {}).get(name)) for e in fit.front]
    )
    labels = ["training", "held out"][: 1 + bool(fit.rows["held_out"])]
    for values, style in zip(points[:, 1 : 1 + len(labels)].T, plots.line_styles()):
        axes.plot(points[:, 0], values, marker="o", **style)
    axes.axvline(fit.model.size, color="grey", linestyle=":")
    axes.set_ylim(bottom=max(axes.get_ylim()[0], -0.1))
    plots.name_axes(axes, "size (nodes)", _LABELS[name])
    plots.add_legend(figure, axes, [*labels, "chosen"])
    return figure


class _Front:
    def __init__(self, fit: Fit, full: bool) -> None:
        self.fit, self.full = fit, full

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        fit, name = self.fit, _main_score(self.fit)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in ("", "size", "training", "held out"):
            table.add_column(heading, justify="right", no_wrap=True)
        table.add_column("formula", overflow="fold")

        def add(mark: str, size: str, entry: Entry, text: str, style: str) -> None:
            shown = plain(text if self.full else one_line(text, max(options.max_width - 36, 12)))
            both = (_figure(scores, name) for scores in (entry.training, entry.held_out))
            table.add_row(mark, size, *both, shown, style=style)

        trivial = "commonest class" if fit.model.classes else "mean"
        add("", "", fit.baseline, f"baseline: always the {trivial}", "dim")
        last = len(fit.front) - 1
        shown = {round(step * last / (MOST_ON_FRONT - 1)) for step in range(MOST_ON_FRONT)}
        for place in range(last + 1) if self.full else sorted(shown | {fit.chosen}):
            entry, chosen = fit.front[place], place == fit.chosen
            add(">" * chosen, str(entry.model.size), entry, entry.model.text, "bold" * chosen)
        yield table


class _Line:
    """In a file or a pipe, text stays on one line, so that it can be used as it stands."""

    def __init__(self, text: Text) -> None:
        self.text = text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Listing(self.text, options.is_terminal)


def _formula(fit: Fit) -> RenderableType:
    model, target = fit.model, one_line(fit.target)
    sides = [f"log-odds({target} is {label!r})" for label in model.classes] or [target]
    sides = sides[-len(model.expressions) :]
    parts: list[RenderableType] = [
        _Line(highlighted(f"{side} = {text}", None)) for side, text in zip(sides, model.expressions)
    ]
    for each in (model.encoding.inputs[place] for place in model.used_inputs()):
        if each.name != each.column or each.kind != "number":
            parts.append(plain(f"  {each.name} is {each.meaning}", "dim"))
    return Group(*parts)


def _summary(fit: Fit) -> list[str]:
    entry, lines = fit.front[fit.chosen], []
    if entry.held_out:
        rows = counted(fit.rows["held_out"], "row")
        lines.append(f"With {rows} held out: {_scores(entry.held_out, fit.baseline.held_out)}")
    if validation := fit.cross_validation:
        lines.append(
            f"Cross-validated, in {len(validation['folds'])} folds: "
            f"{_scores(validation['scores'], validation['baseline'])}"
        )
    if not lines:
        lines.append("No row was held out, so these scores say little about new rows.")
    lines.append(
        f"{'Interrupted; this is the best so far. ' * fit.interrupted}"
        f"Searched and chose on {counted(fit.rows['training'], 'row')}: "
        f"{counted(fit.evaluations, 'evaluation')}, {duration(fit.seconds)}, seed {fit.seed}."
    )
    return lines


def _scores(scores: Scores, baseline: Scores | None) -> str:
    main, *others = (name for name in _LABELS if name in scores)
    rest = ", ".join(f"{_LABELS[name]} {_figure(scores, name)}" for name in others)
    return f"{_LABELS[main]} {_figure(scores, main)} (baseline {_figure(baseline, main)}), {rest}"


def _main_score(fit: Fit) -> str:
    return "accuracy" if fit.model.classes else "r2"


def _figure(scores: Scores | None, name: str) -> str:
    value = (scores or {}).get(name)
    if value is None:
        return "-"
    return f"{value:.4g}" if name in ("rmse", "mae") or abs(value) >= 1000 else f"{value:z.4f}"
