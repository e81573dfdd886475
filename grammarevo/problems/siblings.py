"""Sibling modules: those in the folder of a problem's file.

Python keeps one module of each name, but two problems' folders may each have a `helper.py`. So
whichever problem is being loaded or run has its own in `sys.modules`, and the other's wait here.
"""

import ast
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from grammarevo.errors import InputError
from grammarevo.evaluation.workers.sources import own_file, own_sources


@dataclass
class _Folder:
    aside: dict[str, ModuleType] = field(default_factory=dict)
    late: set[str] = field(default_factory=set)  # what its functions import when they are called


_FOLDERS: dict[Path, _Folder] = {}  # one for the process, like the `sys.modules` that it extends


@contextmanager
def siblings_importable(path: Path) -> Iterator[None]:
    """While the module loads, its folder comes first, as a script's does.

    Afterwards it goes behind the standard library, or a sibling called random.py or select.py
    would break the imports that we make late.
    """
    folder, entry = path.parent, str(path.parent)
    _refuse_late_clashes(
        folder, set()
    )  # before a swap, which would take the other problem's module
    _swap_in(folder)
    late = _late_imports(path)
    _refuse_late_clashes(folder, late)
    _FOLDERS.setdefault(folder, _Folder()).late |= late
    listed = entry in sys.path
    sys.path.insert(0, entry)
    try:
        yield
    finally:
        library = str(Path(inspect.__file__).parent)
        if entry in sys.path and library in sys.path:  # the module may have rewritten the list
            sys.path.remove(entry)
            if not listed:
                sys.path.insert(sys.path.index(library) + 1, entry)


def restore_siblings(path: Path) -> None:
    """Give a loaded problem's siblings their names again, as workers and saving go by those."""
    if path.parent in _FOLDERS:
        _swap_in(path.parent)


def _swap_in(folder: Path) -> None:
    for name in {each.stem for each in folder.glob("*")} & sys.modules.keys():
        if _sibling(folder, name) is None:
            continue
        family = [each for each in list(sys.modules) if each.partition(".")[0] == name]
        home = next(filter(None, map(_home, family)), None)
        if home != folder and home in _FOLDERS:
            _FOLDERS[home].aside |= {each: sys.modules.pop(each) for each in family}
    if folder in _FOLDERS:
        sys.modules.update(_FOLDERS[folder].aside)
        _FOLDERS[folder].aside.clear()


def _home(name: str) -> Path | None:
    """The folder that a module of the user's own was imported from."""
    if (file := own_file(name)) is None:
        return None
    depth = name.count(".") + (file.stem == "__init__")
    return file.parents[depth].resolve() if depth < len(file.parents) else None


def _sibling(folder: Path, name: str) -> Path | None:
    """The folder's module or package of this name."""
    module, package = folder / f"{name}.py", folder / name
    if module.is_file():
        return module
    return package if name and package.is_dir() and any(package.glob("*.py")) else None


def _is_shadowed(own: Path, file: Path) -> bool:
    """Whether an import that should have come from `own` came from `file` instead."""
    if own.is_dir() and not (own / "__init__.py").exists():  # such a package has no one home
        return False
    return not file.is_relative_to(own) and not file.resolve().is_relative_to(own.resolve())


def _late_imports(path: Path) -> set[str]:
    """The names imported inside functions. Refuse a sibling whose name is taken for good."""
    late: set[str] = set()
    for name, source in own_sources({"": path}).items():
        own, file = _sibling(path.parent, name.partition(".")[0]), Path(source.path)
        if own and _is_shadowed(own, file):
            raise InputError(
                f"it imports {own}, but this process has already imported {name} from {file}. "
                "Rename one of the two."
            )
        with suppress(SyntaxError):  # loading reports it
            late |= set(_imported_in_functions(ast.parse(source.text)))
    return {name for name in late if _sibling(path.parent, name)}


def _imported_in_functions(module: ast.Module) -> Iterator[str]:
    for function in ast.walk(module):
        # problem() runs while the module loads.
        if isinstance(function, ast.FunctionDef) and function.name != "problem":
            for node in ast.walk(function):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    yield node.module.partition(".")[0]


def _refuse_late_clashes(folder: Path, late: set[str]) -> None:
    """A function may be called at any time, so what it imports can't be swapped beforehand."""
    for other, known in _FOLDERS.items():
        for name in sorted(late | known.late) if other != folder else ():
            if (mine := _sibling(folder, name)) and (theirs := _sibling(other, name)):
                raise InputError(
                    f"{mine} has the name of {theirs}, beside a problem that was loaded earlier, "
                    "and a function imports that name when it is called. Move that import to the "
                    "top of its file and start Python again, or rename one of the two."
                )
