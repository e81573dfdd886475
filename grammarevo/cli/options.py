"""Options that several commands share. Each passes None unless given, so the library decides."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from grammarevo.algorithms import ALGORITHMS, DEFAULT_ALGORITHM
from grammarevo.search.pairs import read_settings

Decorator = Callable[[Any], Any]
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3_600, "d": 86_400}


def _count(text: str) -> int:
    if re.fullmatch(r"-?(\d+|\d{1,3}([,_]\d{3})+)", text):
        return int(text.replace(",", ""))
    if re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d{1,2}", text) and float(text).is_integer():
        return int(float(text))
    raise ValueError(f"{text!r} is not a whole number, such as 50000 or 5e4.")


def _seconds(text: str) -> float:
    if text.lower() == "inf":
        return float(text)
    if found := re.fullmatch(r"(-?\d*\.?\d+(?:e[-+]?\d{1,2})?) ?(s|m|min|h|d|)", text.lower()):
        return float(found[1]) * _UNITS[found[2]]
    raise ValueError(f"{text!r} is not a time, such as 90, 10m, 2h or 7d.")


def count_option(name: str, text: str) -> Decorator:
    """An option that takes a whole number, as 50000, 50,000 or 5e4."""
    return click.option(name, type=_count, metavar="N", help=text)


def _time_option(name: str, text: str) -> Decorator:
    return click.option(name, type=_seconds, metavar="SECONDS", help=text)


def _pairs_option(name: str, keyword: str, text: str) -> Decorator:
    return click.option(
        name,
        keyword,
        multiple=True,
        metavar="NAME=VALUE",
        callback=lambda _context, _option, pairs: read_settings(pairs),
        help=text,
    )


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator, listed by --help in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


algorithm = click.option(
    "--algorithm",
    type=click.Choice(list(ALGORITHMS), case_sensitive=False),
    help=f"How to search.  [default: {DEFAULT_ALGORITHM}]",
)
seed = count_option("--seed", "Gives the same run each time.  [default: drawn and printed]")
population = count_option("--population", "Programs in a generation.")
evaluations = count_option(
    "--evaluations", "Stop after this many programs.  [default: 100000, unless --time is given]"
)
time = _time_option("--time", "Stop after this long; 10m, 2h and 7d work too.")
target = click.option("--target", type=float, metavar="FITNESS", help="Stop at this fitness.")
settings = _pairs_option("--set", "settings", "A setting of the module's problem(). Repeatable.")
algorithm_options = _pairs_option("--option", "options", "An algorithm's own option. Repeatable.")
max_size = count_option("--max-size", "The most nodes in a derivation.  [default: 1000]")
max_depth = count_option("--max-depth", "The deepest derivation, with the root at 0.")
search = together(
    population, evaluations, time, target, settings, algorithm_options, max_size, max_depth
)
initialisation = click.option(
    "--initialisation",
    metavar="METHOD",
    help="How the first generation is drawn: probabilities, ramped or ptc2.",
)
cache = click.option(
    "--no-cache",
    "cache",
    is_flag=True,
    callback=lambda _context, _option, off: False if off else None,
    help="Call the fitness on repeats too.",
)
workers = count_option("--workers", "Processes that work side by side; -1 for one to a core.")
lookahead = count_option(
    "--lookahead",
    "Programs that are bred before the oldest has its score.  [default: by the number of workers]",
)
timeout = _time_option("--timeout", "Stop a fitness call that takes longer, and rank it worst.")
cluster = click.option("--cluster", metavar="ADDRESS", help="Work on this Dask scheduler.")
out = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Save the run here.  [default: a new folder]",
)
no_save = click.option("--no-save", is_flag=True, help="Write nothing to disk.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
run_folder = click.argument(
    "folder", metavar="RUN_DIR", type=click.Path(file_okay=False, path_type=Path)
)


def given(keywords: dict[str, Any]) -> dict[str, Any]:
    """The options that the user typed."""
    return {name: value for name, value in keywords.items() if value not in (None, (), {})}


def check_saving(out: Path | None, no_save: bool, resume: bool = False) -> None:
    """Refuse options for saving that don't go together."""
    if no_save and out:
        raise click.UsageError("--no-save and --out contradict each other.")
    if resume and not out:
        raise click.UsageError("--resume needs --out DIR, the folder to go on with.")


def holds_fit(folder: Path) -> bool:
    """Whether `fit` saved this folder, and not `solve`. Asking imports no library for tables."""
    return (folder / "fit.json").exists()


def sections(grammar: bool) -> Decorator:
    """The flags that `display.results.show` takes. `grammar` is that section's default."""
    return together(
        click.option("--tree", is_flag=True, help="Print the best program's derivation tree."),
        click.option("--model", is_flag=True, help="Print the learned probabilities."),
        click.option(
            "--grammar/--no-grammar" if grammar else "--grammar",
            is_flag=True,
            default=grammar,
            help="Print the learned grammar.",
        ),
        click.option("--full", is_flag=True, help="Shorten no tree, table or grammar."),
    )
