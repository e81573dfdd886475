"""A model as the source of a Python module that needs only NumPy."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from grammarevo.errors import InputError
from grammarevo.evaluation.expressions import OPERATIONS, Node, fold
from grammarevo.evaluation.expressions.operations import COMPARISON, Functions
from grammarevo.tabular.encoding import FIRST_DAY, Encoding, Input
from grammarevo.tabular.formulas.text import (
    ATOM,
    INFIX,
    POWER,
    PRODUCT,
    Part,
    bracketed,
    fold_numbers,
    infix,
)
from grammarevo.tabular.reading.columns import is_number

_READERS = {
    "number": """def _number(cells, fill):
    values = np.asarray(cells, dtype=float)
    return np.where(np.isnan(values), fill, values)
""",
    "date": f"""def _date(cells, fill):
    times = np.array([str(cell) if cell and cell == cell else "NaT" for cell in cells], "M8[ms]")
    days = (times - np.datetime64("{FIRST_DAY}")) / np.timedelta64(1, "D")
    return np.where(np.isnan(days), fill, days)
""",
    "text": """def _text(cells, spellings):
    return np.array([str(cell).strip() in spellings for cell in cells], dtype=float)
""",
}


def as_module(
    expressions: Sequence[Sequence[Node]],
    encoding: Encoding,
    classes: Sequence[Any],
    functions: Functions,
    by_name: bool,
) -> str:
    """`formula` takes the inputs that it uses; `predict` takes named columns, or an array."""
    all_nodes = [fold_numbers(nodes) for nodes in expressions]
    places = {node.value for nodes in all_nodes for node in nodes if node.kind == "column"}
    # A formula of no input still needs one, for the number of rows.
    used = {place: encoding.inputs[place] for place in sorted(places) or [0]}
    for node in (node for nodes in all_nodes for node in nodes):
        if node.kind == "call" and node.value in functions:
            raise InputError(f"The formula calls your {node.value}, so it can't stand alone.")
    operations = {node.value for nodes in all_nodes for node in nodes if node.kind == "operation"}
    own = [OPERATIONS[name].function for name in sorted(operations) if not _in_numpy(name)]
    first = next(iter(used.values())).name
    texts = [
        _text(nodes, encoding.names) if nodes[-1].kind != "number"
        else f"np.full(np.shape({first}), {_number(nodes[-1].value)})"
        for nodes in all_nodes
    ]  # fmt: skip
    value = texts[0]
    if len(texts) > 1:
        value = "np.column_stack([\n" + "".join(f"        {text},\n" for text in texts) + "    ])"
    arguments = "".join(
        f"        {_argument(each, repr(each.column) if by_name else f':, {place}')},\n"
        for place, each in used.items()
    )
    parts = [
        '"""A formula found by grammarevo."""\n\n'
        + "from typing import Any\n\n" * bool(own)
        + "import numpy as np\n",
        f"def formula({', '.join(each.name for each in used.values())}):\n    return {value}\n",
        '@np.errstate(all="ignore")\ndef predict(table):\n'
        + "    table = np.asarray(table)\n" * (not by_name)
        + f"    values = formula(\n{arguments}    )\n    return {_decision(classes)}\n",
        *(_READERS[kind] for kind in sorted({each.kind for each in used.values()})),
        *map(inspect.getsource, own),
    ]
    return "\n\n".join(parts)


def _decision(classes: Sequence[Any]) -> str:
    if not classes:
        return "values"
    winner = "(values > 0).astype(int)" if len(classes) == 2 else "values.argmax(axis=1)"
    return f"np.array({list(classes)!r})[{winner}]"


def _argument(each: Input, key: str) -> str:
    if each.category is None:
        return f"_{each.kind}(table[{key}], {each.fill!r})"
    spellings = [each.category]
    if each.category in ("true", "false"):
        spellings += [each.category.title(), each.category.upper()]
    elif is_number(each.category):
        spellings.append(f"{each.category}.0")
    return f"_text(table[{key}], {spellings!r})"


def _in_numpy(name: str) -> bool:
    return getattr(np, name, None) is OPERATIONS[name].function


def _number(value: float) -> str:
    return (
        repr(value)
        if math.isfinite(value)
        else repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    )


def _text(nodes: Sequence[Node], names: Sequence[str]) -> str:
    def part_of(node: Node, arguments: list[Part]) -> Part:
        kind, value, _ = node
        if kind == "number":
            return Part(_number(value), PRODUCT if repr(value)[0] == "-" else ATOM)
        if kind == "column":
            return Part(names[value], ATOM)
        if kind == "operation" and value in INFIX:
            return infix(value, *arguments)
        if kind == "operation" and value == "negative":
            return Part("-" + bracketed(arguments[0], POWER), PRODUCT)
        listed = ", ".join(each.text for each in arguments)
        ours = kind == "operation" and not _in_numpy(value)
        call = f"{'' if ours else 'np.'}{value.rpartition('.')[2]}({listed})"
        # Truth values are numbers in a formula, where True + True is 2.
        truth = kind == "call" or OPERATIONS[value].opcode >= COMPARISON
        return Part(f"1.0*{call}", PRODUCT) if truth else Part(call, ATOM)

    return fold(nodes, part_of).text
