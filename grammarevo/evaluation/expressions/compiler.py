"""From programs' text to postfix instructions, by Dijkstra's shunting yard, inside one kernel.

The text is the meaning: precedence is Python's, whatever the derivation looks like. The compiler
refuses what it does not know, and leaves it to the NumPy path to evaluate or to explain.
"""

import math
from typing import NamedTuple

import numpy as np

from grammarevo.evaluation.expressions.formula import Language
from grammarevo.evaluation.expressions.operations import (
    COLUMN,
    NAMED_NUMBERS,
    NEGATIVE,
    NUMBER,
    OPERATIONS,
)
from grammarevo.programs.arrays import Integers
from grammarevo.programs.kernels import brief, element, inline, kernel, step
from grammarevo.programs.numbers import POWERS_OF_TEN
from grammarevo.programs.rendering import Rendered

INSTRUCTION = np.dtype(
    [
        ("opcode", np.int32),
        ("first", np.int32),  # the operands' places in the formula; for a column, its index
        ("second", np.int32),
        ("third", np.int32),
        ("constant", np.int32),  # which of the grammar's constants this number is, or -1
        ("sign", np.int32),  # the number is this sign times that constant
        ("value", np.float64),
    ]
)
TOKEN = np.dtype(
    [
        ("key", np.int64),
        ("role", np.int32),
        ("opcode", np.int32),
        ("arity", np.int32),
        ("precedence", np.int32),
        ("value", np.float64),
    ]
)
UNKNOWN, LEAF, FUNCTION, PREFIX, INFIX, OPEN, CLOSE, COMMA, IF, ELSE, PLUS = range(11)
CONDITIONAL, COMPARING, UNARY, POWERING = 1, 5, 11, 12
DEEPEST = 190  # Python reads no more than 200 open brackets
_INFIX = {
    "or": ("logical_or", 2),
    "and": ("logical_and", 3),
    "<": ("less", COMPARING),
    "<=": ("less_equal", COMPARING),
    "==": ("equal", COMPARING),
    "!=": ("not_equal", COMPARING),
    ">": ("greater", COMPARING),
    ">=": ("greater_equal", COMPARING),
    "|": ("logical_or", 6),
    "^": ("logical_xor", 7),
    "&": ("logical_and", 8),
    "+": ("add", 9),
    "-": ("subtract", 9),
    "*": ("multiply", 10),
    "/": ("divide", 10),
    "%": ("mod", 10),
    "**": ("power", POWERING),
}
_PREFIX = {"not": ("logical_not", 4), "~": ("logical_not", UNARY), "-": ("negative", UNARY)}
_MULTIPLIER = 0x2545F4914F6CDD1D
_BEFORE_OPERAND, _AFTER_OPERAND = 256, 512  # each place has its own tokens, so keys start from it
_WORD = np.array([chr(byte).isalnum() or chr(byte) in "_." or byte > 127 for byte in range(256)])
SPACE, MINUS, POINT, ZERO, NINE, BRACKET, END_BRACKET, EQUALS, STAR = b" -.09[]=*"
PLUS_SIGN, LOWER_E, UPPER_E, PARENTHESIS = b"+eE("


class Code(NamedTuple):
    """Formula `i` is `sizes[i]` instructions from `starts[i]`. A size of 0 means refused."""

    instructions: np.ndarray
    starts: Integers
    sizes: Integers


@inline
def formula_of(code: Code, program: int) -> np.ndarray:
    """One program's instructions."""
    return code.instructions[code.starts[program] :][: code.sizes[program]]


def vocabulary(language: Language, boolean: bool) -> np.ndarray:
    """A hash table of the language's tokens."""
    before = {"(": (OPEN, 0, 0, 0, 0.0), "+": (PLUS, 0, 1, UNARY, 0.0)}
    before |= {name: (LEAF, NUMBER, 0, 0, value) for name, value in NAMED_NUMBERS.items()}
    before |= {name: (LEAF, COLUMN, 0, 0, index) for name, index in language.columns.items()}
    for spelling, name in language.operations.items():
        before[spelling + "("] = FUNCTION, OPERATIONS[name].opcode, OPERATIONS[name].arity, 0, 0.0
    for spelling, (name, precedence) in _PREFIX.items():
        before[spelling] = before[spelling + "("] = (
            PREFIX,
            OPERATIONS[name].opcode,
            1,
            precedence,
            0,
        )
    after = {
        spelling: (INFIX, OPERATIONS[name].opcode, 2, precedence, 0.0)
        for spelling, (name, precedence) in _INFIX.items()
        if boolean or spelling != "^"  # among numbers it is likely a mistake for **
    }
    after |= {")": (CLOSE, 0, 0, 0, 0.0), ",": (COMMA, 0, 0, 0, 0.0), "if": (IF, 0, 0, 0, 0.0)}
    after["else"] = ELSE, OPERATIONS["where"].opcode, 3, CONDITIONAL, 0.0
    table = np.zeros(4 << (len(before) + len(after)).bit_length(), TOKEN)
    for place, tokens in (_BEFORE_OPERAND, before), (_AFTER_OPERAND, after):
        for spelling, token in tokens.items():
            key = place
            for byte in spelling.encode():
                key = ((key + byte) * _MULTIPLIER + 2**63) % 2**64 - 2**63
            slot = key >> 32
            while table["role"][slot % len(table)]:
                slot += 1
            table[slot % len(table)] = key, *token
    return table


@element
def _mix(key: int, byte: int) -> np.int64:
    return np.int64((np.uint64(key) + np.uint64(byte)) * np.uint64(_MULTIPLIER))


@element
def _is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= NINE)


@step
def _read_number(text: Integers, at: int) -> tuple[float, int]:
    """A literal's value and its end. A very long or extreme one may be off in its last bit."""
    mantissa, exponent, point, digits = 0, 0, 0, 0
    while _is_digit(text[at]) or (text[at] == POINT and not point):
        if text[at] == POINT:
            point = 1
        elif mantissa < 10**17:
            mantissa, exponent, digits = mantissa * 10 + text[at] - ZERO, exponent - point, 1
        else:
            exponent += 1 - point
        at += 1
    if text[at] == LOWER_E or text[at] == UPPER_E:
        sign, power = -1 if text[at + 1] == MINUS else 1, 0
        at += 2 if text[at + 1] == MINUS or text[at + 1] == PLUS_SIGN else 1
        digits &= _is_digit(text[at])
        while _is_digit(text[at]):
            power, at = min(power * 10 + text[at] - ZERO, 10_000), at + 1
        exponent += sign * power
    if not digits or abs(exponent) > 308 or _WORD[text[at]]:
        return math.nan, at
    if -22 <= exponent < 0:  # these powers are exact, and their reciprocals are not
        return mantissa / POWERS_OF_TEN[-exponent], at
    return mantissa * POWERS_OF_TEN[exponent], at


@element
def _read_token(text: Integers, at: int, key: int, tokens: np.ndarray) -> tuple[int, int]:
    """A token's place in the table, and its end. A function's token takes in its bracket."""
    operand, byte = key == _BEFORE_OPERAND, text[at]
    key, at = _mix(key, byte), at + 1
    if _WORD[byte]:
        while _WORD[text[at]]:
            key, at = _mix(key, text[at]), at + 1
        while text[at] == SPACE:
            at += 1
        if operand and text[at] == PARENTHESIS:
            key, at = _mix(key, text[at]), at + 1
        elif text[at] == BRACKET:
            while text[at] and text[at - 1] != END_BRACKET:
                key, at = key if text[at] == SPACE else _mix(key, text[at]), at + 1
    elif text[at] == EQUALS or (text[at] == STAR and byte == STAR):
        key, at = _mix(key, text[at]), at + 1
    slot = (key >> 32) & (len(tokens) - 1)
    while tokens[slot].role != UNKNOWN and tokens[slot].key != key:
        slot = (slot + 1) & (len(tokens) - 1)
    if tokens[slot].role == PREFIX and text[at - 1] == PARENTHESIS:
        at -= 1  # `not(a)` is no call
    return slot, at


@element
def _apply(out: np.ndarray, size: int, operands: Integers, height: int, token: np.record) -> int:
    """Write an operator over the top operands, and return the formula's new size."""
    if token.role == PLUS:
        return size
    if token.opcode == NEGATIVE and out[size - 1].opcode == NUMBER:
        out[size - 1].value, out[size - 1].sign = -out[size - 1].value, -out[size - 1].sign
        return size
    node, lowest = out[size], height - token.arity
    node.opcode, node.constant, node.third = token.opcode, -1, operands[height - 1]
    node.first, node.second = operands[lowest], operands[min(lowest + 1, height - 1)]
    if token.role == ELSE:
        node.first, node.second = node.second, node.first
    operands[lowest] = size
    return size + 1


def compile_programs(rendered: Rendered, tokens: np.ndarray) -> Code:
    """Compile every text. An instruction's `constant` indexes `rendered.constant_nodes`."""
    count = len(rendered.offsets) - 1
    code = Code(np.empty(len(rendered.data), INSTRUCTION), *np.empty((2, count), np.int64))
    scratch = np.empty((3, _longest(rendered.offsets)), np.int64)
    _compile(rendered.data, rendered.offsets, rendered.constant_starts, tokens, code, scratch)
    return code


@brief
def _longest(offsets: Integers) -> int:
    longest = 0
    for text in range(len(offsets) - 1):
        longest = max(longest, offsets[text + 1] - offsets[text])
    return longest


@kernel
def _compile(
    data: Integers,
    offsets: Integers,
    constant_starts: Integers,
    tokens: np.ndarray,
    code: Code,
    scratch: Integers,
) -> None:
    """`operands` stacks finished subtrees, and `waiting` the operators and brackets still open."""
    operands, waiting, heights = scratch[0], scratch[1], scratch[2]
    start = constant = 0
    for program in range(len(offsets) - 1):
        out, at = code.instructions[start:], offsets[program]
        size = height = top = depth = 0
        place, finished = _BEFORE_OPERAND, False
        while depth < DEEPEST:
            while 0 < data[at] <= SPACE:
                at += 1
            if place == _BEFORE_OPERAND and (_is_digit(data[at]) or data[at] == POINT):
                while constant < len(constant_starts) and constant_starts[constant] < at - 1:
                    constant += 1
                node = out[size]
                begins = constant_starts[constant] if constant < len(constant_starts) else at + 1
                node.opcode, node.constant, node.sign = NUMBER, -1, -1 if begins < at else 1
                if begins == at or (begins < at and data[begins] == MINUS):
                    node.constant = constant
                node.value, at = _read_number(data, at)
                if math.isnan(node.value):
                    break
                operands[height], place = size, _AFTER_OPERAND
                size, height = size + 1, height + 1
                continue
            slot, role, binding = -1, CLOSE if place == _AFTER_OPERAND else UNKNOWN, 1
            if data[at]:
                slot, at = _read_token(data, at, np.int64(place), tokens)
                role = tokens[slot].role
            token = tokens[slot]
            if role == UNKNOWN:
                break
            if role == LEAF:
                node = out[size]
                node.opcode, node.constant, node.value = token.opcode, -1, token.value
                node.first = int(token.value) if token.opcode == COLUMN else 0
                operands[height], place = size, _AFTER_OPERAND
                size, height = size + 1, height + 1
                continue
            if place == _BEFORE_OPERAND:
                outer = tokens[waiting[top - 1]].precedence if top else 0
                if 0 < token.precedence < min(outer, UNARY):
                    break  # `a + not b`
                waiting[top], heights[top] = slot, height
                top, depth = top + 1, depth + (token.precedence == 0)
                continue

            if role == INFIX:
                binding = token.precedence + (token.precedence == POWERING)
            elif role == IF:
                binding = CONDITIONAL + 1
            chained = False
            while top and tokens[waiting[top - 1]].precedence >= binding:
                top -= 1
                operator = tokens[waiting[top]]
                chained |= operator.precedence == binding == COMPARING
                size = _apply(out, size, operands, height, operator)
                height -= operator.arity - 1
            opener = tokens[waiting[top - 1]].role if top else UNKNOWN
            if slot < 0 or chained:
                finished = slot < 0 and top == 0
                break
            if role == INFIX or (role == IF and opener != IF):
                waiting[top], top, place = slot, top + 1, _BEFORE_OPERAND
            elif role == ELSE and opener == IF:
                waiting[top - 1], place = slot, _BEFORE_OPERAND
            elif role == COMMA and opener == FUNCTION:
                place = _BEFORE_OPERAND
            elif role == CLOSE and opener in (OPEN, FUNCTION):
                top, depth = top - 1, depth - 1
                if opener == FUNCTION:
                    function = tokens[waiting[top]]
                    if height - heights[top] != function.arity:
                        break
                    size = _apply(out, size, operands, height, function)
                    height -= function.arity - 1
            else:
                break
        code.starts[program], code.sizes[program] = start, size if finished else 0
        start += code.sizes[program]
