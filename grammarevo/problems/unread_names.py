"""Names in a problem module that look like options, but have no effect."""

import ast
import symtable
from collections.abc import Collection
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from grammarevo.errors import InputError
from grammarevo.evaluation.workers.sources import words_in
from grammarevo.problems.problem import Problem

_EVALUATIONS = "Write default_evaluations, or give --evaluations."
_REMEDIES = {
    "evaluations": _EVALUATIONS,
    "max_evaluations": _EVALUATIONS,
    "budget": _EVALUATIONS,
    "generations": f"The budget is counted in programs. {_EVALUATIONS}",
    "population_size": "Give --population.",
    "time_limit": "Give --time for the whole run, or write timeout for one call.",
    **{name: f"Give --{name}." for name in ("population", "seed", "algorithm", "workers", "time")},
}


def unread_names(path: Path) -> set[str]:
    """The names that a module binds at its top level, and reads nowhere."""
    tables = [symtable.symtable(decode_source(path.read_bytes()), str(path), "exec")]
    unread = {*tables[0].get_identifiers(), "maximize"}  # which `import *` may bring unseen
    for table in tables:
        tables += table.get_children()
        read = (each for each in table.get_symbols() if each.is_referenced())
        unread -= {each.get_name() for each in read if each.is_global()}
    return unread


def refuse_ignored(module: ModuleType, problem: Problem, known: Collection[str]) -> None:
    """Refuse optional names that a module sets beside its `problem`, which alone counts."""
    names = vars(module)
    unread = unread_names(Path(names["__file__"])) & names.keys()
    ignored = [name for name in known if name in unread and _differs(name, names[name], problem)]
    used = words_in(problem.grammar) if ignored else ()  # evolved programs may read them
    if ignored := [name for name in ignored if name not in used]:
        keywords = ", ".join(f"{name}={name}" for name in ignored)
        raise InputError(
            f"it defines problem, so its top-level {', '.join(ignored)} would be ignored. "
            f"Write Problem(..., {keywords}), or remove or rename what is not meant as an option."
        )


def _differs(name: str, value: Any, problem: Problem) -> bool:
    held = getattr(problem, name, None)
    plain = all(isinstance(each, int | float | str) for each in (value, held))
    return value != held if plain else value is not held


def unread_options(path: Path, known: Collection[str]) -> tuple[str, ...]:
    """A warning for each such constant. One that the module reads is its own, and gets none."""
    module = ast.parse(path.read_bytes())
    unread = unread_names(path)
    remedies = _REMEDIES | {name: f"Write {name}." for name in known}
    warnings = []
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(value)) if name in unread:
                if name not in known and name.lower() in remedies:
                    warnings.append(
                        f"{path.name}:{statement.lineno}: warning: {name} = {value!r} has no "
                        f"effect. {remedies[name.lower()]}"
                    )
    return tuple(warnings)
