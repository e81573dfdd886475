"""What a saved run lets a resumed one inherit, and what it does not let it change."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from grammarevo.algorithms import ALGORITHMS
from grammarevo.errors import InputError
from grammarevo.programs.arrays import Floats
from grammarevo.programs.population import Population
from grammarevo.search.archive import Contenders
from grammarevo.search.ask_tell import Search
from grammarevo.storage.identity import plain_data
from grammarevo.storage.saved import grammar_from

BUDGET = ("evaluations", "time")
FIXED = ("algorithm", "seed", "population", "initial", "initialisation", "cache", "options")
OVERRIDES = ("target", "max_size", "max_depth", "timeout")
PROBES = 8
NOISE_WIDTHS = 6


def settings_data(search: Search, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A run's options as plain data."""
    settings = search.settings
    return plain_data(
        {
            **{name: getattr(settings, name) for name in (*FIXED, *BUDGET)},
            "algorithm": settings.algorithm_name,
            "initial": [str(program) for program in settings.initial],
            "timeout": search.problem.timeout,
            "overrides": {
                name: keywords[name] for name in OVERRIDES if keywords.get(name) is not None
            },
        }
    )


def inherit(saved: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords, with the saved run's options for those that were not given."""
    given = {name: value for name, value in keywords.items() if value is not None}
    names = FIXED if given.keys() & BUDGET else FIXED + BUDGET
    kept = {name: saved[name] for name in names}
    for name, value in saved["overrides"].items():
        kept[name] = float(value) if isinstance(value, str) else value
    if kept["algorithm"] not in ALGORITHMS:  # a class, which only the caller can supply
        del kept["algorithm"]
    if given.get("algorithm", saved["algorithm"]) != saved["algorithm"]:
        del kept["options"]
    options = {**kept.get("options", {}), **given.get("options", {})}
    return {**kept, **given, "options": options}


def refuse(folder: Path, change: str) -> NoReturn:
    """Say why a run can't go on, and what can be done instead."""
    raise InputError(
        f"Can't resume {folder}: {change}. Undo that to continue the run, or start a new run in "
        "another folder."
    )


def check_unchanged(
    folder: Path, saved: Mapping[str, Any], now: Mapping[str, Any], search: Search
) -> None:
    """Compare the documents of the saved run and the resumed one."""
    if grammar_from(saved["grammar"]) != search.problem.grammar:
        refuse(folder, "the grammar has changed since it was saved")
    then, problem = saved["problem"], now["problem"]
    if then["set"] != problem["set"]:
        was, given = (_pairs(each["set"]) for each in (then, problem))
        refuse(folder, f"the problem's settings have changed: they were {was}, and are now {given}")
    pairs = [(name, saved["settings"][name], now["settings"][name]) for name in FIXED]
    pairs += [(name, was, problem["definition"][name]) for name, was in then["definition"].items()]
    for name, was, given in pairs:
        if was != given:
            refuse(folder, f"{name} has changed from {was!r} to {given!r}")
    if then["code"] != problem["code"]:
        refuse(folder, "the problem's code has changed, so the saved scores may no longer hold")


def _pairs(settings: Mapping[str, str]) -> str:
    return " ".join(f"--set {name}={value}" for name, value in settings.items()) or "the defaults"


def check_progress(folder: Path, saved: Mapping[str, Any], search: Search) -> None:
    """Check the new limits against a search that has been restored."""
    was, timeout = saved["settings"]["timeout"], search.problem.timeout
    if was is not None and was != timeout and "Timeout" in search.ledger.failures:
        refuse(folder, f"calls have overrun its timeout of {was:g} s, and that has changed")
    settings, result = search.settings, saved["result"] or {"evaluations": 0, "seconds": 0}
    for name, spent in (("evaluations", result["evaluations"]), ("time", result["seconds"])):
        limit = getattr(settings, name)
        if limit is not None and limit != saved["settings"][name] and limit < spent:
            raise InputError(
                f"Can't resume {folder}: {name} is {limit:,g}, but the run has used {spent:,.0f} "
                "already. The budget is for the whole run, so give a larger one."
            )


def check_scores(folder: Path, search: Search, score: Callable[[Population], Floats]) -> None:
    """Score the best programs again, and refuse if any score has changed."""
    archive, noise = search.archive(), 0.0
    if isinstance(archive, Contenders):
        if not (archive.counts > 1).any():
            return
        noise = float(((archive.bound(1) - archive.bound(0)) * np.sqrt(archive.counts)).max())
    front = archive.front()
    chosen = np.arange(len(front.programs))[-PROBES:]
    programs, old = front.programs.take(chosen), front.scores.costs[chosen] * search.signs[0]
    for text, was, now in zip(programs.texts(), old, score(programs) if len(old) else ()):
        if not np.isclose(was, now, rtol=1e-6, atol=1e-12 + NOISE_WIDTHS * noise):
            refuse(
                folder,
                f"the problem's data has changed: {text[:200]!r} scored {was + 0.0:.6g}, "
                f"and now scores {now:.6g}",
            )
