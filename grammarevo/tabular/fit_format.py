"""The shape of `fit.json`."""

from typing import Any

from grammarevo.storage.shapes import (
    COUNT,
    FLAG,
    NUMBER,
    SEED,
    TEXT,
    UNICODE,
    AtLeastOne,
    ByName,
    Nullable,
    Omissible,
    Shape,
    check,
    either,
    number,
    require,
    require_length,
    whole,
    word,
)
from grammarevo.tabular.reading.columns import MARKS

FORMAT, VERSION = "grammarevo fit", 1
INPUT = {
    "name": TEXT,
    "column": TEXT,
    "kind": word("number", "date", "text"),
    "fill": NUMBER,
    "category": Nullable(TEXT),
}
_SCORES = {
    "regression": ("r2", "rmse", "mae"),
    "classification": ("accuracy", "balanced_accuracy", "log_loss"),
}


def check_fit(data: dict[str, Any]) -> None:
    """Raise a ShapeError unless the data are a fit's. The formulas' texts are not parsed."""
    check(data, {"task": word(*_SCORES), "classes": [either(UNICODE, NUMBER, FLAG)]})
    classes = data["classes"]
    if data["task"] == "regression":
        require(not classes, "must be empty when task is regression", "classes")
    else:
        distinct = len(set(classes)) == len(classes) > 1
        require(distinct, "must hold two or more distinct ones, for this task", "classes")
    check(data, _shape(data["task"]))
    check(data["chosen"], whole(0, len(data["front"]) - 1), "chosen")
    prediction = data["baseline"]["prediction"]
    require_length(prediction, len(classes) or 1, "baseline", "prediction", like="classes")
    outputs = len(classes) if len(classes) > 2 else 1
    for place, entry in enumerate(data["front"]):
        for name in ("expressions", "unscaled"):
            require_length(entry[name], outputs, "front", place, name, like="classes")
    _check_inputs(data["inputs"], data["categories"])


def _shape(task: str) -> Shape:
    scores = dict.fromkeys(_SCORES[task], Nullable(NUMBER)) | {"undefined_rows": COUNT}
    entry = {
        "program": UNICODE,
        "size": whole(1),
        "training": scores,
        "held_out": Nullable(scores),
        "expressions": AtLeastOne(UNICODE),
        "unscaled": AtLeastOne(UNICODE),
    }
    fold = {"program": TEXT, "size": COUNT, "rows": COUNT, "evaluations": COUNT, "scores": scores}
    return entry | {
        "table": TEXT,
        "target": TEXT,
        "chosen": COUNT,
        "cross_validation": Nullable(
            {"scores": scores, "baseline": scores, "folds": AtLeastOne(fold)}
        ),
        "rows": {"training": COUNT, "held_out": COUNT},
        "evaluations": COUNT,
        "seconds": number(0),
        "seed": SEED,
        "interrupted": FLAG,
        "notes": [TEXT],
        "baseline": entry | {"prediction": [NUMBER if task == "regression" else number(0, 1)]},
        "front": AtLeastOne(entry),
        "inputs": AtLeastOne(INPUT),
        "categories": ByName([TEXT]),
        "decimal": Omissible(word(*MARKS)),
        "decimal_exceptions": Omissible([TEXT]),
    }


def _check_inputs(inputs: list[dict[str, Any]], categories: dict[str, list[str]]) -> None:
    kinds: dict[str, str] = {}
    names: set[str] = set()
    for place, each in enumerate(inputs):
        keys, column = ("inputs", place), each["column"]
        require(each["name"].isidentifier(), "can't be used in a formula", *keys, "name")
        require(each["name"] not in names, "is an earlier input's too", *keys, "name")
        names.add(each["name"])
        same = kinds.setdefault(column, each["kind"]) == each["kind"]
        require(same, "differs from that of an earlier input of its column", *keys, "kind")
        if each["kind"] == "text":
            known = each["category"] in categories.get(column, ())
            require(known, "must be among the categories of its column", *keys, "category")
        else:
            require(each["category"] is None, "must be null unless kind is text", *keys, "category")
