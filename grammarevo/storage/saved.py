"""A saved run's `run.json`, in the format of docs/saved-runs.md, which every release must read."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any

from grammarevo.errors import InputError
from grammarevo.grammar import Constant, Grammar, Production, Reference, Rule, Symbol
from grammarevo.grammar.writer import symbol_text
from grammarevo.models.learned import ProbabilityTable
from grammarevo.programs.layout import layout_of
from grammarevo.programs.tree import Tree
from grammarevo.search.result import Candidate, Failures, Milestone, Result
from grammarevo.storage.formats import LONGEST_INTEGER, explaining, read_versioned
from grammarevo.storage.run_format import (
    CONSTANT,
    FACTS,
    FAILURE,
    FORMAT,
    HISTORY,
    TABLE,
    VERSION,
    current,
)
from grammarevo.storage.shapes import Key, require, require_length

RUN_FILE = "run.json"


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


def read_document(folder: str | PathLike[str]) -> dict[str, Any]:
    """The content of a folder's run.json, checked and in the current version of the format."""
    path = _run_file(folder)
    if not path.is_file():
        inner = sorted(Path(folder).glob(f"*/{RUN_FILE}"), key=lambda each: each.stat().st_mtime)
        hint = f" The latest run inside it is {inner[-1].parent}." if inner else ""
        cause = f"it has no {RUN_FILE}" if Path(folder).is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a saved run: {cause}.{hint}")
    with reading(folder):
        document = current(read_versioned(path, FORMAT, VERSION))
        if document["result"]:
            _check_derivations(document["result"]["front"], grammar_from(document["grammar"]))
        return document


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
        return Reference(plain["rule"]) if "rule" in plain else Constant(**_only(plain, CONSTANT))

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
    """NaN, infinity and integers of thousands of digits are written as text."""
    if isinstance(value, int) and value.bit_length() > LONGEST_INTEGER:
        return hex(value)
    return str(float(value)) if isinstance(value, float) and not math.isfinite(value) else value


def _number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return int(value, 16) if "x" in value else float(value)


def _only(data: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: data[name] for name in names}


def _picked(record: Any, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _candidate_data(candidate: Candidate) -> dict[str, Any]:
    nodes = candidate.tree.population()
    return {
        "program": candidate.program,
        "fitness": number_data(candidate.fitness),
        "standard_error": number_data(candidate.standard_error),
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
            _number(each["standard_error"]),
        )
        for each in data["front"]
    ]
    rows = zip(*(map(_number, data["history"][name]) for name in HISTORY), strict=True)
    return Result(
        best=front[-1],
        front=front,
        grammar=grammar_from(data["learned"]),
        tables=[ProbabilityTable(**_only(table, TABLE)) for table in data["tables"]],
        history=[Milestone(**dict(zip(HISTORY, row))) for row in rows],
        failures=[Failures(**_only(failures, FAILURE)) for failures in data["failures"]],
        **_only(data, FACTS),
    )


def _tree(grammar: Grammar, productions: list[int], constants: list[float]) -> Tree:
    first_constant, left = layout_of(grammar).first_constant, iter(constants)
    values = [next(left) if production >= first_constant else 0.0 for production in productions]
    return Tree.of(grammar, productions, values)


def _check_derivations(front: list[dict[str, Any]], grammar: Grammar) -> None:
    """The kernels trust a derivation, so one from a file is checked first."""
    layout = layout_of(grammar)
    for place, program in enumerate(front):
        keys: tuple[Key, ...] = ("result", "front", place)
        derivation, expected = program["derivation"], [0]
        for node, production in enumerate(derivation):
            known = expected and production < len(layout.symbol)
            follows = known and layout.symbol[production] == expected.pop()
            require(follows, "does not follow the grammar's rules", *keys, "derivation", node)
            slots = layout.slot_symbol[slice(*layout.first_slot[production : production + 2])]
            expected += slots[::-1].tolist()
        require(not expected, "is incomplete, by the grammar's rules", *keys, "derivation")
        first, values = layout.first_constant, program["constants"]
        constants = [layout.constants[each - first] for each in derivation if each >= first]
        require_length(values, len(constants), *keys, "constants", like="derivation")
        for index, (constant, value) in enumerate(zip(constants, values)):
            fits = constant.low <= value <= constant.high and not (constant.integer and value % 1)
            fault = f"must be a value of the grammar's {symbol_text(constant)}"
            require(fits, fault, *keys, "constants", index)
