"""What a saved run lets a resumed one inherit, and what it does not let it change."""

import ast
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from grammarevo.algorithms import ALGORITHMS
from grammarevo.errors import InputError
from grammarevo.evaluation.calls import TIMEOUT
from grammarevo.problems.problem import Problem
from grammarevo.programs.scores import Scores
from grammarevo.programs.tree import Tree
from grammarevo.search.result import Result, population_of
from grammarevo.search.run import Run
from grammarevo.storage.changes import Rescore, calls_behind, changed_score, plain_data
from grammarevo.storage.saved import RUN_FILE, grammar_from, load_run

BUDGET = ("evaluations", "time")
FIXED = ("algorithm", "seed", "population", "initial", "initialisation", "cache", "options")
OVERRIDES = ("target", "max_size", "max_depth", "timeout")
MOST_RESCORED, FEWEST_RESCORED = 8, 2
RESCORING_SECONDS = 10.0  # slow calls are fewer, so as to take about this long


def settings_data(run: Run, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A run's options as plain data."""
    settings = run.settings
    return plain_data(
        {
            **{name: getattr(settings, name) for name in (*FIXED, *BUDGET, "lookahead")},
            "algorithm": settings.algorithm_name,
            "initial": [str(program) for program in settings.initial],
            "timeout": run.problem.timeout,
            "overrides": {
                name: keywords[name] for name in OVERRIDES if keywords.get(name) is not None
            },
        }
    )


def module_settings(saved: Mapping[str, Any], source: str | PathLike[str]) -> dict[str, Any]:
    """What was set in a saved run of this module. Resuming names whatever can't be had here."""
    settings = {}
    if Path(saved["module"] or "").stem == Path(source).stem:
        for name, text in saved["set"].items():
            # An object that was given from Python has no literal.
            with suppress(ValueError, SyntaxError, TypeError):
                settings[name] = ast.literal_eval(text)
    return settings


def inherit(saved: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords, with the saved run's options for those that were not given."""
    given = {name: value for name, value in keywords.items() if value is not None}
    names = FIXED if given.keys() & BUDGET else FIXED + BUDGET
    kept = {name: saved[name] for name in (*names, "lookahead")}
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
        f"Can't resume {folder}: {change}. Undo that to continue the run, or start a new run from "
        f"its programs with --initial-file {folder}."
    )


def check_unchanged(
    folder: Path, saved: Mapping[str, Any], now: Mapping[str, Any], run: Run
) -> None:
    """Compare the documents of the saved run and the resumed one."""
    if grammar_from(saved["grammar"]) != run.problem.grammar:
        refuse(folder, "the grammar has changed since it was saved")
    then, problem = saved["problem"], now["problem"]
    if then["set"] != problem["set"]:
        was, given = (_pairs(each["set"]) for each in (then, problem))
        refuse(folder, f"the problem's settings have changed: they were {was}, and are now {given}")
    pairs = [(name, saved["settings"][name], now["settings"][name]) for name in FIXED]
    pairs += [(name, then["definition"][name], new) for name, new in problem["definition"].items()]
    for name, was, given in pairs:
        if was != given:
            refuse(folder, f"{name} has changed from {was!r} to {given!r}")
    if then["module"] and problem["module"] and then["code"] != problem["code"]:
        refuse(folder, "the problem's code has changed, so the saved scores may no longer hold")


def _pairs(settings: Mapping[str, str]) -> str:
    return " ".join(f"--set {name}={value}" for name, value in settings.items()) or "the defaults"


def check_limits(folder: Path, settings: Mapping[str, Any], result: Result, run: Run) -> None:
    """Check the new limits against the saved settings and result."""
    was, timeout = settings["timeout"], plain_data(run.problem.timeout)
    if was != timeout and any(each.kind == TIMEOUT for each in result.failures):
        refuse(folder, f"calls have overrun its timeout of {was} s, and that has changed")
    for name, spent in (("evaluations", result.evaluations), ("time", result.seconds)):
        limit = getattr(run.settings, name)
        if limit is not None and limit != settings[name] and limit < spent:
            raise InputError(
                f"Can't resume {folder}: {name} is {limit:,g}, but the run has used {spent:,.0f} "
                "already. The budget is for the whole run, so give a larger one."
            )


def check_scores(folder: Path, result: Result, run: Run, rescore: Rescore) -> None:
    """Score a few programs again, and refuse if a score has changed."""
    problem, sample, change = run.problem, run.state.sample, None
    whole = problem.takes == "batch"
    if sample:
        saved = sample.costs[:, None] * run.state.signs[0]
        change = changed_score(sample.programs, saved, rescore, sample.episodes, whole)
    elif problem.noisy or not whole:  # a batch's scores can't be had without the batch
        affordable = int(RESCORING_SECONDS * result.fitness_calls / max(result.seconds, 1e-3))
        count = 1 if problem.noisy else min(max(affordable, FEWEST_RESCORED), MOST_RESCORED)
        front = result.front[::-1][:count]
        programs = population_of(front)
        saved = np.array([each.scores for each in front], float)
        calls = 1 if result.standard_error is None else calls_behind(result.evaluations)
        change = changed_score(programs, saved, rescore, calls=calls if problem.noisy else None)
    if change:
        refuse(folder, f"the fitness or its data has changed: {change}")


def carried_over(run: Run, result: Result) -> Run:
    """A new search that starts from a result's programs, and goes on with its counts."""
    initial = [each.tree for each in reversed(result.front)]
    settings = replace(run.settings, initial=initial)
    run = Run(run.problem, settings, run.traits, run.notices, run.started - result.seconds)
    # The seed's own stream would lead back to programs that have been tried.
    generator = np.random.default_rng([settings.seed or 0, result.evaluations])
    run.algorithm.rng.bit_generator.state = generator.bit_generator.state
    state = run.state
    state.evaluations, state.fitness_calls = result.evaluations, result.fitness_calls
    state.invalid, state.generations = result.invalid, result.generations
    state.history, state.failures.kinds = list(result.history), {f.kind: f for f in result.failures}
    rows = np.array([each.scores for each in result.front], float)
    rows *= run.state.signs
    programs = population_of(result.front)
    state.enter(programs, Scores(rows[:, 0], rows[:, : run.algorithm.setup.objectives]))
    state.failures.good_calls = len(programs)
    state.notes.append(
        f"Another release of grammarevo made the first {result.evaluations:,} evaluations. This "
        "one went on from the best programs that it saved, so this is not the unbroken run."
    )
    return run


def starting_programs(problem: Problem, path: Path, warn: Callable[[str], Any]) -> list[Tree]:
    """The programs in a file or a folder; of a saved run, those that the grammar still derives."""
    from grammarevo.programs.parsing import ProgramError, parse_programs, read_programs

    if path.name != RUN_FILE and not (path / RUN_FILE).is_file():
        return read_programs(problem.grammar, path)
    front, programs, refusals = load_run(path).front, [], []
    for candidate in reversed(front):
        try:
            programs += parse_programs(problem.grammar, [candidate.tree])
        except ProgramError as error:
            refusals.append(error)
    if not programs:
        raise InputError(f"The grammar derives none of the programs in {path}. {refusals[0]}")
    if refusals:
        warn(f"The grammar derives only {len(programs)} of the {len(front)} programs in {path}.")
    return programs
