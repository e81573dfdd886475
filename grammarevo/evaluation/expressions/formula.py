"""A formula's text as a list of nodes, and its values in float64 NumPy.

This is the reference that the kernels must agree with. Python parses the text, but never runs it.
"""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from grammarevo.errors import InputError, excerpt, suggest
from grammarevo.evaluation.expressions.operations import (
    NAMED_NUMBERS,
    OPERATIONS,
    Functions,
    column_spellings,
    default_names,
    operation_spellings,
)

_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.Mod: "mod",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.And: "logical_and",
    ast.BitAnd: "logical_and",
    ast.Or: "logical_or",
    ast.BitOr: "logical_or",
    ast.BitXor: "logical_xor",
    ast.Not: "logical_not",
    ast.Invert: "logical_not",
}
# Grammars build numbers from digits, and Python refuses the integer 07.
_LEADING_ZEROS = re.compile(r"(?<![\w.])0+(?=\d)")
_ROWS_AT_ONCE = 1 << 15

Value = TypeVar("Value")


class Node(NamedTuple):
    """A number, a column's index, a key of `OPERATIONS`, or the name of another function."""

    kind: Literal["number", "column", "operation", "call"]
    value: Any
    arity: int = 0


def fold(nodes: Sequence[Node], visit: Callable[[Node, list[Value]], Value]) -> Value:
    """Visit each node, in postfix order, with what its operands gave. Return what the root gave."""
    stack: list[Value] = []
    for node in nodes:
        first = len(stack) - node.arity
        stack[first:] = [visit(node, stack[first:])]
    return stack[0]


class NestingError(InputError):
    """A formula is nested more deeply than Python can read."""


class Language:
    """The formulas that can be written with some columns and a user's functions."""

    def __init__(self, names: Sequence[str], functions: Functions | None = None) -> None:
        self.functions = dict(functions or {})
        self.operations = operation_spellings(self.functions)
        self.columns = column_spellings(tuple(names))

    def parse(self, text: str) -> list[Node]:
        """The nodes of a formula, in postfix order."""
        try:
            return self._postfix(_syntax_tree(text))
        except NestingError:
            raise
        except InputError as error:
            raise InputError(f"In the formula {excerpt(text, 200)!r}: {error}") from None

    def evaluate(self, nodes: Sequence[Node], columns: np.ndarray) -> np.ndarray:
        """A formula's value in each row. `columns[i]` is column i."""
        rows = columns.shape[1]
        # A user's function may look at a whole column. Ours take slices, to bound the memory.
        step = max(rows, 1) if any(node.kind == "call" for node in nodes) else _ROWS_AT_ONCE
        values = np.empty(rows)
        with np.errstate(all="ignore"):
            for start in range(0, rows, step):
                values[start : start + step] = self._run(nodes, columns[:, start : start + step])
        return values

    def _run(self, nodes: Sequence[Node], columns: np.ndarray) -> Any:
        def values(node: Node, arguments: list[Any]) -> Any:
            kind, value, _ = node
            if kind == "number":
                result = value
            elif kind == "column":
                result = columns[value]
            elif kind == "operation":
                result = OPERATIONS[value].function(*arguments)
            else:
                result = self._called(value, arguments, columns.shape[1])
            return np.asarray(result, dtype=np.float64)

        return fold(nodes, values)

    def _called(self, name: str, arguments: Sequence[Any], rows: int) -> np.ndarray:
        """A function's result. It gets copies, so it can't spoil the table."""
        function = self._function(name)
        try:
            result = function(*(np.full(rows, each) for each in arguments))
            return np.broadcast_to(np.asarray(result, dtype=np.float64), rows)
        except Exception as error:
            raise InputError(
                f"The function {name} failed on {len(arguments)} column(s) of {rows:,} rows, and "
                f"must give a number for each row. {type(error).__name__}: {error}"
            ) from error

    def _function(self, name: str) -> Callable[..., Any]:
        """A user's function, or one of NumPy's that works row by row."""
        if name in self.functions:
            return self.functions[name]
        function = vars(np).get(name.removeprefix("np.").removeprefix("numpy."))
        if isinstance(function, np.ufunc) and function.nout == 1 and not function.signature:
            return function
        hint = suggest(name, [*self.functions, *self.operations])
        raise InputError(f"{name} is not a known function.{hint} Give your own in `functions`.")

    def _postfix(self, root: ast.expr) -> list[Node]:
        nodes: list[Node] = []
        pending: list[ast.expr | Node] = [root]
        while pending:
            item = pending.pop()
            if not isinstance(item, Node):
                pending.extend(reversed(self._parts(item)))
            elif item == _operation("negative") and nodes[-1].kind == "number":
                nodes[-1] = Node("number", -nodes[-1].value)
            else:
                nodes.append(item)
        return nodes

    def _parts(self, tree: ast.expr) -> Sequence[ast.expr | Node]:
        """One level of a syntax tree in postfix order."""
        match tree:
            case ast.Constant(value=int() | float() as number):
                return [Node("number", float(number) if number < 1e308 else float(str(number)))]
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return [self._leaf(_spelling(tree))]
            case ast.UnaryOp(op=ast.UAdd()):
                return [tree.operand]
            case ast.UnaryOp():
                return [tree.operand, _operator(tree.op)]
            case ast.BinOp(op=ast.FloorDiv()):
                return [tree.left, tree.right, Node("call", "np.floor_divide", 2)]
            case ast.BinOp(op=ast.BitXor()) if _is_arithmetic(tree.left) or _is_arithmetic(
                tree.right
            ):
                raise InputError("^ means exclusive or. Write a power with **.")
            case ast.BinOp():
                return [tree.left, tree.right, _operator(tree.op)]
            case ast.BoolOp(values=[first, *rest]):
                return [first, *(part for value in rest for part in (value, _operator(tree.op)))]
            case ast.Compare():
                return _comparisons(tree)
            case ast.IfExp():
                return [tree.test, tree.body, tree.orelse, _operation("where")]
            case ast.Call(func=ast.Name() | ast.Attribute(), keywords=[]):
                return [*tree.args, self._call(_spelling(tree.func), len(tree.args))]
        raise InputError(f"{ast.unparse(tree)} is not arithmetic, a comparison or logic.")

    def _leaf(self, spelling: str) -> Node:
        if spelling in self.columns:
            return Node("column", self.columns[spelling])
        if spelling in NAMED_NUMBERS:
            return Node("number", NAMED_NUMBERS[spelling])
        count = len(set(self.columns.values()))
        hint = "" if "[" in spelling else suggest(spelling, self.columns)
        raise InputError(f"{spelling} is not one of the {count} columns, counted from 0.{hint}")

    def _call(self, name: str, arity: int) -> Node:
        if name in self.operations:
            node = _operation(self.operations[name])
            expected = node.arity
        else:
            node = Node("call", name, arity)
            expected = getattr(self._function(name), "nin", arity)
        if arity != expected:
            raise InputError(f"{name} takes {expected} argument(s), not {arity}.")
        return node


def _syntax_tree(text: str) -> ast.expr:
    try:
        return ast.parse(_LEADING_ZEROS.sub("", " ".join(text.split())), mode="eval").body
    except (RecursionError, MemoryError, SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", str(error))
        if isinstance(error, RecursionError | MemoryError) or "too many nested" in reason:
            raise NestingError("A formula is nested too deeply for Python to read.") from None
        raise InputError(f"this is not a Python expression ({reason}).") from None


def _spelling(tree: ast.expr) -> str:
    return tree.id if isinstance(tree, ast.Name) else ast.unparse(tree).replace(" ", "")


def _is_arithmetic(tree: ast.expr) -> bool:
    if isinstance(tree, ast.Constant):
        return tree.value not in (0, 1)
    return isinstance(tree, ast.BinOp) and isinstance(
        tree.op, ast.Add | ast.Sub | ast.Mult | ast.Div
    )


def _operation(name: str) -> Node:
    return Node("operation", name, OPERATIONS[name].arity)


def _operator(operator: ast.AST) -> Node:
    if type(operator) not in _OPERATORS:
        raise InputError(f"the operator {type(operator).__name__} has no meaning for numbers.")
    return _operation(_OPERATORS[type(operator)])


def _comparisons(tree: ast.Compare) -> list[ast.expr | Node]:
    """`a < b < c` means `a < b and b < c`."""
    parts: list[ast.expr | Node] = []
    for left, operator, right in zip([tree.left, *tree.comparators], tree.ops, tree.comparators):
        joined = [_operation("logical_and")] if parts else []
        parts += [left, right, _operator(operator), *joined]
    return parts


def parse_formula(
    text: str, names: Sequence[str], functions: Functions | None = None
) -> list[Node]:
    """The nodes of a formula in postfix order. Their number is the formula's size."""
    return Language(names, functions).parse(text)


def evaluate_formula(
    text: str,
    X: ArrayLike,
    names: Sequence[str] | None = None,
    functions: Functions | None = None,
) -> np.ndarray:
    """A formula's value in each row of `X`, in float64 NumPy. Truth values are 1.0 and 0.0."""
    columns = as_columns(X)
    language = Language(default_names(len(columns)) if names is None else names, functions)
    return language.evaluate(language.parse(text), columns)


def as_columns(X: ArrayLike) -> np.ndarray:
    """View rows by columns, or one column, as float64 columns by rows."""
    try:
        table = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data must be numbers, in rows of one length: {error}.") from None
    if table.ndim not in (1, 2):
        raise InputError(f"The data must be rows by columns, but its shape is {table.shape}.")
    return np.atleast_2d(table.T)
