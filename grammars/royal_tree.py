"""The royal tree of Punch, Zongker and Goodman (1996) at level C, as Kim, Kang and Ahn use it.

A program is a tree in prefix order. The perfect tree of a level has that letter at its root, and
perfect trees of the level below as its children.
"""

LEVELS = {"x": 0, "A": 1, "B": 2, "C": 3, "D": 4, "E": 5}  # also each letter's arity
FULL, PARTIAL, PENALTY, COMPLETE = 2, 1, 1 / 3, 2


def score(program: str) -> float:
    """A tree's score: 4, 32, 384, 6,144 and 122,880 for the perfect trees A to E."""
    subtrees: list[tuple[int, float, bool]] = []  # level, score, perfect
    for letter in reversed(program.split()):
        level = LEVELS[letter]
        if not level:
            subtrees.append((0, 1.0, True))
            continue
        total, perfect = 0.0, True
        for _ in range(level):
            below, value, whole = subtrees.pop()
            if below == level - 1 and whole:
                total += FULL * value
            else:
                total += (PARTIAL if below == level - 1 else PENALTY) * value
                perfect = False
        subtrees.append((level, COMPLETE * total if perfect else total, perfect))
    return subtrees[0][1]


def perfect_tree(top: str) -> str:
    """The text of the perfect tree with this letter at its root."""
    tree = "x"
    for letter in list(LEVELS)[1 : LEVELS[top] + 1]:
        tree = " ".join([letter] + [tree] * LEVELS[letter])
    return tree


PERFECT = perfect_tree("C")
PERFECT_SCORE = score(PERFECT)

grammar = "royal_tree.bnf"


def fitness(program: str) -> float:
    """The distance from the perfect tree's score."""
    return abs(PERFECT_SCORE - score(program))


def solved(program: str) -> bool:
    """A taller, imperfect tree can score the same, so only the perfect tree itself will do."""
    return program == PERFECT
