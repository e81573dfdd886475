"""The royal tree at level E, as Bosman and de Jong (2004) use it."""

from grammarevo.grammars.royal_tree import perfect_tree, score

grammar = "royal_tree_e.bnf"
fitness = score
maximize = True
target = score(perfect_tree("E"))
max_depth = 5
max_size = 3906  # the largest tree of that depth, so that depth is the only limit
