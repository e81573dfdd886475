"""From a search's program to the formula that is shown: constants refitted, snapped and rounded."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from grammarevo.evaluation.expressions import FormulaFitness, Node, fold
from grammarevo.evaluation.expressions.scoring import reference_score
from grammarevo.evaluation.expressions.table import HINGE
from grammarevo.grammar import Constant, Grammar, Production, Rule, Symbol
from grammarevo.programs.arrays import Floats
from grammarevo.programs.layout import Layout
from grammarevo.programs.population import Population
from grammarevo.tabular.formulas.default_grammar import ORDINARY, power_of_ten
from grammarevo.tabular.formulas.text import written

FREE = Constant(-9.9999999999999e99, 9.9999999999999e99, False)
NEAR = 0.01  # of a whole or half number, for a constant to be tried at it
LARGEST_NICE = 12
LARGEST_LAW = 32  # nodes; a larger formula that is not exact has no simple constants to find
ROUNDING_COST = 5e-4  # the share of the loss that shorter constants may add
LOG_ODDS_ERROR = 0.01

Nodes = list[Node]


class Finisher:
    """`exact` is the loss of a perfect fit. Only `scaled` keeps to the language of a grammar."""

    def __init__(self, fitness: FormulaFitness, exact: float) -> None:
        self.fitness, self.exact = fitness, exact
        self.calls: list[int] = []  # to be added up; appending is safe on any thread

    def loss(self, nodes: Nodes) -> float:
        """The fitness of a formula."""
        self.calls.append(1)
        return reference_score(self.fitness.outputs(nodes), self.fitness.table)

    def tuned(self, nodes: Nodes) -> Nodes:
        """The formula with its constants fitted again, but for those at whole and half numbers."""
        free = [index for index, node in enumerate(nodes) if _is_free(node)]
        if not free:
            return nodes
        layout = Layout(Grammar((Rule("formula", (Production(fold(nodes, _symbols), 1.0),)),)))
        values = [0.0, *(nodes[index].value for index in free)]
        program = Population.of(layout, [0] + [1] * len(free), values, [len(values)])
        found = self.fitness.evaluate(program, True)
        self.calls.append(1 + found.extra)
        return _with(nodes, dict(zip(free, (found.tuned or program).values[1:].tolist())))

    def snapped(self, nodes: Nodes) -> Nodes:
        """Fix each constant at a simple value, where Akaike's criterion allows the cost."""
        loss, slack = self.loss(nodes), 1 + 2 / self.fitness.table.rows
        if len(nodes) > LARGEST_LAW and loss > self.exact:
            return nodes
        for index in reversed(range(len(nodes))):
            for value in self._simple_values(nodes, index, loss):
                trial = self.tuned(_with(nodes, {index: value}))
                if (found := self.loss(trial)) <= max(loss * slack, self.exact):
                    nodes, loss = trial, found
                    break
        return nodes

    def _simple_values(self, nodes: Nodes, index: int, loss: float) -> Iterator[float]:
        if not _is_free(nodes[index]):
            return
        value, is_intercept = nodes[index].value, index == len(nodes) - 2
        if loss <= self.exact or (is_intercept and value * value < loss):
            yield 0.0
        nice = round(2 * value) / 2
        if 0 < abs(nice) <= LARGEST_NICE and abs(value - nice) < NEAR:
            yield nice
        elif loss <= self.exact and nodes[index + 1 : index + 2] != [Node("operation", "power", 2)]:
            yield 1.0  # of two constants that only act together, one can go

    def text(self, nodes: Nodes, line: tuple[float, float] | None) -> str:
        """A formula's tidy text, with few digits. A slope and an intercept go into its weights."""
        if line:
            weights = {index: line[0] * nodes[index].value for index in _weights(nodes)}
            weights[len(nodes) - 2] += line[1]
            nodes = _with(nodes, weights)
        outputs = self.fitness.outputs(nodes)
        free = [index for index, node in enumerate(nodes) if _is_free(node)]

        def outputs_with(values: list[float]) -> Floats:
            return self.fitness.outputs(_with(nodes, dict(zip(free, values))))

        values = self._rounded([nodes[at].value for at in free], outputs, outputs_with)
        return written(_with(nodes, dict(zip(free, values))), self.fitness.names)

    def scaled(self, program: str, outputs: Floats, line: tuple[float, float] | None) -> str:
        """A program of any grammar, as it is, with a slope and an intercept of few digits."""

        def outputs_with(values: Sequence[float]) -> Floats:
            return values[0] * outputs + values[1]

        line = line or self.fitness.line(outputs)
        slope, intercept = self._rounded(line, outputs_with(line), outputs_with)
        return self.fitness.scaled(program, (slope, intercept))

    def _rounded(
        self,
        values: Sequence[float],
        outputs: Floats,
        outputs_with: Callable[[list[float]], Floats],
    ) -> list[float]:
        """Log-odds need a fixed precision, and predictions need one far below their error."""
        table = self.fitness.table
        allowed = LOG_ODDS_ERROR**2
        if table.metric != HINGE:
            allowed = max(reference_score(outputs, table) * ROUNDING_COST, self.exact / 4)
        for digits in 4, 6, 8, 10, 12, 17:
            rounded = [float(f"{value:.{digits}g}") for value in values]
            self.calls.append(1)
            with np.errstate(all="ignore"):
                if np.mean((outputs_with(rounded) - outputs) ** 2) <= allowed:
                    break
        return rounded


def _is_free(node: Node) -> bool:
    """Small whole and half numbers stay as they are, and so do the units of extreme columns."""
    if node.kind != "number" or (abs(node.value) <= LARGEST_NICE and node.value % 0.5 == 0):
        return False
    is_power = 0 < node.value < math.inf and node.value == power_of_ten(node.value)
    return ORDINARY[0] < node.value < ORDINARY[1] or not is_power


def _symbols(node: Node, parts: list[tuple[Symbol, ...]]) -> tuple[Symbol, ...]:
    """A subtree as a grammar's alternative, with a constant for each free number."""
    if node.arity:
        listed = [symbol for part in parts for symbol in (*part, ",")]
        return f"{node.value}(", *listed[:-1], ")"
    if node.kind == "column":
        return (f"x[{node.value}]",)
    return (FREE if _is_free(node) else repr(node.value),)


def _with(nodes: Nodes, values: dict[int, float]) -> Nodes:
    return [Node("number", values[at]) if at in values else node for at, node in enumerate(nodes)]


def _weights(nodes: Nodes) -> list[int]:
    """Where the weight of each term of a sum is; the intercept is one."""
    places = count()

    def weights(node: Node, parts: list[list[int]]) -> list[int]:
        place = next(places)
        if node.kind == "number":
            return [place]
        return parts[0] + parts[1] if node.value == "add" else parts[0] if parts else []

    return fold(nodes, weights)
