"""`compare`: several algorithms on one problem, each with the same seeds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from grammarevo.algorithms import ALGORITHMS
from grammarevo.comparison import statistics
from grammarevo.comparison.statistics import Contrast, Design, Summary
from grammarevo.comparison.trial_log import TrialLog
from grammarevo.comparison.trials import MOST_TRIALS, Job, Plan, Trial, make_plan, run_job
from grammarevo.comparison.variants import Algorithms, read_variants
from grammarevo.errors import InputError, RunError, whole_number
from grammarevo.evaluation.workers.pool import worker_count
from grammarevo.evaluation.workers.spreading import spread_calls
from grammarevo.grammar.diagnostics import join_diagnostics
from grammarevo.problems.problem import Problem
from grammarevo.search.settings import problem_of
from grammarevo.storage.changes import plain_data
from grammarevo.storage.formats import as_csv, without_infinities

FIRST_RUNS = 3  # if this many have failed, and one of each algorithm, the rest would too

Watcher = Callable[[Sequence[Trial], int], Any]
"""Takes the runs finished so far, and the number planned."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """Every finished run, each algorithm's summary, and the tests between the algorithms."""

    problem: str
    maximize: bool
    summaries: list[Summary]
    contrasts: list[Contrast]
    runs: list[Trial]
    planned: int
    swept: list[str]  # the names of the swept settings
    baselines: dict[str, float]  # the problem's own test scores to beat, over the same sweep
    notes: list[str]

    @property
    def interrupted(self) -> bool:
        """Whether some of the planned runs are missing."""
        return len(self.runs) < self.planned

    def __getitem__(self, algorithm: str) -> Summary:
        return {summary.algorithm: summary for summary in self.summaries}[algorithm]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. JSON has no NaN or infinity, so those are None."""
        data = asdict(replace(self, runs=[]))
        runs = [
            {name: value for name, value in vars(run).items() if name != "curve"}
            for run in self.runs
        ]
        for run in runs:
            run["settings"] = plain_data(run["settings"])
        return without_infinities(data | {"runs": runs, "interrupted": self.interrupted})

    def to_csv(self) -> str:
        """A row for each run."""
        rows = self.to_dict()["runs"]
        for row in rows:
            row |= {f"setting_{name}": value for name, value in row.pop("settings").items()}
        return as_csv(rows)

    def curves(self) -> dict[str, list[Any]]:
        """For each algorithm, each run's best fitness against evaluations."""
        groups = _by_algorithm([each.algorithm for each in self.summaries], self.runs)
        curves = {label: [run.curve for run in runs if run.curve] for label, runs in groups.items()}
        return {label: each for label, each in curves.items() if each}

    def __repr__(self) -> str:
        labels = [summary.algorithm for summary in self.summaries]
        return f"Comparison(problem={self.problem!r}, algorithms={labels}, runs={len(self.runs)})"

    def __rich__(self) -> Any:
        from grammarevo.display.comparison import comparison_view

        return comparison_view(self)

    def _repr_html_(self) -> str:
        from grammarevo.display.notebook import html_of

        return html_of(self)


def compare(
    problem: Any,
    fitness: Callable[..., Any] | None = None,
    *,
    algorithms: Algorithms = tuple(ALGORITHMS),
    runs: int = 10,
    seed: int = 1,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    progress: Watcher | None = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    **keywords: Any,
) -> Comparison:
    """Run each algorithm with `runs` seeds, from `seed` up, and compare what they find.

    The problem and the keywords are those of `solve`. An algorithm may carry its own keywords, as
    in "cdpmbge:parent=literal". `settings` go to a module's `problem` function; so does each
    combination of the values in `sweep`, for every seed.

    Runs go to a Dask `cluster`, or to `workers` processes, by default one a core; with 1, they are
    made in this one. Each is saved in the folder `out`, if given, as it finishes. Ctrl-C returns
    the finished runs.
    """
    if resume and out is None:
        raise InputError("resume needs out, the folder of the comparison to go on with.")
    processes = worker_count(-1 if workers is None and cluster is None else workers, cluster)
    first = whole_number("seed", seed, 0)
    seeds = range(first, first + whole_number("runs", runs, 1, MOST_TRIALS))
    if fitness is not None:
        problem = problem_of(problem, fitness, keywords)
    variants = read_variants(algorithms, keywords)
    plan = make_plan(problem, variants, settings or {}, sweep or {})
    jobs = plan.jobs(seeds)
    with TrialLog(None if out is None else Path(out), plan, resume) as log:
        done = {job: log.saved[job] for job in jobs if job in log.saved}
        processes = min(processes or 1, len(jobs) - len(done))
        spread = {"workers": processes if processes > 1 else None, "cluster": cluster}
        try:
            _run(plan, jobs, done, log, progress, spread)
        except KeyboardInterrupt:
            if not done:
                raise
        comparison = _conclude(plan, [done[job] for job in jobs if job in done], len(jobs))
        log.conclude(comparison.to_dict(), comparison.to_csv())
    return replace(comparison, notes=comparison.notes + log.notes)


def _run(
    plan: Plan,
    jobs: list[Job],
    done: dict[Job, Trial],
    log: TrialLog,
    progress: Watcher | None,
    spread: Mapping[str, Any],
) -> None:
    """Make the runs that are not yet done, and put them there."""
    waiting, finished = [job for job in jobs if job not in done], list(done.values())
    hopeless = min(max(FIRST_RUNS, len(plan.variants)), len(jobs))
    if progress:
        progress(finished, len(jobs))
    with closing(spread_calls(run_job, plan, waiting, plan.problems, **spread)) as results:
        for index, trial in results:
            if trial is None:
                raise KeyboardInterrupt
            done[waiting[index]] = trial
            finished.append(trial)
            if trial.error is None:  # a failed run is tried again on resuming
                log.add(waiting[index], trial)
            if len(finished) == hopeless and all(each.error for each in finished):
                raise RunError(f"No run has given a program. The first said: {finished[0].error}")
            if progress:
                progress(finished, len(jobs))


def _conclude(plan: Plan, trials: list[Trial], planned: int) -> Comparison:
    problems = [plan.problem(place) for place in range(len(plan.sweep))]
    first = problems[0]
    weights = [
        (problem.folds or {}).get(swept.get("fold"), 1)
        for problem, swept in zip(problems, plan.sweep)
    ]
    one_target = (
        len(
            {plan.problem(0, label).target for label in plan.variants}
            | {each.target for each in problems}
        )
        == 1
    )
    design = Design(
        maximize=bool(first.signs[0] < 0),
        solvable=any(trial.solved for trial in trials)
        or first.target is not None
        or first.solved is not None,
        tested=first.test is not None,
        target=first.target if one_target and first.solved is None else None,
        weights=dict(zip(map(repr, plan.sweep), weights)),
    )
    groups = _by_algorithm(plan.variants, trials)
    scores = [problem.baselines or {} for problem in problems]
    baselines = {
        name: sum(each[name] * weight for each, weight in zip(scores, weights)) / sum(weights)
        for name in scores[0]
        if all(name in each for each in scores)
    }
    return Comparison(
        first.name,
        design.maximize,
        [statistics.summarise_trials(label, runs, design) for label, runs in groups.items()],
        statistics.contrasts(groups, design),
        trials,
        planned,
        list(plan.sweep[0]),
        baselines,
        _shared_notes(problems, plan.sweep)
        + [note for label, runs in groups.items() for note in _troubles(label, runs)],
    )


def _by_algorithm(labels: Iterable[str], trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    groups: dict[str, list[Trial]] = {label: [] for label in labels}
    for trial in trials:
        groups[trial.algorithm].append(trial)
    return groups


def _shared_notes(problems: Sequence[Problem], sweep: Sequence[Mapping[str, Any]]) -> list[str]:
    first = problems[0]
    notes = [note for note in first.notes if all(note in each.notes for each in problems)]
    if first.folds and 1 < (held := len({each.get("fold") for each in sweep})) < len(first.folds):
        notes.append(f"The sweep holds out only {held} of the {len(first.folds)} folds.")
    return notes + ([join_diagnostics(first.grammar.warnings)] if first.grammar.warnings else [])


def _troubles(label: str, trials: Sequence[Trial]) -> list[str]:
    """What the summary of these runs would otherwise hide."""
    notes = []
    scored = [trial for trial in trials if trial.error is None]
    if failed := [trial for trial in trials if trial.error is not None]:
        notes.append(
            f"{len(failed):,} of the runs of {label} gave no program. They rank worst in the "
            f"tests, and the means leave them out. Seed {failed[0].seed} said: {failed[0].error}"
        )
    for name in ("fitness", "test"):
        if count := sum(not math.isfinite(getattr(trial, name) or 0) for trial in scored):
            notes.append(
                f"In {count:,} of the runs of {label}, the {name} is not finite. "
                "The mean leaves those seeds out."
            )
    if calls := sum(trial.failed_calls for trial in scored):
        total = sum(trial.fitness_calls for trial in scored)
        notes.append(f"{calls:,} of the {total:,} fitness calls of {label} failed; solve says why.")
    return notes
