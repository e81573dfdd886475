"""How an algorithm's probabilities move during a run."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from typing import Any

from grammarevo.comparison.variants import Algorithms, read_variants
from grammarevo.errors import InputError, one_of
from grammarevo.models.learned import ProbabilityTable
from grammarevo.search.ask_tell import Search, run_of
from grammarevo.search.result import Result
from grammarevo.search.settings import problem_of
from grammarevo.solving import solve

MOST_SNAPSHOTS = 200


@dataclass(frozen=True)
class Snapshot:
    """The model that a generation left."""

    generation: int
    evaluations: int
    tables: list[ProbabilityTable]


@dataclass(eq=False)
class Trace:
    """A callback for `solve` that keeps the model's tables, for some rules or for all.

    A long run is thinned evenly, but the generations in `keep` always stay.
    """

    rules: Collection[str] = ()
    keep: Collection[int] = ()
    snapshots: list[Snapshot] = field(default_factory=list)
    result: Result | None = None
    _stride: int = 1

    def __call__(self, search: Search) -> None:
        if self._due(search.generation):
            self._add(search.generation, search.evaluations, run_of(search).algorithm.learned()[1])
        if len(self.snapshots) > MOST_SNAPSHOTS + len(self.keep):
            self._stride *= 2
            self.snapshots = [each for each in self.snapshots if self._due(each.generation)]

    def finish(self, result: Result) -> None:
        """End with the run's last model, which thinning may have passed over."""
        self.result = result
        if not self.snapshots or self.snapshots[-1].generation < result.generations:
            self._add(result.generations, result.evaluations, result.tables)

    def to_dict(self) -> dict[str, Any]:
        """The run's summary, with its snapshots."""
        summary = self.result.to_dict() if self.result else {}
        return summary | {"snapshots": [asdict(each) for each in self.snapshots]}

    def _due(self, generation: int) -> bool:
        return (generation - 1) % self._stride == 0 or generation in self.keep

    def _add(self, generation: int, evaluations: int, tables: list[ProbabilityTable]) -> None:
        tables = [table for table in tables if not self.rules or table.rule in self.rules]
        self.snapshots.append(Snapshot(generation, evaluations, tables))


def trace(
    problem: Any,
    fitness: Callable[..., Any] | None = None,
    *,
    algorithms: Algorithms = "cdpmbge",
    only: Collection[str] = (),
    keep: Collection[int] = (),
    **keywords: Any,
) -> dict[str, Trace]:
    """Run each algorithm once, and trace the rules in `only`, or all. Ctrl-C ends the last run.

    The other arguments are those of `solve`, and `algorithms` is as in `compare`.
    """
    problem = problem_of(problem, fitness, keywords)
    choosing = [rule.name for rule in problem.grammar.rules if len(rule.productions) > 1]
    if not choosing:
        raise InputError("No rule of this grammar has a choice, so there is nothing to trace.")
    rules = [one_of("A traced rule", name.strip("<>"), choosing) for name in only]
    traces = {}
    for label, own in read_variants(algorithms, keywords).items():
        traces[label] = Trace(rules, keep)
        theirs = own.pop("callbacks", ())
        callbacks = [traces[label], *([theirs] if callable(theirs) else theirs)]
        result = solve(problem, callbacks=callbacks, **own)
        traces[label].finish(result)
        if result.stop_reason == "interrupted":
            break
    return traces
