"""The shape of `run.json`, and the migration of its earlier versions."""

import re
from math import isclose
from typing import Any

from grammarevo.grammar import Constant
from grammarevo.grammar.diagnostics import Mistake
from grammarevo.grammar.forms import read_constant
from grammarevo.grammar.writer import symbol_text
from grammarevo.storage.shapes import (
    ANYTHING,
    COUNT,
    FLAG,
    NUMBER,
    SEED,
    TEXT,
    UNICODE,
    AtLeastOne,
    ByName,
    Depending,
    Key,
    Nullable,
    Omissible,
    Shape,
    ShapeError,
    Value,
    check,
    either,
    is_number,
    number,
    require,
    require_length,
    whole,
    word,
)

FORMAT, VERSION = "grammarevo run", 2
STOP_REASONS = (
    *("solved", "evaluations", "time", "exhausted"),
    *("callback", "interrupted", "error", "running"),
)


def _is_score(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch("nan|-?inf|-?0x[0-9a-f]+", value))
    return type(value) is int or is_number(value)


def _symbol_shape(symbol: Any) -> Shape:
    if not isinstance(symbol, dict):
        return UNICODE
    return CONSTANT if symbol.keys() & CONSTANT and "rule" not in symbol else {"rule": TEXT}


_SCORE = Value('a number, "inf", "-inf" or "nan"', _is_score)
_SPREAD = either(number(0), word("inf", "nan"))
_TIME_LIMIT = either(number(0.001), word("inf"))
_PROBABILITY = number(0, 1 + 1e-9)  # a sum of shares may be rounded up
_POSITIVE = Value("a whole number of at least 1", lambda value: SEED.accepts(value) and value > 0)

CONSTANT = {
    "low": NUMBER,
    "high": NUMBER,
    "integer": FLAG,
    "mean": Nullable(NUMBER),
    "sd": Nullable(NUMBER),
}
_ALTERNATIVE = {"symbols": [Depending(_symbol_shape)], "probability": _PROBABILITY}
_GRAMMAR = {"indented": FLAG, "rules": AtLeastOne((UNICODE, AtLeastOne(_ALTERNATIVE)))}

FACTS = {
    "solved": FLAG,
    "stop_reason": word(*STOP_REASONS),
    "evaluations": COUNT,
    "solved_at": Nullable(COUNT),
    "fitness_calls": COUNT,
    "invalid": COUNT,
    "generations": COUNT,
    "seconds": number(0),
    "seed": SEED,
    "algorithm": TEXT,
    "problem": TEXT,
    "maximize": FLAG,
    "language": Nullable(TEXT),
    "notes": [TEXT],
}
HISTORY = {
    "generation": [COUNT],
    "evaluations": [COUNT],
    "seconds": [number(0)],
    "best": [_SCORE],
    "best_size": [COUNT],
    "mean": [_SCORE],
    "mean_size": [_SPREAD],
}
TABLE = {
    "rule": TEXT,
    "by": word("context", "depth"),
    "rows": AtLeastOne(TEXT),
    "columns": AtLeastOne(TEXT),
    "probabilities": [[_PROBABILITY]],
    "uses": [number(0)],
}
FAILURE = {"kind": TEXT, "count": COUNT, "program": TEXT, "detail": TEXT}
_PROGRAM = {
    "program": UNICODE,
    "fitness": _SCORE,
    "standard_error": Nullable(_SPREAD),
    "test": Nullable(_SCORE),
    "objectives": ByName(_SCORE),
    "derivation": AtLeastOne(COUNT),
    "constants": [NUMBER],
}
_RESULT = FACTS | {
    "front": AtLeastOne(_PROGRAM),
    "learned": _GRAMMAR,
    "tables": [TABLE],
    "history": HISTORY,
    "failures": [FAILURE],
}
_SETTINGS = {
    "algorithm": TEXT,
    "seed": SEED,
    "population": Nullable(whole(2)),
    "initial": [TEXT],
    "initialisation": Nullable(TEXT),
    "cache": either(FLAG, whole(0, 1)),
    "options": ByName(ANYTHING),  # the algorithm checks its own
    "evaluations": Nullable(_POSITIVE),
    "time": Nullable(_TIME_LIMIT),
    "timeout": Nullable(_TIME_LIMIT),
    "lookahead": Nullable(COUNT),
    "overrides": {
        "target": Omissible(_SCORE),
        "max_size": Omissible(number(1)),
        "max_depth": Omissible(number(0)),
        "timeout": Omissible(_TIME_LIMIT),
    },
}
_PROBLEM = {
    "name": TEXT,
    "module": Nullable(TEXT),
    "set": ByName(TEXT),
    "definition": {
        "maximize": FLAG,
        "target": Nullable(either(_SCORE, TEXT)),  # other kinds of number are kept as their repr
        "directions": ByName(word("min", "max")),
        "takes": word("text", "tree", "batch"),
        "noisy": FLAG,
        "max_size": Nullable(number(1)),
        "max_depth": Nullable(number(0)),
        "inputs": Depending(lambda inputs: TEXT if isinstance(inputs, str) else [TEXT]),
    },
    "code": Nullable(TEXT),
}
_RUN = {
    "release": Nullable(TEXT),
    "run": TEXT,
    "checkpoint": FLAG,
    "settings": _SETTINGS,
    "problem": _PROBLEM,
    "grammar": _GRAMMAR,
    "result": Nullable(_RESULT),
}


def current(document: dict[str, Any]) -> dict[str, Any]:
    """A run of any version, checked and in the current one."""
    if document["version"] == 1:
        _migrate_version_1(document)
    check(document, _RUN)
    _check_grammar(document["grammar"], "grammar")
    if document["result"]:
        _check_result(document["result"])
    return document


def _migrate_version_1(document: dict[str, Any]) -> None:
    check(document, {"settings": {}, "problem": {}, "result": Nullable({"front": [{}]})})
    document.update(version=2, release=None)
    document["settings"]["lookahead"] = None
    document["problem"].pop("data", None)
    for program in document["result"]["front"] if document["result"] else ():
        program["standard_error"] = None


def _check_result(result: dict[str, Any]) -> None:
    _check_grammar(result["learned"], "result", "learned")
    history = result["history"]
    for name in HISTORY:
        length = len(history["generation"])
        require_length(history[name], length, "result", "history", name, like="generation")
    for place, table in enumerate(result["tables"]):
        keys, width = ("result", "tables", place), len(table["columns"])
        require_length(table["uses"], width, *keys, "uses", like="columns")
        rows = table["probabilities"]
        require_length(rows, len(table["rows"]), *keys, "probabilities", like="rows")
        for index, row in enumerate(rows):
            require_length(row, width, *keys, "probabilities", index, like="columns")
    names = list(result["front"][-1]["objectives"])
    for place, program in reversed(list(enumerate(result["front"]))):
        agree = list(program["objectives"]) == names and len(names) != 1
        fault = "must be empty or name two or more, the same for every program"
        require(agree, fault, "result", "front", place, "objectives")


def _check_grammar(grammar: dict[str, Any], *keys: Key) -> None:
    places = {name: place for place, (name, _) in enumerate(grammar["rules"])}
    for place, (name, alternatives) in enumerate(grammar["rules"]):
        rule = (*keys, "rules", place)
        require(places[name] == place, "has the name of a later rule", *rule)
        total = sum(each["probability"] for each in alternatives)
        fault = "must have alternatives whose probability sums to 1"
        require(isclose(total, 1, abs_tol=1e-3), fault, *rule)
        for choice, alternative in enumerate(alternatives):
            for index, symbol in enumerate(alternative["symbols"]):
                if isinstance(symbol, dict):
                    _check_symbol(symbol, places, *rule, 1, choice, "symbols", index)


def _check_symbol(symbol: dict[str, Any], rules: dict[str, int], *keys: Key) -> None:
    if "rule" in symbol:
        require(symbol["rule"] in rules, "must name one of the rules", *keys, "rule")
        return
    require(symbol["low"] <= symbol["high"], "must not be above high", *keys, "low")
    paired = (symbol["mean"] is None) == (symbol["sd"] is None)
    require(paired, "must be null exactly when mean is", *keys, "sd")
    try:
        read_constant(symbol_text(Constant(**{name: symbol[name] for name in CONSTANT}))[1:-1])
    except Mistake as mistake:
        fault = f"has a wrong low, high, integer or sd. {mistake}"
        raise ShapeError(fault, *keys) from None
