"""The binary functions problem of Korkmaz and Üçoluk, as Bosman and de Jong (2004) use it.

A tree scores its number of leaves, less for each place where a function's index is not below its
children's, or a left child's is not below the right's. A leaf violates nothing.
"""

from grammarevo import Tree

ETA = 0.25

grammar = "binary_functions.bnf"
takes = "tree"
maximize = True
target = 16
max_depth = 4


def fitness(tree: Tree) -> float:
    """The score of a subtree. Each function's index is its place in the rule."""
    children = tree.children
    if not children:
        return 1
    index = tree.choice
    functions = [child.choice for child in children if child.size > 1]
    disordered = len(functions) == 2 and functions[0] >= functions[1]
    return sum(
        fitness(child) * (ETA if disordered or (child.size > 1 and child.choice <= index) else 1)
        for child in children
    )
