"""Digests of a problem's code and data, to tell whether old scores still hold."""

import ast
import functools
import hashlib
import re
import sys
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from grammarevo.evaluation.workers.sources import (
    codes_in,
    names_in,
    own_file,
    own_sources,
    words_in,
)
from grammarevo.grammar import Grammar
from grammarevo.problems.problem import Problem
from grammarevo.storage.saved import number_data

MOST_OBJECTS = 50_000
SIMPLE = (type(None), bool, int, float, complex, str, bytes, range, np.generic, Path)
DEFINING = ("maximize", "target", "directions", "takes", "noisy", "max_size", "max_depth", "inputs")


def describe(problem: Problem) -> dict[str, Any]:
    """What a resumed problem is compared with.

    `code` must be the same. `data` covers the values that the code can reach. Those may differ
    harmlessly, as a counter does, so a difference there is settled by scoring programs again.
    """
    origin, walk = problem.origin, _Walk(words_in(problem.grammar))
    walk.visit([problem.fitness, problem.solved, problem.aggregate], problem.cases)
    code, data = walk.code, walk.data
    if origin:  # the source is surer than bytecode, and outlasts a change of Python
        sources = own_sources({"": origin.path}).values()
        code, data = [_meaning(source.text) for source in sources], code + data
    return {
        "name": problem.name,
        "module": str(origin.path) if origin else None,
        "set": {name: plain_text(value) for name, value in origin.settings.items()}
        if origin
        else {},
        "definition": {name: plain_data(getattr(problem, name)) for name in DEFINING},
        "code": _digest(sorted(code)),
        "data": _digest(data),
    }


def plain_text(value: Any) -> str:
    """A value's repr, without the addresses that differ between processes."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def plain_data(value: Any) -> Any:
    """A setting as JSON holds it."""
    if isinstance(value, Mapping):
        return {str(key): plain_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return number_data(value) if isinstance(value, int | float | str | None) else plain_text(value)


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def _meaning(source: bytes) -> str:
    """A module without its comments, layout, docstrings and `timeout`."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return repr(source)
    tree.body = [
        node
        for node in tree.body
        if not (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "timeout")
    ]
    for node in ast.walk(tree):
        documented = isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef)
        if documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return ast.unparse(tree)


def _bytecode(function: FunctionType) -> str:
    def constant(value: Any) -> Any:
        if isinstance(value, CodeType) or (value is function.__doc__ and value is not None):
            return None
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    codes = codes_in(function.__code__)
    return repr([(each.co_code, each.co_names, [*map(constant, each.co_consts)]) for each in codes])


class _Walk:
    """Goes through the user's functions and all that they refer to, up to a limit."""

    def __init__(self, words: set[str]) -> None:
        self.words = words
        self.code: list[str] = []
        self.data: list[str] = []
        self.seen: dict[int, Any] = {}

    def visit(self, functions: list[Any], cases: Any) -> None:
        # Functions inside lists and dictionaries count as data: they may be cached programs.
        contained = [cases]
        for queue, code in ((functions, self.code), (contained, self.data)):
            for count, item in enumerate(queue):
                if count > MOST_OBJECTS:
                    break
                if isinstance(item, SIMPLE):
                    self.data.append(hex(item) if isinstance(item, int) else repr(item))
                elif id(item) not in self.seen:
                    self.seen[id(item)] = item
                    with suppress(Exception):  # looking at an object may run its code
                        self._open(item, queue, contained, code)

    def _open(self, item: Any, queue: list[Any], contained: list[Any], code: list[str]) -> None:
        if isinstance(item, FunctionType):
            if _is_users(item.__module__):
                code.append(_bytecode(item))
                queue += self._used_by(item)
            else:
                code.append(item.__qualname__)
                queue.append(getattr(item, "__wrapped__", None))
        elif isinstance(item, MethodType):
            queue += [item.__func__, item.__self__]
        elif isinstance(item, functools.partial):
            queue += [item.func, *item.args, *item.keywords.values()]
        elif isinstance(item, type):
            if _is_users(item.__module__):
                members = [each for name, each in vars(item).items() if name != "__doc__"]
                queue += [*(getattr(each, "__func__", each) for each in members), *item.__bases__]
        elif isinstance(item, set | frozenset):
            self.data += sorted(repr(each) for each in item if isinstance(each, SIMPLE))
        elif isinstance(item, list | tuple | dict):
            contained += (list(item.items()) if isinstance(item, dict) else item)[:MOST_OBJECTS]
        elif hasattr(item, "__array__"):
            array = np.asarray(item)
            if array.dtype.hasobject:
                contained += array.ravel()[:MOST_OBJECTS].tolist()
            else:
                self.data.append(f"{array.shape}{zlib.crc32(array.ravel('K').view(np.uint8).data)}")
        elif hasattr(item, "__wrapped__"):
            queue.append(item.__wrapped__)
        elif not isinstance(item, ModuleType | Grammar):
            queue.append(type(item))
            if _is_users(type(item).__module__) or type(item).__module__.startswith("grammarevo"):
                contained.append(vars(item))

    def _used_by(self, function: FunctionType) -> list[Any]:
        names = sorted(names_in(function.__code__) | self.words)
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        used += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the cell is empty
                used.append(cell.cell_contents)
        modules = [
            each for each in used if isinstance(each, ModuleType) and own_file(each.__name__)
        ]
        return used + [vars(each)[name] for each in modules for name in names if name in vars(each)]


def _is_users(module: str | None) -> bool:
    return module == "__main__" or module not in sys.modules or own_file(module) is not None
