"""A saved run's `run.json`, in the format of docs/saved-runs.md, which every release must read."""

import math
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any

from grammarevo.errors import InputError
from grammarevo.grammar import Constant, Grammar, Production, Reference, Rule, Symbol
from grammarevo.models.learned import ProbabilityTable
from grammarevo.programs.layout import layout_of
from grammarevo.programs.tree import Tree
from grammarevo.search.result import Candidate, Failures, Milestone, Result
from grammarevo.storage.formats import explaining, read_versioned

FORMAT, VERSION = "grammarevo run", 1
RUN_FILE = "run.json"
FACTS = (
    *("solved", "stop_reason", "evaluations", "solved_at", "fitness_calls", "invalid"),
    *("generations", "seconds", "seed", "algorithm", "problem", "maximize", "language", "notes"),
)
HISTORY = ("generation", "evaluations", "seconds", "best", "best_size", "mean", "mean_size")
TABLE = ("rule", "by", "rows", "columns", "probabilities", "uses")
FAILURE = ("kind", "count", "program", "detail")
CONSTANT = ("low", "high", "integer", "mean", "sd")


def load_run(folder: str | PathLike[str]) -> Result:
    """The result of a saved run, even one that is still going. None of the user's code is run."""
    document = read_document(folder)
    with reading(folder):
        if document["result"] is not None:
            return _result(document["result"], grammar_from(document["grammar"]))
    raise InputError(
        f"The run in {folder} has saved no program yet. If it was stopped, continue it with "
        f"--out {folder} --resume."
    )


def saved_settings(folder: str | PathLike[str]) -> dict[str, Any]:
    """A saved run's options, with the problem's `module` and what was `set` in it."""
    document = read_document(folder)
    with reading(folder):
        problem = document["problem"]
        return {**document["settings"], "module": problem["module"], "set": problem["set"]}


def read_document(folder: str | PathLike[str]) -> dict[str, Any]:
    """The content of a folder's run.json."""
    path = _run_file(folder)
    if not path.is_file():
        inner = sorted(Path(folder).glob(f"*/{RUN_FILE}"), key=lambda each: each.stat().st_mtime)
        hint = f" The latest run inside it is {inner[-1].parent}." if inner else ""
        cause = f"it has no {RUN_FILE}" if Path(folder).is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a saved run: {cause}.{hint}")
    with reading(folder):
        return read_versioned(path, FORMAT, VERSION)


def reading(folder: str | PathLike[str]) -> AbstractContextManager[None]:
    """Turns whatever a damaged run.json causes into a message."""
    advice = "The best program is also in best.txt, beside it."
    return explaining(_run_file(folder), if_damaged=advice)


def _run_file(folder: str | PathLike[str]) -> Path:
    path = Path(folder)
    return path if path.name == RUN_FILE and path.is_file() else path / RUN_FILE


def grammar_data(grammar: Grammar) -> dict[str, Any]:
    """A grammar as plain data."""

    def plain(symbol: Symbol) -> Any:
        if isinstance(symbol, Constant):
            return _picked(symbol, CONSTANT)
        return symbol if isinstance(symbol, str) else {"rule": symbol.name}

    rules = {
        rule.name: [
            {"symbols": list(map(plain, each.symbols)), "probability": each.probability}
            for each in rule.productions
        ]
        for rule in grammar.rules
    }
    return {"indented": grammar.indented, "rules": list(map(list, rules.items()))}


def grammar_from(data: dict[str, Any]) -> Grammar:
    """The inverse of `grammar_data`."""

    def production(plain: dict[str, Any]) -> Production:
        return Production(tuple(map(symbol, plain["symbols"])), plain["probability"])

    def symbol(plain: Any) -> Symbol:
        if isinstance(plain, str):
            return plain
        return Reference(plain["rule"]) if "rule" in plain else Constant(**plain)

    rules = (Rule(name, tuple(map(production, each))) for name, each in data["rules"])
    return Grammar(tuple(rules), data["indented"])


def result_data(result: Result) -> dict[str, Any]:
    """A result as plain data."""
    return {
        **_picked(result, FACTS),
        "front": [_candidate_data(candidate) for candidate in result.front],
        "learned": grammar_data(result.grammar),
        "tables": [_picked(table, TABLE) for table in result.tables],
        "history": {
            name: [number_data(getattr(each, name)) for each in result.history] for name in HISTORY
        },
        "failures": [_picked(failures, FAILURE) for failures in result.failures],
    }


def number_data(value: Any) -> Any:
    """JSON has no NaN or infinity, so those are written as text."""
    return str(float(value)) if isinstance(value, float) and not math.isfinite(value) else value


def _number(value: Any) -> Any:
    return float(value) if isinstance(value, str) else value


def _picked(record: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _candidate_data(candidate: Candidate) -> dict[str, Any]:
    nodes = candidate.tree.population()
    return {
        "program": candidate.program,
        "fitness": number_data(candidate.fitness),
        "test": number_data(candidate.test),
        "objectives": {name: number_data(value) for name, value in candidate.objectives.items()},
        "derivation": nodes.productions.tolist(),
        "constants": nodes.values[nodes.constant_nodes()].tolist(),
    }


def _result(data: dict[str, Any], grammar: Grammar) -> Result:
    front = [
        Candidate(
            each["program"],
            _number(each["fitness"]),
            len(each["derivation"]),
            _tree(grammar, each["derivation"], each["constants"]),
            {name: _number(value) for name, value in each["objectives"].items()},
            _number(each["test"]),
        )
        for each in data["front"]
    ]
    rows = zip(*(map(_number, data["history"][name]) for name in HISTORY), strict=True)
    return Result(
        best=front[-1],
        front=front,
        grammar=grammar_from(data["learned"]),
        tables=[ProbabilityTable(**table) for table in data["tables"]],
        history=[Milestone(**dict(zip(HISTORY, row))) for row in rows],
        failures=[Failures(**failures) for failures in data["failures"]],
        **{name: data[name] for name in FACTS},
    )


def _tree(grammar: Grammar, productions: list[int], constants: list[float]) -> Tree:
    """The kernels trust a derivation, so one from a file is checked first."""
    layout, expected, values, left = layout_of(grammar), [0], [], constants[::-1]
    for production in productions:
        if production < 0 or layout.symbol[production] != expected.pop():
            raise ValueError("a derivation does not follow the grammar")
        slots = layout.slot_symbol[slice(*layout.first_slot[production : production + 2])]
        expected += slots[::-1].tolist()
        constant = production >= layout.first_constant
        values.append(left.pop() if constant else 0.0)
        if constant and not layout.low[production] <= values[-1] <= layout.high[production]:
            raise ValueError("a constant is out of its range")
    if expected:
        raise ValueError("a derivation is incomplete")
    return Tree.of(grammar, productions, values)
