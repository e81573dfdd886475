"""One thread's share of a population, on its way from text to scores."""

import numpy as np

from grammarevo.evaluation.expressions import bits
from grammarevo.evaluation.expressions.compiler import Code, compile_programs
from grammarevo.evaluation.expressions.interpreter import tape_for
from grammarevo.evaluation.expressions.scoring import (
    MOST_ERRORS,
    Tally,
    score_formulas,
)
from grammarevo.evaluation.expressions.table import Table, aligned
from grammarevo.evaluation.expressions.tuning import tune_formulas
from grammarevo.evaluation.expressions.unknowns import Tuning, tuning_of, workspace, write_constants
from grammarevo.programs.arrays import Integers
from grammarevo.programs.kernels import brief
from grammarevo.programs.population import Population


class Batch:
    """Programs, their instructions, and a count of the work done on them."""

    def __init__(
        self, programs: Population, table: Table, tokens: np.ndarray, limit: float
    ) -> None:
        self.table, self.tokens, self.limit = table, tokens, limit
        self._tunings: list[tuple[Tuning, Code]] = []
        self._compile(programs)

    def _compile(self, programs: Population) -> None:
        self.programs = programs
        self.code = compile_programs(programs.rendered, self.tokens)
        self.runnable, self.largest = _runnable(self.code.sizes, float(self.limit))

    def solve_linear(self, table: Table) -> None:
        """Begin tuning: solve for the constants in which each formula is linear."""
        self.tuning = tuning_of(self.programs)
        self._tunings.append((self.tuning, self.code))
        self.plain = write_constants(self.code, self.tuning.values)
        self.space = workspace(self.largest, table.columns.dtype)
        tune_formulas(self.code, self.runnable, table, self.tuning, 0, self.space)

    def solve_again(self) -> None:
        """Drop the linear solutions, and find them in float64."""
        self._compile(self.programs)
        self.solve_linear(self.table)

    def descend(self, chosen: Integers, table: Table, passes: int) -> None:
        """End tuning: improve all the constants of the chosen programs, and write them all back."""
        tune_formulas(self.code, chosen, table, self.tuning, passes, self.space)
        nodes = self.programs.rendered.constant_nodes
        self.programs = self.programs.with_constants(nodes, self.tuning.values)
        if self.plain:
            write_constants(self.code, self.tuning.values)
        else:
            self._compile(self.programs)

    def score(self, table: Table, packed: Integers | None) -> None:
        """Score the compiled programs: on the `packed` bits where that can be done."""
        count, rows, waiting = len(self.programs), self.table.rows, self.runnable
        run = bits.run_length(rows)
        width = -(-rows // run) if packed is not None or rows <= MOST_ERRORS else 0
        self.scores = Tally(np.empty(count), np.empty((count, width)), np.empty(count, np.int64))
        _unscored(self.scores)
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
    def tuning_rows(self) -> int:
        """The rows run while tuning, over all the programs."""
        return sum(int(tuning.rows.sum()) for tuning, _ in self._tunings)

    @property
    def node_rows(self) -> int:
        """Each formula's nodes times the rows that it was really run on."""
        in_tuning = sum(int(tuning.rows @ code.sizes) for tuning, code in self._tunings)
        return in_tuning + int(self.scores.rows @ self.code.sizes)


@brief
def _runnable(sizes: Integers, limit: float) -> tuple[Integers, int]:
    """The formulas that were compiled and are within the limit, and the largest of their sizes."""
    programs, count, largest = np.empty(len(sizes), np.int64), 0, 1
    for program, size in enumerate(sizes):
        if 0 < size <= limit:
            programs[count], count, largest = program, count + 1, max(largest, size)
    return programs[:count], largest


@brief
def _unscored(scores: Tally) -> None:
    for program in range(len(scores.fitness)):
        scores.fitness[program], scores.rows[program] = np.inf, 0
        for group in range(scores.errors.shape[1]):
            scores.errors[program, group] = np.inf
