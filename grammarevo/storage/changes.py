"""Whether a problem has changed since its scores were saved: by its source, and by new scores."""

import ast
import hashlib
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from grammarevo.errors import excerpt
from grammarevo.evaluation.workers.sources import own_sources
from grammarevo.problems.problem import Problem
from grammarevo.programs.arrays import Floats, Integers
from grammarevo.programs.population import Population
from grammarevo.storage.saved import number_data

DEFINING = ("maximize", "target", "directions", "takes", "noisy", "max_size", "max_depth", "inputs")
TOLERANCE = 1e-9  # relative
REPEATS, NOISY_REPEATS = 4, 30  # calls that show how far a program's scores vary
DOUBT = 6  # standard errors

Rescore = Callable[[Population, Integers | None], Floats]


def describe(problem: Problem) -> dict[str, Any]:
    """What a resumed problem is compared with. Only one from a module has a digest of its code."""
    origin, code = problem.origin, None
    if origin:
        sources = sorted(_meaning(each.text) for each in own_sources({"": origin.path}).values())
        code = hashlib.sha256("\0".join(sources).encode(errors="backslashreplace")).hexdigest()
    settings = origin.settings if origin else {}
    return {
        "name": problem.name,
        "module": str(origin.path) if origin else None,
        "set": {name: plain_text(value) for name, value in settings.items()},
        "definition": {name: plain_data(getattr(problem, name)) for name in DEFINING},
        "code": code,
    }


def calls_behind(evaluations: int) -> int:
    """The fewest calls in the final estimate of a noisy run of this length."""
    return min(max(evaluations // 100, 1), 25)


def changed_score(
    programs: Population,
    saved: Floats,
    rescore: Rescore,
    episodes: Integers | None = None,
    whole: bool = False,
    calls: int | None = None,
) -> str | None:
    """Score programs again, and describe a score that has changed. `saved` has a row for each.

    A difference is no change if repeated calls differ as much. With `whole`, they are repeated as
    one batch. For a noisy fitness, each saved score is a mean of at least so many `calls`.
    """
    now = rescore(programs, episodes)[:, : saved.shape[1]]
    same = np.isclose(saved, now, rtol=TOLERANCE, atol=0, equal_nan=True)
    for place, column in np.argwhere(~same)[:1]:
        was, count = saved[place, column], REPEATS if calls is None else NOISY_REPEATS
        if whole:
            again = np.array([rescore(programs, episodes)[place, column] for _ in range(count)])
        else:
            which = np.full(count, place)
            own = np.arange(count) + 1 if episodes is None else episodes[which]
            again = rescore(programs.take(which), own)[:, column]
        scores = np.append(again, now[place, column])
        if calls is not None and not math.isfinite(was):  # it failed too often to have a mean
            return None
        scores = scores[np.isfinite(scores)]
        if len(scores) > 1 and math.isfinite(was):
            spread = scores.std(ddof=1)
            error = spread * math.sqrt(1 / len(scores) + 1 / (calls or 1))
            if calls and not spread:  # so few calls can miss a rare outcome
                error = max(abs(was), abs(scores[0]), 1) / len(scores)
            if abs(scores.mean() - was) <= DOUBT * error:
                return None
        text = excerpt(programs.part(place, place + 1).texts()[0], 200)
        shown = scores.mean() if len(scores) else now[place, column]
        return f"{text!r} scored {was + 0.0:.10g}, and now scores {shown:.10g}"
    return None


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
