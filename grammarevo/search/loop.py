"""The one loop. It owns the budget, the cache and the record of a run."""

from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

import numpy as np

from grammarevo.evaluation.compiled import MOST_TUNING, CompiledFitness, first_batch
from grammarevo.evaluation.scored import Request, Scored
from grammarevo.programs.layout import layout_of
from grammarevo.programs.model import base_model
from grammarevo.programs.population import Population
from grammarevo.programs.scores import Scores
from grammarevo.search.archive import Contenders, Front
from grammarevo.search.budget import Budget
from grammarevo.search.cache import ScoreCache
from grammarevo.search.finishing import Finishing
from grammarevo.search.generation import Generation
from grammarevo.search.ledger import Ledger
from grammarevo.search.settings import prepare
from grammarevo.search.starting import make_algorithm

RETEST_SHARE = 0.2
FIRST_CALLS = 100


class Loop:
    """A driver calls `step` until it is `done`, and `record`s the results of each request."""

    evaluates = False
    """Whether the driver scores requests with an evaluator, rather than being told the scores."""

    def __init__(self, subject: Any, fitness: Any, keywords: Mapping[str, Any]) -> None:
        self.started = monotonic()
        self.problem, self.settings = prepare(subject, fitness, keywords)
        problem, settings = self.problem, self.settings
        self.caller, self.signs = problem.caller(), problem.signs
        self.rng = np.random.default_rng(settings.seed)
        self.base = base_model(layout_of(problem.grammar), problem.max_size, problem.max_depth)
        self.compiled = isinstance(problem.fitness, CompiledFitness)
        self.algorithm = make_algorithm(problem, settings, self.base, self.rng, self.evaluates)
        self.setup = self.algorithm.setup
        none = self.setup.initial.none()
        width = self.setup.objectives
        self._no_front = Front(none, Scores(np.empty(0), np.empty((0, width))))
        noisy = Contenders.empty(none, self.setup.by_tree, width)
        self.ledger = Ledger(noisy if problem.noisy else self._no_front)
        self.budget, self.cache = Budget.of(settings, problem.noisy), ScoreCache()
        self.current: Generation | None = None
        self.retesting = False
        self.stop_reason: str | None = None
        self.checked: float | None = None  # the winner's cost when it was scored once more
        self.done = False
        self.notices: list[str] = []  # news for the screen, in plain text
        self.save_error: str | None = None
        self.extendable = True  # so far, a run with a larger budget would have been the same
        self.before_ending: Callable[[], Any] = lambda: None  # called at the last such moment
        self.strays: list[tuple[Population, Scored]] = []  # scored out of turn as the run stopped
        self._finishing: Finishing | None = None

    def stop(self, reason: str = "callback") -> None:
        """End the search. Unless it was interrupted, the winner is still shrunk and checked."""
        self.stop_reason = reason if reason == "interrupted" else self.stop_reason or reason
        if reason == "interrupted":
            if not self._finishing:
                self._begin_finishing()
            self.done = True

    @property
    def seconds(self) -> float:
        """The time since the run began."""
        return monotonic() - self.started

    def step(self) -> Request | None:
        """Move on by at most one generation. Return the programs that need a call, if any do."""
        if self.current and self.current.complete and (self._finishing or not self.stop_reason):
            self._close(self.current)
            return None
        if not self._finishing and self._should_stop():
            self._begin_finishing()
        if self._finishing and self._out_of_time():
            self.done = True
        if not self.done and not self.current:
            self._open()
        if self.done or not self.current:
            return None
        self.ledger.evaluations += self.current.skip_known(self.left())
        if self.current.complete or self.left() <= 0:
            self.done = bool(self._finishing) and not self.current.complete
            return None
        waiting = self.current.waiting(self.left())
        repeats = len(self.current.programs) - self.current.counted - len(waiting)
        spare = min(self.left() - repeats, 1 << 40) * self.setup.tunes_constants
        if self.extendable and self._budget_shapes(len(waiting), spare, self.current):
            self._end_extendable()
        tuning = 0 if self._checking else int(max(spare, 0))
        upcoming = () if self._finishing else self.algorithm.upcoming
        return Request(waiting, self.current.cases, tuning, upcoming)

    def record(self, scored: Scored) -> bool:
        """Take the next results for the open request. Say whether to go on with it."""
        generation, ledger = self.current, self.ledger
        if generation and len(scored.fitness):
            ledger.count_calls(scored, generation)
            ledger.evaluations += generation.record(scored, self.signs, self.cache)
            if scored.solved and not self._checking:
                last = np.array([generation.counted - 1])
                self._propose(
                    generation.programs.take(last), generation.scores(self.cache).take(last)
                )
                return False
        return not self.done and not self._out_of_time()

    def archive(self) -> Front | Contenders:
        """The archive, with what has been scored of the open generation."""
        generation = self.current
        if not generation or generation.cases is not None or self._checking:
            return self.ledger.archive
        scores = generation.scores(self.cache)
        return self.ledger.archive.add(generation.programs, scores, self.setup.objectives)

    def winner(self) -> Front:
        """The best program alone, or none."""
        front = self.ledger.solution or self.archive().front()
        last = np.arange(len(front.programs))[-1:]
        return Front(front.programs.take(last), front.scores.take(last))

    def left(self) -> float:
        """The evaluations that may still be made."""
        return self.budget.left(self.ledger.evaluations, self._finishing is not None)

    def _mark(self, programs: Population, scores: Scores) -> None:
        front = self.ledger.solution or self.archive().front()
        self.ledger.mark(front, programs, scores, self.seconds, float(self.signs[0]))

    def _budget_shapes(self, waiting: int, spare: float, generation: Generation) -> bool:
        """Whether the budget changes a batch that is scored as one, and so perhaps its scores."""
        if not self.compiled and self.problem.takes != "batch":
            return False
        full = len(generation.fresh) - generation.called
        if isinstance(self.problem.fitness, CompiledFitness):
            size = self.problem.fitness.batch_size
            waiting, full = first_batch(waiting, size), first_batch(full, size)
        return waiting != full or (self.setup.tunes_constants and spare < full * (MOST_TUNING + 1))

    def _end_extendable(self) -> None:
        if self.extendable:
            self.before_ending()
            self.extendable = False

    @property
    def _checking(self) -> bool:
        return self._finishing is not None and self._finishing.checking

    def _out_of_time(self) -> bool:
        # Start-up can outlast a short limit, and a run with no result at all helps nobody.
        begun = self.ledger.fitness_calls > 0 or self.ledger.generations > 0
        return begun and self.seconds >= self.budget.deadline(self._finishing is not None)

    def _should_stop(self) -> bool:
        if self.ledger.solution:
            self.stop_reason = "solved"
        elif self.ledger.exhausted:
            self.stop("exhausted")
        elif self.left() <= 0:
            self.stop("evaluations")
        elif self._out_of_time():
            self.stop("time")
        return self.stop_reason is not None

    def _open(self) -> None:
        cases, archive = None, self.ledger.archive
        self.retesting = not self._finishing and self.ledger.retests_owed >= 2
        if self._finishing:
            programs = next(self._finishing.batches, None)
            if programs is None:
                self.done = True
                return
        elif self.retesting and isinstance(archive, Contenders):
            programs = archive.retests(int(self.ledger.retests_owed))
        else:
            programs, cases = self.algorithm.ask(), self.algorithm.cases
            if not len(programs):
                self.ledger.exhausted = True
                return
        if self.cache.full:
            self.cache = ScoreCache()
        unrepeatable = self.problem.noisy or self.problem.takes == "batch" or cases is not None
        cached = (
            self.settings.cache
            and self.algorithm.repeats
            and not (unrepeatable or self.setup.tunes_constants or self._finishing)
        )
        cache = self.cache if cached else None
        self.current = Generation.open(programs, cases, cache, self.setup.by_tree)

    def _close(self, generation: Generation) -> None:
        ledger, scores = self.ledger, generation.scores(self.cache)
        self.current = None
        if self._checking:
            self.checked = float(scores.costs[0])
            return
        if generation.cases is None:
            ledger.archive = ledger.archive.add(generation.programs, scores, self.setup.objectives)
        if self._finishing:
            return
        if self.retesting:
            ledger.retests_owed = 0
            self._prove()
            return
        ledger.invalid += len(generation.rows) - int(np.count_nonzero(generation.programs.sizes))
        ledger.generations += 1
        if (ledger.generations - 1) % ledger.stride == 0:
            self._mark(generation.programs, scores)
        ledger.require_a_score(
            ledger.good_calls > 0, min(self.settings.population or FIRST_CALLS, FIRST_CALLS)
        )
        if self.problem.noisy and len(ledger.archive.programs):
            ledger.retests_owed += RETEST_SHARE * len(generation.programs)
        if not ledger.solution:
            self.algorithm.tell(generation.programs, scores)

    def _propose(self, program: Population, scores: Scores) -> None:
        """Take a program that solves the problem. A later one must be smaller and no worse."""
        ledger, held = self.ledger, self.ledger.solution
        if held and (
            scores.costs[0] > held.scores.costs[0] + 1e-12
            or program.sizes[0] >= held.programs.sizes[0]
        ):
            return
        ledger.solution = self._no_front.add(program, scores, self.setup.objectives)
        ledger.solved_at = ledger.solved_at or ledger.evaluations
        if self._finishing and self.current:  # the rest are versions of a program now outdone
            ledger.archive, self.current = self.archive(), None

    def _prove(self) -> None:
        """A noisy fitness reaches the target only when its mean does so beyond doubt."""
        archive, target = self.ledger.archive, self.problem.target
        if isinstance(archive, Contenders) and target is not None and not self.problem.solved:
            winner, goal = self.winner(), target * self.signs[0]
            if archive.proven(goal) and winner.scores.costs[0] <= goal:
                self._propose(winner.programs, winner.scores)

    def _begin_finishing(self) -> None:
        self._end_extendable()
        generation, ledger = self.current, self.ledger
        ledger.archive, self.current = self.archive(), None
        if generation and generation.counted:
            ledger.invalid += int((generation.rows[: generation.counted] < 0).sum())
            self._mark(generation.programs, generation.scores(self.cache))
        while self.strays and not ledger.solution:
            programs, scored = self.strays.pop(0)
            self.current = Generation.open(programs, None, None, self.setup.by_tree)
            self.record(scored)
            ledger.archive, self.current = self.archive(), None
        if ledger.solution and self.stop_reason != "interrupted":
            self.stop_reason = "solved"
        self._finishing = Finishing(self)
