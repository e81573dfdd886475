"""The options of `compare` and `trace`, and the files that they name."""

from pathlib import Path
from typing import Any

import click

from grammarevo.algorithms import ALGORITHMS
from grammarevo.cli import options
from grammarevo.errors import require
from grammarevo.search.pairs import read_sweeps

PICTURES = (".png", ".svg", ".pdf")


def _destination(_context: click.Context, option: click.Parameter, path: Path | None) -> Any:
    """Refuse now what could otherwise fail only after all the runs."""
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}.")
    suffixes = (".csv",) if option.name == "csv" else PICTURES
    if path and path.suffix.lower() not in suffixes:
        raise click.BadParameter(f"{path} must end in {' or '.join(suffixes)}.")
    if path and suffixes is PICTURES:
        require("matplotlib", "plot")
    return path


def algorithms(default: str) -> options.Decorator:
    """The repeatable --algorithm."""
    return click.option(
        "--algorithm",
        "algorithms",
        multiple=True,
        metavar="NAME",
        help=f"One of {', '.join(ALGORITHMS)}, with any options of its own, as in "
        f"cdpmbge:parent=literal,population=500. LABEL= in front renames it. Repeatable.  "
        f"[default: {default}]",
    )


def output(name: str, text: str) -> options.Decorator:
    """An option that names a file to write."""
    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(name, type=kind, metavar="FILE", callback=_destination, help=text)


def plot(text: str, name: str = "--plot") -> options.Decorator:
    """An option that names a picture to draw."""
    return output(name, f"{text}, as {', '.join(PICTURES)}.")


search = options.together(options.search, options.initialisation, options.cache)
sweep = click.option(
    "--sweep",
    multiple=True,
    metavar="NAME=VALUES",
    callback=lambda _context, _option, pairs: read_sweeps(pairs),
    help="Run every seed at each value of a setting, as in fold=0..9 or size=5,10. Repeatable.",
)
