"""An object packed with the user's code, for a process that may not share this one's disk.

The user's own modules travel whole and by value. An evolved program may use any of their names,
and they may hold data that was read or drawn here. If that can't be pickled, the worker runs
their source instead. A module that sets up a library as it loads is run first, then filled.
"""

import functools
import io
import pickle
import sys
import warnings
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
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
)

CACHED_FUNCTION = type(functools.cache(len))
LARGEST_SPARE = 20_000_000  # bytes
SET_BY_IMPORT = ("__builtins__", "__spec__", "__loader__", "__cached__", "__warningregistry__")


@dataclass(frozen=True)
class Parcel:
    """Pickles, the user's sources, and the process-wide settings that can change a score."""

    pickles: list[bytes]  # with modules by value, then by name; either may be missing
    sources: dict[str, Source]
    float_errors: Any
    warning_filters: list[Any]
    recursion_limit: int

    def open(self) -> Any:
        """The object. This changes the process, so it is for workers only."""
        sys.meta_path.insert(0, _Sources(self.sources))
        sys.setrecursionlimit(self.recursion_limit)
        try:
            contents = pickle.loads(self.pickles[0])
        except Exception:  # some objects pickle, but do not come back
            if len(self.pickles) == 1:
                raise
            for name in self.sources:
                sys.modules.pop(name, None)
            contents = pickle.loads(self.pickles[1])
        np.seterr(**self.float_errors)
        warnings.resetwarnings()
        warnings.filters.extend(self.warning_filters)  # type: ignore[attr-defined]
        return contents


def pack(contents: Any, words: Set[str]) -> Parcel:
    """Pack an object. Globals of a script or notebook go too, if they are among the words."""
    pickles: list[bytes] = []
    modules: dict[str, Path] = {}
    for by_value in (True, False):
        stream = io.BytesIO()
        packer = _Packer(stream, by_value, words)
        try:
            packer.dump(contents)
        except Exception as error:  # pickling runs the objects' own code, so it may raise anything
            if by_value or pickles:
                continue
            raise InputError(
                f"The fitness can't be sent to a worker process: {error}. Make that object "
                "inside the fitness, or at the top level of a module file."
            ) from None
        modules |= packer.modules
        if not pickles or (modules and stream.tell() < LARGEST_SPARE):
            pickles.append(stream.getvalue())
    filters = [each for each in warnings.filters if each[2].__module__ == "builtins"]
    return Parcel(pickles, own_sources(modules), np.geterr(), filters, sys.getrecursionlimit())


class _Namespace:
    """Unpickles as a module's own dictionary, so that its functions and it stay in step."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return vars, (self.module,)


class _Packer(cloudpickle.Pickler):
    def __init__(self, stream: io.BytesIO, by_value: bool, words: Set[str]) -> None:
        super().__init__(stream)
        self.by_value, self.words = by_value, words
        self.modules: dict[str, Path] = {}

    def dump(self, contents: Any) -> None:
        before = cloudpickle.list_registry_pickle_by_value()
        try:
            super().dump(contents)
        finally:
            for name in self.modules.keys() & cloudpickle.list_registry_pickle_by_value() - before:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, ModuleType) and self._travels_whole(item.__name__):
            names = {key: value for key, value in vars(item).items() if key not in SET_BY_IMPORT}
            rerun = sets_up_a_library(item)
            return _new_module, (item.__name__, rerun), names, None, None, _fill_module
        if isinstance(item, CodeType):  # cloudpickle drops the file's name, which tracebacks need
            return _code_from, (item.co_filename, *self.dispatch_table[CodeType](item))
        if isinstance(item, CACHED_FUNCTION):
            if self._travels_whole(item.__module__) or item.__module__ == "__main__":
                return _cached, (item.__wrapped__, item.cache_parameters())
        elif isinstance(item, type):
            self._travels_whole(item.__module__)
        elif isinstance(item, FunctionType):
            return self._function(item)
        return super().reducer_override(item)

    def _function(self, function: FunctionType) -> Any:
        self._travels_whole(function.__module__)
        namespace = function.__globals__
        name = namespace.get("__name__")
        at_home = name in sys.modules and vars(sys.modules[name]) is namespace
        self._travels_whole(name)
        if at_home and name in self.modules:
            self.globals_ref.setdefault(id(namespace), _Namespace(sys.modules[name]))
        reduced = super().reducer_override(function)
        if reduced is not NotImplemented:
            used = reduced[2][1]["__globals__"]
            if at_home and name in self.modules:
                used.clear()  # the module brings them
            elif {"eval", "exec", "globals"} & names_in(function.__code__):
                used.update({word: namespace[word] for word in self.words & namespace.keys()})
        return reduced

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


def _code_from(file: str, build: Any, arguments: tuple[Any, ...]) -> CodeType:
    return build(*arguments).replace(co_filename=file)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Sources(SourceLoader):
    """Imports the user's modules from a parcel, whatever the disk now holds."""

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
