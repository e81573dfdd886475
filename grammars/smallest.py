"""Write a Python function that returns the smallest of four integers."""

from grammarevo.grammars._synthesis import Task, integers

task = Task(draw=lambda random: integers(random, 4), answer=min, training_cases=100, worst_error=1)
problem = task.problem({"parameters": ["a, b, c, d"], "input": ["a", "b", "c", "d"]})
