"""One thread's share of a population, on its way from text to scores."""

import numpy as np

from grammarevo.evaluation.expressions import bits
from grammarevo.evaluation.expressions.compiler import compile_programs
from grammarevo.evaluation.expressions.interpreter import tape_for
from grammarevo.evaluation.expressions.scoring import (
    MOST_ERRORS,
    Scores,
    score_formulas,
)
from grammarevo.evaluation.expressions.table import Table, aligned
from grammarevo.evaluation.expressions.tuning import tune_formulas
from grammarevo.evaluation.expressions.unknowns import Tuning, workspace, write_constants
from grammarevo.programs.arrays import Integers
from grammarevo.programs.population import Population


class Batch:
    """Programs, their instructions, and a count of the work done on them."""

    def __init__(
        self, programs: Population, table: Table, tokens: np.ndarray, limit: float
    ) -> None:
        self.table, self.tokens, self.limit = table, tokens, limit
        self._tuning_node_rows = self.tuning_rows = 0
        self._compile(programs)

    def _compile(self, programs: Population) -> None:
        self.programs = programs
        self.code = compile_programs(programs.rendered, self.tokens)
        self.runnable = np.flatnonzero((self.code.sizes > 0) & (self.code.sizes <= self.limit))
        self.largest = int(self.code.sizes[self.runnable].max(initial=1))

    def solve_linear(self, table: Table) -> None:
        """Begin tuning: solve for the constants in which each formula is linear."""
        layout, count = self.programs.layout, len(self.programs)
        nodes = self.programs.rendered.constant_nodes
        kinds = self.programs.productions[nodes]
        self.tuning = Tuning(
            self.programs.values[nodes],
            layout.low[kinds],
            np.where(layout.integer, layout.low, layout.high)[kinds],
            np.zeros((count, 2)),
            np.full(count, np.inf),
            *np.zeros((2, count), np.int64),
        )
        self.plain = write_constants(self.code, self.tuning.values)
        self.space = workspace(self.largest, table.columns.dtype)
        tune_formulas(self.code, self.runnable, table, self.tuning, 0, self.space)

    def solve_again(self) -> None:
        """Drop the linear solutions, and find them in float64."""
        self._count_tuning()
        self._compile(self.programs)
        self.solve_linear(self.table)

    def _count_tuning(self) -> None:
        self.tuning_rows += int(self.tuning.rows.sum())
        self._tuning_node_rows += int(self.tuning.rows @ self.code.sizes)

    def descend(self, chosen: Integers, table: Table, passes: int) -> None:
        """End tuning: improve all the constants of the chosen programs, and write them all back."""
        tune_formulas(self.code, chosen, table, self.tuning, passes, self.space)
        self._count_tuning()
        nodes, values = self.programs.rendered.constant_nodes, self.programs.values.copy()
        values[nodes] = self.tuning.values
        self.programs = self.programs.with_values(values)
        if self.plain:
            write_constants(self.code, self.programs.values[nodes])
        else:
            self._compile(self.programs)

    def score(self, table: Table, packed: Integers | None) -> None:
        """Score the compiled programs: on the `packed` bits where that can be done."""
        count, rows, waiting = len(self.programs), self.table.rows, self.runnable
        run = bits.run_length(rows)
        width = -(-rows // run) if packed is not None or rows <= MOST_ERRORS else 0
        self.scores = Scores(
            np.full(count, np.inf), np.full((count, width), np.inf), np.zeros(count, np.int64)
        )
        if packed is not None:
            tape = np.empty((self.largest, bits.WORDS), np.int64)
            bits.score_bits(self.code, waiting, packed, run, tape, self.scores)
            waiting = waiting[self.scores.rows[waiting] == 0]
        self.rescore(waiting, table)

    def rescore(self, programs: Integers, table: Table) -> None:
        """Score these compiled programs in the precision of the table's columns."""
        if len(programs):
            tape = tape_for(self.largest, table.columns.dtype)
            outputs = aligned(1, len(table.target))[0]
            score_formulas(self.code, programs, table, tape, outputs, self.scores)

    @property
    def node_rows(self) -> int:
        """Each formula's nodes times the rows that it was really run on."""
        return self._tuning_node_rows + int(self.scores.rows @ self.code.sizes)
