import io

import pytest
from rich.console import Console

from grammarevo import Grammar, solve

AWKWARD = r"""<e> ::= <e> <item> | <item>
<item> ::= x[bold] | [/red] | :smile: | "<script>alert(1)</script>" | "\x1b[2J" | &amp;
"""


@pytest.fixture
def printed():
    """What a console of some width shows for a view."""

    def printed(view, width=80):
        console = Console(file=io.StringIO(), width=width, color_system=None)
        console.print(view, crop=False)
        return console.file.getvalue()

    return printed


@pytest.fixture(scope="session")
def awkward():
    """A run whose programs, failures and names all look like markup."""
    wanted = ["x[bold]", "[/red]", ":smile:", "<script>alert(1)</script>", "\x1b[2J", "&amp;"]

    def fitness(program):
        if program == ":smile:":
            raise KeyError("[/bold] <img src=x onerror=alert(1)> \x07")
        return sum(each not in program for each in wanted)

    return solve(
        Grammar.from_text(AWKWARD),
        fitness,
        algorithm="cdpmbge",
        initial=[":smile:", "&amp;", " ".join(wanted)],
        test=len,
        seed=1,
        evaluations=3_000,
    )
