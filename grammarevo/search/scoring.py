"""The score of one given program."""

from contextlib import closing
from math import isnan
from typing import Any

from grammarevo.errors import RunError
from grammarevo.evaluation.scored import NOT_A_NUMBER, Request, Scored, Scorer
from grammarevo.problems.problem import Problem
from grammarevo.programs.tree import Tree
from grammarevo.search.ask_tell import Search
from grammarevo.solving import scorer_for


def score_program(problem: Problem, tree: Tree) -> dict[str, Any]:
    """Call the fitness on a program as a run would, and `test` too if the problem has one."""
    with closing(scorer_for(Search(problem), None, None)) as scorer:
        scored = _call(scorer, tree, "fitness")
        found: dict[str, Any] = {"program": str(tree), "fitness": float(scored.fitness[0])}
        if problem.directions and scored.errors is not None:
            found["objectives"] = dict(zip(problem.directions, scored.errors[0].tolist()))
        if problem.test:
            found["test"] = float(_call(scorer, tree, "test").fitness[0])
    return found | {"solved": bool(scored.solved), "size": tree.size, "depth": tree.depth}


def _call(scorer: Scorer, tree: Tree, role: str) -> Scored:
    with closing(scorer.pieces(Request(tree.population()), [(0, 1)], role)) as pieces:
        scored = next(piece.scored for piece in pieces if piece and len(piece.scored.fitness))
    if isnan(scored.fitness[0]):
        failure = scored.failures.get(0, NOT_A_NUMBER)
        raise RunError(f"{role}() failed on this program.\n\n{failure.detail}")
    return scored
