"""What the program synthesis problems share. They are from PSB1 (Helmuth and Spector, 2015)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from random import Random
from typing import Any

from grammarevo import Problem

LARGEST = 1_000_000
Case = tuple[tuple[Any, ...], int]  # the arguments, and the right answer


def clip(number: int) -> int:
    """Keeps repeated multiplication from making numbers of any length."""
    return number if -LARGEST <= number <= LARGEST else LARGEST if number > 0 else -LARGEST


def define(program: str) -> Callable[..., int]:
    """The function that a program's text defines."""
    names: dict[str, Any] = {"clip": clip, "repeat": repeat}
    exec(program, names)
    return names["solution"]


@dataclass(frozen=True)
class Task:
    """A function to be found from examples of what it does."""

    draw: Callable[[Random], tuple[Any, ...]]  # the arguments of one case
    answer: Callable[..., int]
    training_cases: int  # ten times as many are held out
    worst_error: int  # an error is the distance from the answer, up to this: 1 is right or wrong

    def cases(self, held_out: bool = False) -> list[Case]:
        """Always the same cases. No arguments occur twice, within the two sets or across them."""
        random, count = Random(1), self.training_cases
        drawn: dict[tuple[Any, ...], None] = {}
        while len(drawn) < (11 * count if held_out else count):
            drawn[self.draw(random)] = None
        return [(each, self.answer(*each)) for each in list(drawn)[count if held_out else 0 :]]

    def fitness(self, program: str, cases: Sequence[Case]) -> list[int]:
        """The error on each case."""
        solution, worst = define(program), self.worst_error
        distances = [abs(solution(*arguments) - answer) for arguments, answer in cases]
        return [distance if distance < worst else worst for distance in distances]

    def test(self, program: str) -> int:
        """How many held-out cases the program gets wrong."""
        return sum(map(bool, self.fitness(program, self.cases(held_out=True))))

    def problem(self, rules: Mapping[str, Sequence[str]]) -> Problem:
        """`rules` give the grammar this task's parameters."""
        return Problem(
            Path(__file__).with_name("synthesis.pybnf"),
            self.fitness,
            rules=rules,
            cases=self.cases(),
            test=self.test,
            target=0,
            max_size=200,
            max_depth=40,  # Python refuses more than 20 nested loops, and each takes three levels
            language="python",
        )


def integers(random: Random, count: int) -> tuple[int, ...]:
    """Numbers from -100 to 100. One case in four picks among a few of them, to have ties."""
    numbers = [random.randint(-100, 100) for _ in range(count)]
    return tuple(random.choices(numbers, k=count) if random.random() < 0.25 else numbers)
