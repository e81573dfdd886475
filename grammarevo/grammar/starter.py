"""The commented grammar and problem module that `grammarevo new` writes."""

from pathlib import Path

from grammarevo.errors import InputError
from grammarevo.grammar.writer import quote

_GRAMMAR = """\
# The programs that the search may write. The first rule is the start.
# <name> is replaced by one of its rule's alternatives, which | separates. The rest is plain text.
# Put text in quotes to keep |, # or <...> as it is. "" is empty text.
# The quotes themselves are dropped. For a quote mark in the program, write \\' or \\".

# A weight such as @3 says how likely an alternative is at first. Weights are optional.
<expression> ::= (<expression> <operator> <expression>) @2
               | <value> @3

<operator>   ::= + | - | *

# <int:1..5> is a whole number in that range. <float:-1..1> would be a real one.
<value>      ::= x | <int:1..5>
"""

_PROBLEM = '''\
"""Find a formula that fits some points. Change the grammar and `fitness` to make it your own."""

grammar = {grammar}  # relative to this file
target = 0  # optional: stop at this fitness
max_size = 100  # optional: the most nodes in a program's derivation

POINTS = [(x, x * x + 2 * x + 3) for x in range(-5, 6)]


def fitness(program: str) -> float:
    """Score a program, such as "(x * 2)". Lower is better, unless you set `maximize = True`."""
    formula = eval("lambda x: " + program)
    return sum(abs(formula(x) - y) for x, y in POINTS)
'''


def write_starter(name: str) -> tuple[Path, Path]:
    """Write NAME.bnf and NAME.py, or neither, and return their paths."""
    stem = name.removesuffix(".py").removesuffix(".bnf")
    if stem.replace("\\", "/").rpartition("/")[2].strip() in ("", ".", ".."):
        raise InputError(f"{name!r} is not a file name. Try: grammarevo new my_problem")
    grammar, problem = Path(f"{stem}.bnf"), Path(f"{stem}.py")
    written: list[Path] = []
    try:
        grammar.parent.mkdir(parents=True, exist_ok=True)
        for path, text in ((grammar, _GRAMMAR), (problem, _PROBLEM)):
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text.format(grammar=quote(grammar.name)))
    except OSError as error:
        for path in written:
            path.unlink()
        raise InputError(
            f"{error.filename or name}: {error.strerror}. Nothing was written. Choose another name."
        ) from None
    return grammar, problem
