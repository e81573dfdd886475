"""The binary functions problem of Korkmaz and Üçoluk, as Bosman and de Jong (2004) use it.

A tree scores its number of leaves, less for each place where a function's index is not below its
children's, or a left child's is not below the right's. A leaf violates nothing.
"""

from functools import partial

from grammarevo import Problem, Tree

ETA = 0.25


def score(tree: Tree, lenient: bool) -> float:
    """The score of a subtree. Each function's index is its place in the rule."""
    children = tree.children
    if not children:
        return 1
    index = tree.choice
    functions = [child.choice for child in children if child.size > 1]
    if lenient and len(functions) < 2:
        return sum(score(child, lenient) for child in children)
    disordered = len(functions) == 2 and functions[0] >= functions[1]
    return sum(
        score(child, lenient)
        * (ETA if disordered or (child.size > 1 and child.choice <= index) else 1)
        for child in children
    )


def problem(lenient: bool = False) -> Problem:
    """With `lenient`, a function whose sibling is a leaf violates nothing either."""
    return Problem(
        "binary_functions.bnf",
        partial(score, lenient=lenient),
        takes="tree",
        maximize=True,
        target=16,
        max_depth=4,
    )
