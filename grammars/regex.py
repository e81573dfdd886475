"""Find a regular expression for numbers such as 7, -0.25 and 6.02e+23, from examples."""

import re
from random import Random

NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")  # labels the examples
TYPOS = ["", "", "", *"0123456789", *"+-.e" * 3, *" ,_ax"]


def draw(random: Random) -> str:
    """A number, more often than not with a typing mistake or two."""
    whole, fraction, power = (random.randrange(10 ** random.randint(1, 3)) for _ in range(3))
    sign, power_sign = random.choices(["", "", "+", "-"], k=2)
    text = f"{sign}{whole}" + random.choice(["", f".{fraction}"])
    text += random.choice(["", f"e{power_sign}{power}"])
    for _ in range(random.randint(0, 2)):
        place = random.randint(0, len(text))
        text = text[:place] + random.choice(TYPOS) + text[place + random.randint(0, 1) :]
    return text


def examples(count: int) -> list[tuple[str, bool]]:
    """Different texts, each with whether it is a number."""
    random = Random(1)
    labels: dict[str, bool] = {}
    while len(labels) < count:
        text = draw(random)
        labels[text] = NUMBER.fullmatch(text) is not None
    return list(labels.items())


EXAMPLES = examples(1_200)
TRAINING, HELD_OUT = EXAMPLES[:200], EXAMPLES[200:]

grammar = "regex.bnf"
target = 0
max_size = 150


def mistakes(program: str, labelled: list[tuple[str, bool]]) -> list[bool]:
    """For each text, whether the pattern wrongly matches it or wrongly fails to."""
    match = re.compile(program).fullmatch
    return [(match(text) is None) == is_number for text, is_number in labelled]


def fitness(program: str) -> list[bool]:
    """The mistakes on the training examples."""
    return mistakes(program, TRAINING)


def test(program: str) -> int:
    """The number of mistakes on the held-out examples."""
    return sum(mistakes(program, HELD_OUT))
