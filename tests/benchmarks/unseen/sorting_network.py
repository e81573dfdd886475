"""A network of at most 14 comparators that sorts six wires. The fewest possible is 12."""

from itertools import combinations

from grammarevo import Grammar

WIRES = 6
# By the zero-one principle, it is enough to sort every row of bits. A wire holds one bit of each.
INPUTS = [sum(1 << row for row in range(64) if row >> wire & 1) for wire in range(WIRES)]

grammar = Grammar.from_text(
    "<network> ::= <pair> | <pair> <network>",
    rules={"pair": [f"{low}{high}" for low, high in combinations(range(WIRES), 2)]},
)
target = 0
max_size = 28


def fitness(program):
    wires = list(INPUTS)
    for pair in program.split():
        low, high = int(pair[0]), int(pair[1])
        wires[low], wires[high] = wires[low] & wires[high], wires[low] | wires[high]
    unsorted = 0
    for wire in range(WIRES - 1):
        unsorted |= wires[wire] & ~wires[wire + 1]
    return [unsorted >> row & 1 for row in range(64)]
