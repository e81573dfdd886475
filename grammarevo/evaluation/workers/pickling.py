"""An object pickled with the user's code, for a process that may not share this one's disk.

The user's own modules travel whole and by value. An evolved program may use any of their names,
and they may hold data that was read or drawn here. If that can't be pickled, the worker runs
their source instead. A module that sets up a library as it loads is run first, then filled.
"""

import builtins
import functools
import io
import marshal
import pickle
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from operator import attrgetter
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from grammarevo.errors import InputError
from grammarevo.evaluation.workers.sources import (
    Source,
    names_in,
    own_file,
    own_sources,
    sets_up_a_library,
    words_in,
)

CACHED_FUNCTION = type(functools.cache(len))
LARGEST_SPARE = 20_000_000  # bytes
SET_BY_IMPORT = ("__builtins__", "__spec__", "__loader__", "__cached__", "__warningregistry__")
FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__dict__"),
)
_BUILTINS = vars(builtins)  # `exec` puts it in every namespace; each process keeps its own


@dataclass(frozen=True)
class Pickled:
    """Pickles, the user's sources, and the process-wide settings that can change a score."""

    pickles: list[bytes]  # with modules by value, then by name; either may be missing
    sources: dict[str, Source]
    float_errors: Any
    warning_filters: list[Any]
    recursion_limit: int
    noisy: bool

    def load(self) -> Any:
        """The object. This changes the process, so it is for workers only."""
        sys.meta_path.insert(0, _Sources(self.sources))
        sys.setrecursionlimit(self.recursion_limit)
        try:
            contents = _Unpickler(io.BytesIO(self.pickles[0])).load()
        except Exception:  # some objects pickle, but do not come back
            if len(self.pickles) == 1:
                raise
            for name in self.sources:
                sys.modules.pop(name, None)
            contents = _Unpickler(io.BytesIO(self.pickles[1])).load()
        np.seterr(**self.float_errors)
        warnings.resetwarnings()
        warnings.filters.extend(self.warning_filters)  # type: ignore[attr-defined]
        return contents


def pack(contents: Any, problems: Sequence[Any], copy_only: bool = False) -> Pickled:
    """Pickle an object that holds the functions of these problems.

    With `copy_only`, it is an error if the worker would have to run the modules instead.
    """
    pickles: list[bytes] = []
    modules: dict[str, Path] = {}
    for by_value in (True, False):
        stream = io.BytesIO()
        pickler = _Pickler(stream, by_value, problems)
        try:
            pickler.dump(contents)
        except Exception as error:  # pickling runs the objects' own code, so it may raise anything
            if (by_value and not copy_only) or pickles:
                continue
            raise InputError(
                f"The fitness can't be sent to a worker process: {error}. Make that object "
                "inside the fitness, or in a problem module."
            ) from None
        modules |= pickler.modules
        if not pickles or (modules and stream.tell() < LARGEST_SPARE):
            pickles.append(stream.getvalue())
    filters = [each for each in warnings.filters if each[2].__module__ == "builtins"]
    settings = np.geterr(), filters, sys.getrecursionlimit()
    return Pickled(pickles, own_sources(modules), *settings, any(each.noisy for each in problems))


@dataclass(frozen=True, eq=False)
class _Call:
    """Unpickles as the result of a call."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class _Pickler(cloudpickle.Pickler):
    """Unlike cloudpickle's own, the user's functions keep sharing their globals and their cells."""

    def __init__(self, stream: io.BytesIO, by_value: bool, problems: Sequence[Any]) -> None:
        super().__init__(stream)
        self.by_value = by_value
        self.words = set[str]().union(*(words_in(problem.grammar) for problem in problems))
        self.modules: dict[str, Path] = {}
        self.script_globals: dict[str, Any] = {"__name__": "__main__"}
        self.cells: defaultdict[int, _Call] = defaultdict(lambda: _Call(_new_cell, ()))
        self.reloaded: dict[int, tuple[Any, ...]] = {}  # what only the problem's file can make
        for origin in () if by_value else filter(None, (problem.origin for problem in problems)):
            problem = _Call(origin.reload, ())
            for name, function in origin.functions.items():
                if not isinstance(function, FunctionType) or function.__closure__:
                    self.reloaded[id(function)] = getattr, (problem, name)

    def dump(self, contents: Any) -> None:
        before = cloudpickle.list_registry_pickle_by_value()
        try:
            super().dump(contents)
        finally:
            for name in self.modules.keys() & cloudpickle.list_registry_pickle_by_value() - before:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])

    def persistent_id(self, item: Any) -> str | None:
        return "builtins" if item is _BUILTINS else None

    def reducer_override(self, item: Any) -> Any:
        if id(item) in self.reloaded:
            return self.reloaded[id(item)]
        if isinstance(item, ModuleType) and self._travels_whole(item.__name__):
            names = {key: value for key, value in vars(item).items() if key not in SET_BY_IMPORT}
            rerun = sets_up_a_library(item)
            return _new_module, (item.__name__, rerun), names, None, None, _fill_module
        if isinstance(item, CodeType):  # cloudpickle drops the file's name, which tracebacks need
            return marshal.loads, (marshal.dumps(item),)
        if isinstance(item, CACHED_FUNCTION):
            if self._travels_whole(item.__module__) or item.__module__ == "__main__":
                return _cached, (item.__wrapped__, item.cache_parameters())
        elif isinstance(item, type):
            self._travels_whole(item.__module__)
        elif isinstance(item, FunctionType) and not self._is_importable(item):
            return self._function(item)
        return super().reducer_override(item)

    def _is_importable(self, function: FunctionType) -> bool:
        if self._travels_whole(function.__module__) or function.__module__ == "__main__":
            return False
        with suppress(KeyError, AttributeError):
            return attrgetter(function.__qualname__)(sys.modules[function.__module__]) is function
        return False

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        """The function is made first and filled afterwards, as it may refer to itself."""
        namespace: Any = function.__globals__
        module, used = sys.modules.get(namespace.get("__name__")), {}
        if module and vars(module) is namespace:  # or else it is a plain dict, given to `exec`
            if module.__name__ == "__main__":  # a notebook's other globals may be huge
                names = names_in(function.__code__)
                names |= self.words if names & {"eval", "exec", "globals"} else set()
                used = {name: namespace[name] for name in names & namespace.keys()}
                namespace = self.script_globals
            else:
                namespace = _Call(vars, (module,))
        cells, contents = function.__closure__ or (), {}
        for place, cell in enumerate(cells):
            with suppress(ValueError):  # the cell is empty
                contents[place] = cell.cell_contents
        # `import a.b` binds only `a`, so the worker must import the parts that the code names.
        held = [*used.values(), *contents.values()]
        parts = [
            part
            for package in held
            if isinstance(package, ModuleType)
            for name in names_in(function.__code__)
            if (part := sys.modules.get(f"{package.__name__}.{name}"))
        ]
        attributes = {name: getattr(function, name) for name in FUNCTION_ATTRIBUTES}
        arguments = function.__code__, namespace, tuple(self.cells[id(cell)] for cell in cells)
        state = used, contents, attributes, parts
        return _new_function, arguments, state, None, None, _fill_function

    def _travels_whole(self, name: Any) -> bool:
        """Whether a module goes by value. Each of the user's own is noted, either way."""
        if name not in self.modules and name != "__main__" and (file := own_file(name)):
            self.modules[name] = file
            if self.by_value:
                cloudpickle.register_pickle_by_value(sys.modules[name])
        return self.by_value and name in self.modules


def _new_module(name: str, rerun: bool) -> ModuleType:
    if rerun:
        with suppress(
            OSError, ImportError
        ):  # its files may be on another machine; its data follows
            import_module(name)
    return sys.modules.setdefault(name, ModuleType(name))


def _fill_module(module: ModuleType, names: dict[str, Any]) -> None:
    vars(module).update(names)


def _new_cell() -> CellType:
    return CellType()


def _new_function(code: CodeType, namespace: dict[str, Any], cells: Any) -> FunctionType:
    return FunctionType(code, namespace, closure=cells)


def _fill_function(function: Any, state: tuple[Any, ...]) -> None:
    used, contents, attributes, _ = state
    function.__globals__.update(used)
    for place, value in contents.items():
        function.__closure__[place].cell_contents = value
    for name, value in attributes.items():
        setattr(function, name, value)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, _: Any) -> dict[str, Any]:
        return _BUILTINS


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Sources(SourceLoader):
    """Imports the user's modules from their pickled sources, whatever the disk now holds."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self.sources, self.texts = sources, dict(sources.values())

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self.sources:
            return spec_from_loader(name, self)
        inside = next((each for each in self.sources if each.startswith(f"{name}.")), None)
        if inside is None or Path(self.sources[inside].path).exists():
            return None
        return ModuleSpec(name, None, is_package=True)  # a folder with no __init__.py

    def get_filename(self, name: str) -> str:
        return self.sources[name].path

    def get_data(self, path: str) -> bytes:
        return self.texts[path] if path in self.texts else Path(path).read_bytes()
