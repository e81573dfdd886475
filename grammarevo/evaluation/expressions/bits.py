"""Boolean formulas on Boolean tables, 64 rows to a machine word."""

import numpy as np

from grammarevo.evaluation.expressions import operations as op
from grammarevo.evaluation.expressions.compiler import Code, formula_of
from grammarevo.evaluation.expressions.scoring import MOST_ERRORS, Tally
from grammarevo.evaluation.expressions.table import Table
from grammarevo.programs.arrays import Integers
from grammarevo.programs.kernels import count_ones, element, kernel

WORDS = 32
"""Words at a time."""


def packed(table: Table) -> Integers:
    """Rows of bits: each column, then the target, then the mask of real rows."""
    words = -(-table.rows // 64)
    bits = np.zeros((len(table.columns) + 2, words * 8), np.uint8)
    for row, values in zip(bits, [*table.columns, table.target, table.weight]):
        row[: -(-table.rows // 8)] = np.packbits(values[: table.rows] != 0, bitorder="little")
    return bits.view("<i8")


def run_length(rows: int) -> int:
    """How many rows each error counts: a power of two."""
    return 1 << ((rows - 1) // MOST_ERRORS).bit_length()


@element
def _truth_table(opcode: int) -> int:
    """A binary operation's results on 00, 01, 10 and 11, or -1 if they are not all bits."""
    if opcode >= op.LOGIC:
        return opcode - op.LOGIC
    if opcode >= op.COMPARISON:
        return ((opcode >> 1) & 1) * 0b1001 | (opcode & 1) << 1 | opcode & 0b0100
    if opcode == op.MULTIPLY or opcode == op.MINIMUM:
        return 0b1000
    return 0b1110 if opcode == op.MAXIMUM else -1


@kernel
def score_bits(
    code: Code, programs: Integers, bits: Integers, run: int, tape: Integers, scores: Tally
) -> None:
    """Count each program's wrong rows. One that is not purely Boolean is left with 0 rows run."""
    target, real = bits[-2], bits[-1]
    for program in programs:
        formula = formula_of(code, program)
        errors, wrong, rows, pure = scores.errors[program], 0, 0, True
        for group in range(len(errors)):
            errors[group] = 0
        for start in range(0, bits.shape[1], WORDS):
            words = min(WORDS, bits.shape[1] - start)
            for node in range(len(formula)):
                instruction, out = formula[node], tape[node]
                if instruction.opcode == op.COLUMN:
                    column = bits[instruction.first, start:]
                    for word in range(words):
                        out[word] = column[word]
                elif instruction.opcode == op.NUMBER:
                    pure &= instruction.value == 0 or instruction.value == 1
                    for word in range(words):
                        out[word] = -1 if instruction.value else 0
                elif instruction.opcode == op.WHERE:
                    a, b, c = (
                        tape[instruction.first],
                        tape[instruction.second],
                        tape[instruction.third],
                    )
                    for word in range(words):
                        out[word] = (a[word] & b[word]) | (~a[word] & c[word])
                else:
                    truth = _truth_table(instruction.opcode)
                    pure &= truth >= 0
                    a, b = tape[instruction.first], tape[instruction.second]
                    for word in range(words):
                        unless = (~b[word] & -(truth & 1)) | (b[word] & -(truth >> 1 & 1))
                        when = (~b[word] & -(truth >> 2 & 1)) | (b[word] & -(truth >> 3 & 1))
                        out[word] = (~a[word] & unless) | (a[word] & when)
            if not pure:
                break
            for word in range(start, start + words):
                missed = (tape[len(formula) - 1, word - start] ^ target[word]) & real[word]
                wrong, rows = wrong + count_ones(missed), rows + count_ones(real[word])
                first, mask = word * 64 // run, -1 if run >= 64 else (1 << run) - 1
                for part in range(min(max(64 // run, 1), len(errors) - first)):
                    errors[first + part] += count_ones((missed >> (part * run)) & mask)
        if pure:
            scores.fitness[program], scores.rows[program] = wrong, rows
