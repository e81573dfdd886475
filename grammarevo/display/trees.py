"""A derivation as an outline that stays readable however large it is."""

from collections import deque
from dataclasses import dataclass, field
from itertools import groupby

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from grammarevo.display.text import counted, one_line
from grammarevo.grammar.writer import quote
from grammarevo.programs.tree import Tree

MOST_LINES = 120
MOST_BRANCHES = 30
SHORTEST_RUN = 3  # of one recursive alternative, to be shown as a list
LONGEST_CHAIN = 6  # of only children
LABEL_ROOM = 36  # columns that indentation must leave


@dataclass
class Branch:
    """One line of an outline, with the lines under it."""

    label: Text
    below: list["Branch"] = field(default_factory=list)


class Outline:
    """Draws branches with guide lines. A label that is too long wraps within its guides."""

    def __init__(self, root: Branch) -> None:
        self.root = root

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        fork, last, bar = ("|- ", "`- ", "|  ") if options.ascii_only else ("├─ ", "└─ ", "│  ")
        stack = [(self.root, "", "")]
        while stack:
            branch, guide, under = stack.pop()
            room = max(options.max_width - len(guide), 8)
            for line in branch.label.wrap(console, room, overflow="fold"):
                line.rstrip()
                yield from Text.assemble((guide, "dim"), line).render(console, end="\n")
                guide = under
            for index, each in enumerate(reversed(branch.below)):
                ends = (fork, bar) if index else (last, "   ")
                stack.append((each, under + ends[0], under + ends[1]))


class TreeView:
    """A derivation, opened as far as the console's width and a bound on its lines allow."""

    def __init__(self, tree: Tree, full: bool) -> None:
        self.tree, self.full = tree, full

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = max(options.max_width - LABEL_ROOM, options.max_width // 2)
        opener = _Opener(self.full, max(indent // 3, 1), "->" if options.ascii_only else "→")
        yield Outline(opener.open(self.tree))
        for number, part in enumerate(opener.parts, 1):  # opening one may add more
            yield Text(f"\nPart {number}", "bold")
            yield Outline(opener.open(part))


def tree_view(tree: Tree, full: bool = False) -> TreeView:
    """The tree, for Rich to print. In `full`, what is too deep for the width follows in parts."""
    return TreeView(tree, full)


class _Opener:
    def __init__(self, full: bool, deepest: int, arrow: str) -> None:
        self.full, self.deepest, self.arrow = full, deepest, (f" {arrow} ", "dim")
        self.parts: list[Tree] = []

    def open(self, tree: Tree) -> Branch:
        """Open nodes level by level, so that what stays folded is the finest detail."""
        root, lines = Branch(Text()), 1
        queue = deque([(root, tree, 1, 0)])
        while queue:
            branch, node, times, depth = queue.popleft()
            label, children = self._step(node)
            groups, hidden = self._groups(children)
            crowded = not self.full and lines + len(groups) >= MOST_LINES
            if groups and (crowded or depth >= self.deepest):
                label, groups, hidden = self._folded(node), [], 0
            branch.label = Text.assemble((f"{times:,} x " * (times > 1), "bold yellow"), label)
            for child, count in groups:
                branch.below.append(Branch(Text()))
                queue.append((branch.below[-1], child, count, depth + 1))
            if hidden:
                branch.below.insert(-1, Branch(Text(f"... {hidden:,} more", "dim")))
            lines += len(branch.below)
        return root

    def _groups(self, children: list[Tree]) -> tuple[list[tuple[Tree, int]], int]:
        """Each run of equal children with its length, and how many are left out before the last."""
        groups = [(child, len(list(same))) for child, same in groupby(children)]
        if self.full or len(groups) <= MOST_BRANCHES:
            return groups, 0
        kept = groups[: MOST_BRANCHES - 2] + groups[-1:]
        return kept, len(children) - sum(count for _, count in kept)

    def _step(self, node: Tree) -> tuple[Text, list[Tree]]:
        """The line for a node, and the nodes to list under it."""
        names = [node.rule]
        while node.value is None and len(parts := node.parts) == 1 and isinstance(parts[0], Tree):
            node = parts[0]
            names.append(node.rule)
        steps = [(f"<{one_line(name)}>", "cyan") for name in names]
        if len(steps) > LONGEST_CHAIN and not self.full:
            steps[2:-2] = [(f"({len(steps) - 4:,} more)", "dim")]
        label = Text.assemble(*(part for step in steps for part in (step, self.arrow)))
        label += _alternative(node)
        times, children = _run(node)
        if times < SHORTEST_RUN:
            return label, node.children
        label.append(f"  (nested {times:,} times)", "yellow")
        return label, children

    def _folded(self, node: Tree) -> Text:
        name = (f"<{one_line(node.rule)}>", "cyan")
        if self.full:
            self.parts.append(node)
            return Text.assemble(name, (f"  (part {len(self.parts)})", "dim"))
        return Text.assemble(
            name,
            (" = ", "dim"),
            (one_line(str(node), 40), "green"),
            (f"  ({counted(node.size, 'node')} folded)", "dim"),
        )


def _alternative(node: Tree) -> Text:
    text, parts = Text(), node.parts or [""]
    for index, part in enumerate(parts):
        if isinstance(part, Tree):
            text.append(f"<{one_line(part.rule)}>", "cyan")
            continue
        unseen = (index == 0 and part[:1] in ("", " ")) or (
            index == len(parts) - 1 and part.endswith(" ")
        )
        text.append(one_line(quote(part) if unseen or not part.isprintable() else part), "green")
    return text


def _run(node: Tree) -> tuple[int, list[Tree]]:
    """How often an alternative that holds its own rule once repeats, and all that hangs on it.

    This is how grammars write lists, so the items are given in the order of their text.
    """
    rule, choice = node.rule, node.choice
    places = [place for place, child in enumerate(node.children) if child.rule == rule]
    if len(places) != 1:
        return 1, []
    times, before, after = 0, [], []
    while node.choice == choice and node.value is None:
        children = node.children
        before += children[: places[0]]
        after += children[: places[0] : -1]
        times, node = times + 1, children[places[0]]
    return times, [*before, node, *reversed(after)]
