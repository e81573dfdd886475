"""The front of loss against size that a user chooses from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grammarevo.evaluation.expressions.table import HINGE
from grammarevo.search.archive import size_front
from grammarevo.tabular.formula_finishing import Finisher, log_odds_line
from grammarevo.tabular.threads import each_formula

MOST_FORMULAS = 48
NATS_A_CHOICE = 2
"""What a free choice gains by chance: a node of an evolved formula, or a term of a linear one."""


@dataclass(frozen=True)
class Formula:
    """One expression: a prediction, or the log-odds of class 1. With more classes, one for each."""

    expressions: tuple[str, ...]
    programs: tuple[str, ...]  # the same without added scaling
    size: int  # nodes, over all the expressions
    loss: float  # on training rows: mean squared error, or the sum of each expression's log loss


def finished_front(programs: Sequence[str], finisher: Finisher, refit: bool) -> list[Formula]:
    """The formulas of these programs that beat every smaller one. Of very many, an even spread."""
    shown = np.linspace(len(programs) - 1, 0, min(len(programs), MOST_FORMULAS)).astype(int)
    fitness = finisher.fitness
    formulas = each_formula(
        lambda index: _finished(programs[index], finisher, refit),
        shown,
        fitness.table.rows,
        1 if fitness.language.functions else fitness.thread_count(),
    )
    formulas = [formula for formula in formulas if math.isfinite(formula.loss)]
    sizes, losses = np.array([(each.size, each.loss) for each in formulas]).reshape(-1, 2).T
    return [formulas[index] for index in size_front(sizes, losses)]


def unbeaten_linear(
    front: Sequence[Formula], program: str, terms: int, finisher: Finisher
) -> Formula | None:
    """The formula of a linear program, if chance explains all that the front gains on it.

    On a short, noisy table a search finds curves in the noise. They push the linear formula off
    the front, although it does better on new rows.
    """
    rows = finisher.fitness.table.rows

    def cost(loss: float, choices: int) -> float:
        return rows / 2 * math.log(max(loss, finisher.exact, 1e-300)) + NATS_A_CHOICE * choices

    linear = _finished(program, finisher, refit=True)
    least = min(cost(formula.loss, formula.size) for formula in front)
    # The smallest formula of the grammar has five nodes, so a linear one pays for those too.
    unbeaten = cost(linear.loss, terms + 5 if terms else 1) <= least
    return linear if unbeaten and front[-1].loss > finisher.exact else None


def _finished(program: str, finisher: Finisher, refit: bool) -> Formula:
    fitness, table = finisher.fitness, finisher.fitness.table
    classify, target = table.metric == HINGE, table.target[: table.rows]
    nodes = fitness.language.parse(program)
    if not table.scale:
        nodes = finisher.tuned(nodes) if refit else nodes
        nodes = nodes if classify else finisher.snapped(nodes)
    outputs = fitness.outputs(nodes)
    if not np.abs(outputs).max() < 1e150:
        return Formula((program,), (program,), len(nodes), math.inf)
    line = log_odds_line(outputs, target > 0) if classify else None
    if table.scale:
        expression = finisher.scaled(program, outputs, line)
    else:
        expression = program = finisher.text(nodes, line)
    nodes = fitness.language.parse(expression)
    outputs = fitness.outputs(nodes)
    losses = np.logaddexp(0, -target * outputs) if classify else (outputs - target) ** 2
    return Formula((expression,), (program,), len(nodes), float(losses.mean()))


def combined_front(fronts: list[list[Formula]]) -> list[Formula]:
    """From every class's smallest formula on, take the step that gains most for each node."""
    if len(fronts) == 1:
        return fronts[0]
    chosen, combined = [front[0] for front in fronts], []
    while True:
        combined.append(
            Formula(
                tuple(each.expressions[0] for each in chosen),
                tuple(each.programs[0] for each in chosen),
                sum(each.size for each in chosen),
                sum(each.loss for each in chosen),
            )
        )
        steps = [
            ((other.loss - now.loss) / (other.size - now.size), place, index)
            for place, (now, front) in enumerate(zip(chosen, fronts))
            for index, other in enumerate(front)
            if other.size > now.size
        ]
        if not steps:
            return combined
        _, place, index = min(steps)
        chosen[place] = fronts[place][index]
