"""All the state that steers a run, as NumPy arrays and JSON, with no pickle.

It mirrors the classes of one release. What every release must read is in `saved`.
"""

import json
import sys
import zipfile
import zlib
from collections import deque
from dataclasses import fields, is_dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from grammarevo.errors import InputError
from grammarevo.programs.fingerprints import Register
from grammarevo.programs.layout import Layout
from grammarevo.search.batch import ScoreCache
from grammarevo.search.run import Run
from grammarevo.storage.files import replacing

PLAIN = (type(None), bool, int, float, str)
BLOCK = 1 << 14
CONTAINERS = {"list": list, "tuple": tuple, "dict": dict, "set": set, "deque": deque}
DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError)


class UnsavableError(Exception):
    """An algorithm's state holds something that a checkpoint can't."""


def write_checkpoint(path: Path, run: Run, run_id: str) -> None:
    """Save a run as it stands between two steps."""
    encoder, algorithm = _Encoder(), run.algorithm
    content = {
        "release": release(),
        "run": run_id,
        "seconds": run.seconds,
        "rng": algorithm.rng.bit_generator.state,
        "state": encoder.encode(run.state),
        "algorithm": {name: encoder.encode(getattr(algorithm, name)) for name in _saved(run)},
        "classes": encoder.classes,
    }
    named = {key: _narrowed(array) for key, array in encoder.arrays.items()}
    with replacing(path) as file:
        np.savez(file, state=np.frombuffer(json.dumps(content).encode(), np.uint8), **named)


def read_checkpoint(path: Path, run: Run, run_id: str) -> bool:
    """Put a new run in the state that was saved, unless another build wrote that. Say which."""
    rest = f"The rest of the run is still readable: grammarevo show {path.parent}"
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        content = json.loads(arrays["state"].tobytes())
        if content["run"] != run_id:
            raise InputError(f"{path} belongs to another run. {rest}")
        if not _fits(content, run):
            return False
        layout = run.algorithm.setup.base.layout
        run.state = _decode(content["state"], arrays, layout)
        for name, value in content["algorithm"].items():
            setattr(run.algorithm, name, _decode(value, arrays, layout))
        run.algorithm.rng.bit_generator.state = content["rng"]
        run.started = monotonic() - content["seconds"]
    except InputError:
        raise
    except (*DAMAGE, zipfile.BadZipFile, zlib.error):
        problem = "damaged" if path.exists() else "missing"
        raise InputError(
            f"The checkpoint {path} is {problem}, so the run can't be resumed. {rest}. To start a "
            f"new run from its programs, give --initial-file {path.parent}"
        ) from None
    return True


@cache
def release() -> str:
    """The version of the package."""
    return version("grammarevo")


def _saved(run: Run) -> list[str]:
    return list(dict.fromkeys(["cases", *run.algorithm.saved]))


def _fits(content: dict[str, Any], run: Run) -> bool:
    """Whether a checkpoint has the shape of this build's state."""
    return (
        content["release"] == release()
        and list(content["algorithm"]) == _saved(run)
        and all(_fields(_class_named(name)) == names for name, names in content["classes"].items())
    )


def _class_named(name: str) -> Any:
    """A dataclass at the top of a module, or None. A file can't make us import anything."""
    module, _, title = name.rpartition(".")
    kind = getattr(sys.modules.get(module), title, None)
    return kind if isinstance(kind, type) and is_dataclass(kind) else None


@cache
def _fields(kind: Any) -> list[str] | None:
    return kind and [field.name for field in fields(kind)]


class _Encoder:
    """Plain values stay, and others become [kind, content]. It nests only as the classes do."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.classes: dict[str, list[str] | None] = {}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in PLAIN:
            return value
        if isinstance(value, np.generic):
            return ["number", [value.dtype.str, value.item()]]
        if kind is np.ndarray and value.dtype != object:
            self.arrays[str(id(value))] = value  # holding it keeps its id from being used again
            return ["array", [str(id(value)), value.dtype.str]]
        if kind is Register:
            return ["register", self.encode(value.keys)]
        if kind is Layout:
            return ["layout", None]
        if kind in CONTAINERS.values():
            return [kind.__name__, self._all(value.items() if kind is dict else value)]
        if kind is ScoreCache:  # without its spare room
            rows = slice(value.filled)
            value = replace(value, costs=value.costs[rows], errors=value.errors[rows])
        name = f"{kind.__module__}.{kind.__name__}"
        if name not in self.classes:
            self.classes[name] = _fields(_class_named(name))
        if (names := self.classes[name]) is None:
            raise UnsavableError(
                f"the algorithm's `saved` attributes hold a {kind.__qualname__}. They may hold "
                "plain values, arrays, populations, and dataclasses from the top level of a module."
            )
        return [name, self._all([getattr(value, each) for each in names])]

    def _all(self, values: Any) -> list[Any]:
        return [each if type(each) in PLAIN else self.encode(each) for each in values]


def _narrowed(array: Any) -> Any:
    """A large array of floats in fewer bytes, if not a bit is lost. Errors are often counts."""
    if array.dtype != np.float64 or array.size < BLOCK:
        return array
    flat = array.reshape(-1)
    for kind in (np.int8, np.float32):
        narrow = np.empty(len(flat), kind)
        for start in range(0, len(flat), BLOCK):
            block = slice(start, start + BLOCK)
            with np.errstate(all="ignore"):
                narrow[block] = flat[block]
            if (
                narrow[block].astype(np.float64).view(np.int64) != flat[block].view(np.int64)
            ).any():
                break
        else:
            return narrow.reshape(array.shape)
    return array


def _decode(value: Any, arrays: dict[str, Any], layout: Layout) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "number":
        return np.dtype(content[0]).type(content[1])
    if kind == "array":
        arrays[content[0]] = arrays[content[0]].astype(content[1], copy=False)
        return arrays[content[0]]
    if kind == "register":
        return Register(_decode(content, arrays, layout))
    if kind == "layout":
        return layout
    items = [_decode(each, arrays, layout) for each in content]
    if kind in CONTAINERS:
        return CONTAINERS[kind](items)
    record = object.__new__(_class_named(kind))
    for name, item in zip(_fields(_class_named(kind)) or (), items, strict=True):
        object.__setattr__(record, name, item)  # it may be frozen
    return record
