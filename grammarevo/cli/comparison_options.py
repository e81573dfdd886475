"""The options of `compare` and `trace`, and the files that they name."""

import io
import re
from pathlib import Path
from typing import Any

import click

from grammarevo.algorithms import ALGORITHMS
from grammarevo.cli import options
from grammarevo.errors import require
from grammarevo.search.files import write_requested

PICTURES = (".png", ".svg", ".pdf")


def _sweeps(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> Any:
    from grammarevo.search.loading import read_settings

    sweeps: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not text.strip():
            raise click.BadParameter(f"write NAME=1..10 or NAME=a,b,c, not {pair!r}.")
        ends = re.fullmatch(r"(-?\d+)\.\.(-?\d+)", text.strip())
        read = [read_settings([f"{name}={each.strip()}"]).popitem() for each in text.split(",")]
        if (name := read[0][0]) in sweeps:
            raise click.BadParameter(f"{name} is swept twice. List its values once, as in a,b,c.")
        sweeps[name] = range(int(ends[1]), int(ends[2]) + 1) if ends else [each for _, each in read]
    return sweeps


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
    callback=_sweeps,
    help="Run every seed at each value of a setting, as in fold=0..9 or size=5,10. Repeatable.",
)


def draw(path: Path, figure: Any) -> None:
    """Save a figure in the format that its file's name gives."""
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower())
    write_requested(path, picture.getvalue())
