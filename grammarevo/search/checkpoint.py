"""All the state that steers a run, as NumPy arrays and JSON, with no pickle.

It mirrors the classes of one release. What every release must read is in `saved`.
"""

import json
import zipfile
import zlib
from dataclasses import fields, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from grammarevo.errors import InputError
from grammarevo.programs.fingerprints import Register
from grammarevo.programs.layout import Layout
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.search.archive import Contenders, Front
from grammarevo.search.cache import ScoreCache
from grammarevo.search.files import replacing
from grammarevo.search.generation import Generation
from grammarevo.search.ledger import Ledger
from grammarevo.search.loop import Search
from grammarevo.search.result import Failures, Milestone

RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Population, Scores, Front, Contenders, ScoreCache),
        *(Generation, Ledger, Failures, Milestone),
    )
}
FIELDS = {kind: [field.name for field in fields(kind)] for kind in RECORDS.values()}
SEARCH_STATE = ("ledger", "cache", "current", "retesting")
PLAIN = (type(None), bool, int, float, str)
DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError)


def write_checkpoint(path: Path, search: Search, run: str) -> None:
    """Save a search as it stands between two steps. `run` names the run that it belongs to."""
    arrays: dict[int, Any] = {}
    state = {
        "release": _release(),
        "shape": _shape(search),
        "run": run,
        "seconds": search.seconds,
        "rng": search.rng.bit_generator.state,
        "search": {name: _encode(getattr(search, name), arrays) for name in SEARCH_STATE},
        "algorithm": {
            name: _encode(getattr(search.algorithm, name), arrays)
            for name in ("cases", *search.algorithm.saved)
        },
    }
    named = {str(key): array for key, array in arrays.items()}
    with replacing(path) as file:
        np.savez(file, state=np.frombuffer(json.dumps(state).encode(), np.uint8), **named)


def read_checkpoint(path: Path, search: Search, run: str) -> None:
    """Put a new search in the state that was saved."""
    rest = f"The rest of the run is still readable: grammarevo show {path.parent}"
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        state = json.loads(arrays["state"].tobytes())
        if (state["release"], state["shape"]) != (_release(), _shape(search)):
            raise InputError(
                f"{path} was written by another build of grammarevo (release {state['release']}), "
                f"so this one can't continue it exactly. Resume it with that one. {rest}"
            )
        if state["run"] != run:
            raise InputError(f"{path} belongs to another run. {rest}")
        for owner, saved in ((search, state["search"]), (search.algorithm, state["algorithm"])):
            for name, value in saved.items():
                setattr(owner, name, _decode(value, arrays, search.base.layout))
        search.rng.bit_generator.state = state["rng"]
        search.started = monotonic() - state["seconds"]
    except InputError:
        raise
    except (*DAMAGE, zipfile.BadZipFile, zlib.error):
        problem = "damaged" if path.exists() else "missing"
        raise InputError(
            f"The checkpoint {path} is {problem}, so the run can't be resumed. {rest}"
        ) from None


@cache
def _release() -> str:
    return version("grammarevo")


def _shape(search: Search) -> list[Any]:
    return [*FIELDS.values(), list(SEARCH_STATE), list(search.algorithm.saved)]


def _encode(value: Any, arrays: dict[int, Any]) -> Any:
    """Plain values as they are, and others as [kind, content]. It nests only as our classes do."""
    kind = type(value)
    if kind in PLAIN:
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        arrays[id(value)] = value
        return ["array" if kind is np.ndarray else "number", str(id(value))]
    if kind is Register:
        return ["register", _encode(value.keys, arrays)]
    if kind is Layout:
        return ["layout", None]
    if kind is ScoreCache:  # without its spare room
        value = replace(
            value, costs=value.costs[: value.filled], errors=value.errors[: value.filled]
        )
    if kind in FIELDS:
        items: Any = [getattr(value, name) for name in FIELDS[kind]]
    elif kind in (list, tuple, dict):
        items = value.items() if kind is dict else value
    else:
        raise TypeError(f"A checkpoint can't hold a {kind.__name__}.")
    return [
        kind.__name__,
        [each if type(each) in PLAIN else _encode(each, arrays) for each in items],
    ]


def _decode(value: Any, arrays: dict[str, Any], layout: Layout) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind in ("array", "number"):
        return arrays[content] if kind == "array" else arrays[content][()]
    if kind == "register":
        return Register(_decode(content, arrays, layout))
    if kind == "layout":
        return layout
    items = [_decode(each, arrays, layout) for each in content]
    if kind in RECORDS:
        return RECORDS[kind](*items)
    return {"list": list, "tuple": tuple, "dict": dict}[kind](items)
