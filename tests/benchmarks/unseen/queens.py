"""Sixteen queens, one in each column, with a single score: the attacks among them."""

from grammarevo import Grammar

SIDE = 16

grammar = Grammar.from_text(f"<board> ::= {' '.join(['<row>'] * SIDE)}\n<row> ::= GE_RANGE:{SIDE}")
target = 0


def fitness(program):
    rows = [int(row) for row in program.split()]
    lines = ({row + slope * column for column, row in enumerate(rows)} for slope in (-1, 0, 1))
    return sum(SIDE - len(taken) for taken in lines)
