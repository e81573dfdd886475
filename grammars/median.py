"""Write a Python function that returns the median of three integers."""

from grammarevo.grammars._synthesis import Task, integers

task = Task(
    draw=lambda random: integers(random, 3),
    answer=lambda *numbers: sorted(numbers)[1],
    training_cases=100,
    worst_error=1,
)
problem = task.problem({"parameters": ["a, b, c"], "input": ["a", "b", "c"]})
