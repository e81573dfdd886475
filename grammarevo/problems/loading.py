"""Problem modules, from a file or by a bundled name."""

import hashlib
import inspect
import sys
from collections.abc import Container, Mapping
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from importlib import resources
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from grammarevo.errors import GrammarevoError, InputError, suggest
from grammarevo.evaluation.calls import user_traceback
from grammarevo.grammar import Grammar
from grammarevo.problems.grammar_source import MODULE_FOLDER
from grammarevo.problems.problem import FUNCTIONS, OptionalNames, Origin, Problem
from grammarevo.problems.siblings import siblings_importable
from grammarevo.problems.unread_names import refuse_ignored, unread_names, unread_options

OPTIONAL_NAMES = (*(field.name for field in fields(OptionalNames)), "rules", "sizes")
# Modules often hold their own data under these names, so only a Problem's keywords set them.
KEYWORDS_ONLY = ("notes", "baselines", "folds")
MODULE_NAMES = tuple(name for name in OPTIONAL_NAMES if name not in KEYWORDS_ONLY)
# Ignoring one of these would quietly search in the wrong direction.
WRONG_NAMES = ("maximise", "minimize", "minimise", "MAXIMIZE", "Maximize")


def bundled() -> dict[str, Path]:
    """The problems that ship with grammarevo."""
    folder = Path(str(resources.files("grammarevo.grammars")))
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def load_problem(source: str | PathLike[str], /, **settings: Any) -> Problem:
    """The problem in a `.py` file, or the bundled one of that name.

    This runs the module. `settings` go to its `problem` function.
    """
    path = _locate(source)
    token = MODULE_FOLDER.set(path.parent)
    try:
        with nullcontext() if path in bundled().values() else siblings_importable(path):
            problem = _problem_in(_run(path), settings)
    except GrammarevoError as error:
        if type(error) is not InputError:  # a grammar's errors name their own file
            raise
        raise InputError(f"{source}: {error}") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} did not load: {_describe(error, path)}") from None
    finally:
        MODULE_FOLDER.reset(token)
    warnings = unread_options(path, MODULE_NAMES)
    functions = {name: each for name in FUNCTIONS if (each := getattr(problem, name))}
    origin = Origin(path, settings, warnings, functions, partial(load_problem, path, **settings))
    return replace(problem, name=path.stem, origin=origin)


def load_with_settings(
    source: str | PathLike[str], settings: Any, inherited: Mapping[str, Any] | None = None
) -> Problem:
    """The problem with a caller's dict of settings, over any that are inherited."""
    settings = {} if settings is None else settings
    if not isinstance(settings, Mapping) or not all(isinstance(name, str) for name in settings):
        raise InputError(f'settings must be a dict, as in {{"fold": 2}}, not {settings!r}.')
    return load_problem(source, **{**(inherited or {}), **settings})


def _locate(source: str | PathLike[str]) -> Path:
    path, known = Path(source), bundled()
    if str(source) in known:
        return known[str(source)]
    if path.is_file() and path.suffix.lower() == ".py":
        return path.resolve()
    if path.is_file():
        raise InputError(
            f"{source} is not a problem module. Give the .py file that names the grammar and "
            "defines the fitness; `grammarevo new NAME` writes one."
        )
    if (path / "run.json").is_file():
        raise InputError(
            f"{source} is a saved run, not a problem. To go on with it: "
            f"grammarevo solve PROBLEM --out {source} --resume"
        )
    nearby = [*known, *map(str, path.parent.glob("*.py"))]
    raise InputError(
        f"There is no file {source}, and no bundled problem of that name."
        f"{suggest(str(source), nearby)} The bundled problems are {', '.join(known)}."
    )


def _run(path: Path) -> ModuleType:
    """Run the file afresh."""
    name = f"problem_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _problem_in(module: ModuleType, settings: Mapping[str, Any]) -> Problem:
    names = vars(module)
    problem = names.get("problem")
    if callable(problem):
        problem = _from_function(problem, settings)
    elif settings:
        raise InputError(
            f"it takes no settings, so {', '.join(settings)} can't be set. "
            "A module with settings defines problem(**settings)."
        )
    if not isinstance(problem, Problem):
        return _from_names(names)
    _refuse_wrong_names(names, unread_names(Path(names["__file__"])))
    refuse_ignored(module, problem, MODULE_NAMES)
    return problem


def _from_names(names: Mapping[str, Any]) -> Problem:
    for name, example in (("grammar", 'grammar = "my.bnf"'), ("fitness", "def fitness(program):")):
        if name not in names:
            raise InputError(f"it defines no {name}. Add: {example}{suggest(name, names)}")
    _refuse_wrong_names(names, names)
    given = {name: names[name] for name in MODULE_NAMES if name in names}
    # `sizes` is a common name for the module's own data, and it may have read its grammar itself.
    if not isinstance(given.get("sizes"), Mapping) or (
        isinstance(names["grammar"], Grammar)
        and "sizes" not in unread_names(Path(names["__file__"]))
    ):
        given.pop("sizes", None)
    return Problem(names["grammar"], names["fitness"], **given)


def _refuse_wrong_names(names: Mapping[str, Any], among: Container[str]) -> None:
    for name in WRONG_NAMES:
        if name in among and isinstance(names.get(name), bool):
            raise InputError(f"{name} has no effect. Write maximize = True or maximize = False.")


def _from_function(function: Any, settings: Mapping[str, Any]) -> Problem:
    signature = inspect.signature(function)
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise InputError(
            f"the settings don't fit problem(): {error}. "
            f"It takes {', '.join(signature.parameters) or 'none'}."
        ) from None
    problem = function(**settings)
    if not isinstance(problem, Problem):
        raise InputError(f"problem() must return a Problem, not a {type(problem).__name__}.")
    return problem


def _describe(error: BaseException, path: Path) -> str:
    """The cause, and the module's last line on the way to it."""
    if isinstance(error, SyntaxError):
        return "\n" + user_traceback(error)
    frame, place = error.__traceback__, ""
    while frame:
        if frame.tb_frame.f_code.co_filename == str(path):
            place = f"line {frame.tb_lineno}: "
        frame = frame.tb_next
    return f"{place}{type(error).__name__}: {error}{_remedy(error, path)}"


def _remedy(error: BaseException, path: Path) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"\nInstall it for grammarevo's own Python: {sys.executable} -m pip install ..."
    name = error.filename if isinstance(error, FileNotFoundError) else None
    if isinstance(name, str) and (path.parent / name).exists():
        return (
            "\nThat file is beside the module, but the path is read from the current folder. "
            f"Write Path(__file__).parent / {name!r}."
        )
    return ""
