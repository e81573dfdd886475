"""What a run learned, laid out as in the papers."""

from collections.abc import Iterator, Sequence

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from grammarevo.display.choosing import largest
from grammarevo.display.programs import Listing
from grammarevo.display.text import Columns, counted, one_line, plain
from grammarevo.display.trees import Branch, Outline
from grammarevo.grammar import Grammar
from grammarevo.models.learned import ProbabilityTable

MOST_RULES = 12
MOST_CONTEXTS = 6
MOST_ALTERNATIVES = 6
MOST_ROWS = 25
MOST_DEPTHS = 16
MOST_GRAMMAR_LINES = 80
LONGEST_LABEL = 120
BAR = 10
UNSEEN = 0.0005  # a probability that prints as 0.000
_RULE_NAME = r"<[^<>\s][^<>]{0,200}>"


def model_view(tables: Sequence[ProbabilityTable], full: bool = False) -> RenderableType:
    """Each rule's probabilities. Unless `full`, a large model shows its most used parts."""
    if not tables:
        return Text("There are no probabilities to show.", "dim")
    kept = largest([sum(table.uses) for table in tables], None if full else MOST_RULES)
    views: list[RenderableType] = []
    for table in (tables[index] for index in kept):
        views += [(_ByDepth if table.by == "depth" else _ByContext)(table, full), Text()]
    if len(kept) < len(tables):
        views += [_more(len(tables) - len(kept), "rule", ", used less"), Text()]
    return Group(*views[:-1])


def grammar_view(grammar: Grammar, full: bool = False, wrap: bool = True) -> RenderableType:
    """A grammar as its file would be; the start of it, unless `full`."""
    lines = grammar.to_bnf().rstrip("\n").split("\n")
    shown = lines if full else lines[:MOST_GRAMMAR_LINES]
    text = plain("\n".join(shown))
    text.highlight_regex(_RULE_NAME, "cyan")
    text.highlight_regex(r" @[\d.e-]+", "yellow")
    rest = [_more(len(lines) - len(shown), "line")] if len(shown) < len(lines) else []
    return Group(Listing(text, wrap), *rest)


def _more(count: int, noun: str, remark: str = "") -> Text:
    return Text(f"... {counted(count, f'more {noun}')}{remark}", "dim")


def _label(text: str, full: bool) -> Text:
    label = Text(one_line(text, 10 * len(text) + 3 if full else LONGEST_LABEL), overflow="fold")
    label.highlight_regex(_RULE_NAME, "cyan")
    return label


class _View:
    def __init__(self, table: ProbabilityTable, full: bool) -> None:
        self.table, self.full = table, full

    def _heading(self) -> Text:
        return Text(f"<{one_line(self.table.rule)}>", "bold cyan")


class _ByContext(_View):
    """Kim's conditional dependency tree (Figure 3): a rule, its contexts, and their choices."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        table, root = self.table, Branch(self._heading())
        block = "" if options.max_width < 50 else "#" if options.ascii_only else "█"
        kept = largest(table.uses, None if self.full else MOST_CONTEXTS)
        for column in kept:
            label = _label(table.columns[column], self.full)
            label.append(f"  ({counted(round(table.uses[column]), 'use')})", "dim")
            root.below.append(Branch(label, [*map(Branch, self._choices(column, block))]))
        if len(kept) < len(table.columns):
            root.below.append(Branch(_more(len(table.columns) - len(kept), "context")))
        yield Outline(root)

    def _choices(self, column: int, block: str) -> Iterator[Text]:
        shares = [row[column] for row in self.table.probabilities]
        order = sorted(range(len(shares)), key=lambda row: -shares[row])
        shown = order
        if not self.full:
            shown = [row for row in order[:MOST_ALTERNATIVES] if shares[row] >= UNSEEN]
        for row in shown:
            bar = (block * round(BAR * shares[row])).ljust(BAR * len(block) + len(block))
            label = _label(self.table.rows[row], self.full)
            yield Text.assemble(f"{shares[row]:.3f} ", (bar, "yellow"), label)
        if (rest := sum(shares[row] for row in order[len(shown) :])) >= UNSEEN:
            yield Text(f"{rest:.3f} for {counted(len(order) - len(shown), 'other')}", "dim")


class _ByDepth(_View):
    """Bosman's Figure 4: a row for each expansion tree, and a column for each depth."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        table = self.table
        depths = range(len(table.columns))[: None if self.full else MOST_DEPTHS]
        peaks = [max(row[: len(depths)], default=0.0) for row in table.probabilities]
        rows = largest(peaks, None if self.full else MOST_ROWS)
        labels = [_label(table.rows[row], self.full) for row in rows]
        # Depths that don't fit beside the labels go on in another table below.
        room = options.max_width - min(max(map(len, labels), default=0), options.max_width // 2)
        step = max((room - 2) // (max(5, *map(len, table.columns)) + 2), 1)
        for first in depths[::step]:
            yield self._part(rows, labels, depths[first : first + step])
        if any(">†" in label.plain for label in labels):
            yield Text("† Not the alternatives that other rows spell out in this place.", "dim")
        if len(rows) < len(table.rows):
            yield _more(len(table.rows) - len(rows), "row", ", less likely")
        if len(depths) < len(table.columns):
            yield _more(len(table.columns) - len(depths), "depth")

    def _part(self, rows: list[int], labels: list[Text], depths: range) -> Columns:
        part = Columns()
        part.table.add_column(self._heading() + Text(" at depth"), overflow="fold")
        for depth in depths:
            part.table.add_column(
                Text(one_line(self.table.columns[depth])), justify="right", no_wrap=True
            )
        for row, label in zip(rows, labels):
            shares = (self.table.probabilities[row][depth] for depth in depths)
            part.table.add_row(label, *map(_cell, shares))
        return part


def _cell(share: float) -> Text:
    return Text(f"{share:.3f}", "dim" if share < UNSEEN else "bold yellow" if share >= 0.5 else "")
