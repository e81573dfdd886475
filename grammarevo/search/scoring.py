"""The score of one given program."""

import json
from math import isnan
from typing import Any

from grammarevo.errors import RunError
from grammarevo.evaluation.function import Caller
from grammarevo.evaluation.scored import NOT_A_NUMBER, Scored
from grammarevo.programs.tree import Tree
from grammarevo.search.problem import Problem


def score_program(problem: Problem, tree: Tree) -> dict[str, Any]:
    """Call the fitness on a program, and `test` too if the problem has one."""
    scored = _call(problem.caller(), tree, "The fitness")
    found: dict[str, Any] = {"program": str(tree), "fitness": float(scored.fitness[0])}
    if problem.directions and scored.errors is not None:
        found["objectives"] = dict(zip(problem.directions, scored.errors[0].tolist()))
    if problem.test:
        held_out = Caller(problem.test, aggregate=problem.aggregate)
        found["test"] = float(_call(held_out, tree, "test").fitness[0])
    return found | {"solved": bool(scored.solved), "size": tree.size, "depth": tree.depth}


def without_infinities(score: dict[str, Any]) -> dict[str, Any]:
    """A score for JSON, which has only null for a number that is not finite."""
    return json.loads(json.dumps(score), parse_constant=lambda _: None)


def _call(caller: Caller, tree: Tree, what: str) -> Scored:
    scored = caller.call(caller.arguments(tree.population()))
    if caller.interrupted:
        raise KeyboardInterrupt
    if isnan(scored.fitness[0]):
        failure = scored.failures.get(0, NOT_A_NUMBER)
        raise RunError(f"{what} failed on this program.\n\n{failure.detail}")
    return scored
