"""Write a Python function that counts the odd numbers in a sequence."""

from random import Random

from grammarevo.grammars._synthesis import Task


def draw(random: Random) -> tuple[tuple[int, ...]]:
    """Up to 50 numbers from -1,000 to 999. Some cases are short, and some all odd or all even."""
    length = random.randint(0, random.choice([2, 50, 50, 50]))
    odd_share = random.choice([0, 1, random.random(), random.random()])
    halves = [random.randrange(-500, 500) for _ in range(length)]
    return (tuple(2 * half + (random.random() < odd_share) for half in halves),)


task = Task(
    draw=draw,
    answer=lambda numbers: sum(number % 2 for number in numbers),
    training_cases=200,
    worst_error=1_000,
)
problem = task.problem(
    {
        "parameters": ["numbers"],
        "input": ["len(numbers)", "(numbers[<number> % len(numbers)] if numbers else 0)"],
        "sequence": ["numbers", "numbers[<number>:]", "numbers[:<number>]", "range(<number>)"],
        "turns": ["100"],
    }
)
