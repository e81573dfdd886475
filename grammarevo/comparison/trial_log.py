"""A comparison's folder. Each run is added as it ends, so a kill loses only those under way."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import numpy as np

from grammarevo.comparison.trials import Job, Plan, Trial
from grammarevo.errors import InputError
from grammarevo.interruption import Interruption
from grammarevo.programs.parsing import parse_program
from grammarevo.search.driver import Cutoff
from grammarevo.search.evaluators import Evaluators
from grammarevo.search.settings import Settings
from grammarevo.storage.changes import changed_score, describe, plain_data
from grammarevo.storage.claiming import claimed
from grammarevo.storage.files import write_atomically
from grammarevo.storage.formats import as_csv, explaining

FORMAT = 1
LOG = "runs.jsonl"


class TrialLog:
    """Inside its `with` block, it holds the folder. With no folder, it keeps nothing."""

    def __init__(self, folder: Path | None, plan: Plan, resume: bool) -> None:
        self.folder, self.plan, self.resume = folder, plan, resume
        self.saved: dict[Job, Trial] = {}
        self.notes: list[str] = []
        self._closing = ExitStack()
        self._identities: dict[tuple[str, int], str] = {}

    def __enter__(self) -> Self:
        if (folder := self.folder) is None:
            return self
        folder = folder.expanduser()
        if self.resume and not (folder / LOG).is_file():
            raise InputError(f"{folder} holds no comparison to resume.")
        refusal = f"{'Resume it, or name' if (folder / LOG).exists() else 'Name'} a new folder."
        with ExitStack() as stack:
            self.folder = stack.enter_context(claimed(folder, None if self.resume else refusal))
            self._identify()
            if self.resume:
                with explaining(folder / LOG):
                    self._read(folder / LOG)
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def add(self, job: Job, trial: Trial) -> None:
        """Append a finished run. A full disk costs the record, but not the comparison."""
        if self.folder is None:
            return
        entry = {
            "format": FORMAT,
            "identity": self._identities[job.algorithm, job.place],
            "run": vars(trial) | {"settings": plain_data(trial.settings)},
        }
        try:
            with (self.folder / LOG).open("a", encoding="utf-8") as log:
                # The line end comes first, so that a line cut short can't spoil the next.
                log.write("\n" * bool(log.tell()) + json.dumps(entry))
        except OSError as error:
            self._failed(error)

    def conclude(self, data: Mapping[str, Any], runs: str) -> None:
        """Write the comparison as it stands, for other programs to read."""
        if self.folder is None:
            return
        rows = [dict(summary) for summary in data["summaries"]]
        for row in rows:
            row["success_low"], row["success_high"] = row.pop("success_interval") or (None, None)
        try:
            write_atomically(self.folder / "comparison.json", json.dumps(data, indent=1))
            write_atomically(self.folder / "runs.csv", runs)
            write_atomically(self.folder / "summary.csv", as_csv(rows))
        except OSError as error:
            self._failed(error)

    def _failed(self, error: OSError) -> None:
        self.notes = [f"Not everything could be saved in {self.folder}: {error.strerror}."]

    def _identify(self) -> None:
        for place, problem in enumerate(self.plan.problems):
            found = describe(problem)
            fixed = [problem.grammar.to_bnf(), found["set"], found["definition"], found["code"]]
            for label, keywords in self.plan.variants.items():
                text = json.dumps([fixed, plain_data(keywords)], sort_keys=True)
                self._identities[label, place] = hashlib.sha256(text.encode()).hexdigest()

    def _read(self, path: Path) -> None:
        """Take the saved runs. They must be those that this plan would make."""
        places = {(label, each): place for (label, place), each in self._identities.items()}
        latest: dict[tuple[str, int], Trial] = {}
        for line in path.read_bytes().splitlines():
            try:
                entry = json.loads(line)
            except ValueError:  # cut short by a kill; that run is made again
                continue
            try:
                if entry["format"] > FORMAT:
                    raise InputError(f"{path} was written by a later release of grammarevo.")
                run = entry["run"]
                place = places.get((run["algorithm"], entry["identity"]))
                trial = Trial(**run | {"settings": self.plan.sweep[place or 0]})
            except (KeyError, TypeError):
                raise InputError(f"{path} is not the record of a comparison.") from None
            if place is None:
                raise InputError(
                    f"{path.parent} holds runs of {trial.algorithm} that this comparison would not "
                    "make: the problem, a setting or an option differs. To resume, keep those as "
                    "they were; you may add runs and algorithms."
                )
            self.saved[Job(trial.algorithm, trial.seed, place)] = trial
            latest[trial.algorithm, place] = trial
        for (_, place), trial in latest.items():
            self._score_again(place, trial)

    def _score_again(self, place: int, trial: Trial) -> None:
        """Refuse to go on if a saved program's score has changed."""
        problem = self.plan.problem(place, trial.algorithm)
        if problem.takes != "text":  # its score may depend on its batch or its derivation
            return
        program = parse_program(problem.grammar, trial.program).population()
        settings, calls = Settings(seed=trial.seed), 1 if problem.noisy else None
        with closing(Evaluators(problem, settings, None, None, Cutoff(Interruption()))) as each:
            change = changed_score(
                program, np.array([[trial.fitness]], float), each.rescore, calls=calls
            )
        if change:
            raise InputError(
                f"The fitness or its data has changed since {self.folder} was saved: {change}. "
                "Start again in a new folder."
            )
