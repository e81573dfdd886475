"""A fit of a table: its front of accuracy against size, its scores and its formula."""

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from grammarevo.display.choosing import spread
from grammarevo.display.programs import Listing, highlighted
from grammarevo.display.text import counted, duration, one_line, plain, plain_table
from grammarevo.tabular.fit import Entry, Figures, Fit

MOST_ON_FRONT = 16
LABELS = {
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
        Text(f"Size and {LABELS[main_score(fit)]}", "bold underline"),
        FormulaFront(fit, full),
        Text(),
        Text("Chosen formula", "bold underline"),
        formula_view(fit),
        Text(),
        *(_Line(plain(line)) for line in summary_lines(fit)),
        *(_Line(Text.assemble(("Note: ", "yellow"), plain(note))) for note in fit.notes),
    )


class FormulaFront:
    """The formulas by size, under the baseline."""

    def __init__(self, fit: Fit, full: bool) -> None:
        self.fit, self.full = fit, full

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        fit, name = self.fit, main_score(self.fit)
        table = plain_table()
        for heading in ("", "size", "training", "held out"):
            table.add_column(heading, justify="right", no_wrap=True)
        table.add_column("formula", overflow="fold")

        def add(mark: str, size: str, entry: Entry, text: str, style: str) -> None:
            shown = plain(text if self.full else one_line(text, max(options.max_width - 36, 12)))
            both = (_figure(scores, name) for scores in (entry.training, entry.held_out))
            table.add_row(mark, size, *both, shown, style=style)

        trivial = "commonest class" if fit.model.classes else "mean"
        add("", "", fit.baseline, f"baseline: always the {trivial}", "dim")
        shown = spread(len(fit.front), None if self.full else MOST_ON_FRONT)
        for place in sorted({*shown, fit.chosen}):
            entry, chosen = fit.front[place], place == fit.chosen
            add(">" * chosen, str(entry.model.size), entry, entry.model.text, "bold" * chosen)
        yield table


class _Line:
    """In a file or a pipe, text stays on one line, so that it can be used as it stands."""

    def __init__(self, text: Text) -> None:
        self.text = text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Listing(self.text, options.is_terminal)


def formula_view(fit: Fit) -> RenderableType:
    """The chosen formula, and what its inputs stand for."""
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


def summary_lines(fit: Fit) -> list[str]:
    """The scores on unseen rows, and what the search took."""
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


def _scores(scores: Figures, baseline: Figures | None) -> str:
    main, *others = (name for name in LABELS if name in scores)
    rest = ", ".join(f"{LABELS[name]} {_figure(scores, name)}" for name in others)
    return f"{LABELS[main]} {_figure(scores, main)} (baseline {_figure(baseline, main)}), {rest}"


def main_score(fit: Fit) -> str:
    """The name of the score that the front shows."""
    return "accuracy" if fit.model.classes else "r2"


def _figure(scores: Figures | None, name: str) -> str:
    value = (scores or {}).get(name)
    if value is None:
        return "-"
    return f"{value:.4g}" if name in ("rmse", "mae") or abs(value) >= 1000 else f"{value:z.4f}"
