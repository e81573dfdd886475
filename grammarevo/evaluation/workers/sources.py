"""The user's own source files, as opposed to installed libraries."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import TYPE_CHECKING, NamedTuple

from grammarevo.evaluation.calls import is_installed

if TYPE_CHECKING:
    from grammarevo.grammar import Grammar


class Source(NamedTuple):
    """A module's file as it stood when it was read."""

    path: str
    text: bytes


def own_file(module_name: object) -> Path | None:
    """The file of an imported module, if the module is the user's own."""
    if not isinstance(module_name, str) or module_name.partition(".")[0] == "grammarevo":
        return None
    names = getattr(sys.modules.get(module_name), "__dict__", {})
    file = names.get("__file__")
    if not isinstance(file, str) or not file.lower().endswith(".py"):
        return None
    # A problem module is run from its path, so it can't be imported wherever it lies.
    by_path = names.get("__spec__") is None and module_name.startswith("problem_")
    return Path(file) if by_path or _is_own(file) else None


@cache
def _is_own(file: str) -> bool:
    return not is_installed(file) and not Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def own_sources(roots: Mapping[str, Path]) -> dict[str, Source]:
    """These modules, and those of the user's own that they import, even inside a function."""
    found: dict[str, Source] = {}
    queue = [(name, path, path.parent) for name, path in roots.items()]
    for name, path, folder in queue:
        if name in found:
            continue
        with suppress(OSError, SyntaxError):  # such a file can't be imported either
            found[name] = Source(str(path), path.read_bytes())
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            for imported in _imports(ast.parse(found[name].text), package):
                if file := _locate(imported, folder):
                    queue.append((imported, file, folder))
    return found


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """Every name that may be an imported module, and the packages above it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + bool(package):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{parent}.{alias.name}" for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _locate(name: str, folder: Path) -> Path | None:
    if name in sys.modules:
        return own_file(name)
    stem = folder.joinpath(*name.split("."))
    files = (stem / "__init__.py", stem.with_name(f"{stem.name}.py"))
    return next((file for file in files if file.is_file()), None)


def sets_up_a_library(module: ModuleType) -> bool:
    """Whether a module's top level has a line like `signal.signal(...)` or `library.mode = 1`."""
    try:
        nodes: list[ast.AST] = [ast.parse(Path(module.__file__ or "").read_bytes())]
    except (OSError, SyntaxError):
        return False
    for node in nodes:
        if isinstance(node, ast.Expr | ast.Assign):
            subject = node.value if isinstance(node, ast.Expr) else node.targets[0]
            acts = isinstance(subject, ast.Call | ast.Attribute | ast.Subscript)
            name = re.split(r"\W", ast.unparse(subject))[0]
            if acts and _from_a_library(vars(module).get(name)):
                return True
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
            nodes += ast.iter_child_nodes(node)
    return False


def _from_a_library(value: object) -> bool:
    if isinstance(value, ModuleType):
        return own_file(value.__name__) is None
    return callable(value) and own_file(getattr(value, "__module__", None)) is None


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that a function names, in its inner functions too."""
    codes = [code]
    for each in codes:
        codes += [constant for constant in each.co_consts if isinstance(constant, CodeType)]
    return {name for each in codes for name in each.co_names}


def words_in(grammar: "Grammar") -> set[str]:
    """The names that a grammar's programs may use when they are run."""
    productions = (production for rule in grammar.rules for production in rule.productions)
    texts = (symbol for each in productions for symbol in each.symbols if isinstance(symbol, str))
    return set(re.findall(r"\w+", " ".join(texts)))
