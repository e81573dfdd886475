"""Spell a greeting."""

GREETING = "Hello world!"

grammar = "hello.bnf"
target = 0


def fitness(program: str) -> float:
    """The characters that are wrong, missing or extra."""
    return abs(len(program) - len(GREETING)) + sum(a != b for a, b in zip(program, GREETING))
