"""The folder that a run is saved in, while the run is going."""

import errno
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from grammarevo.errors import InputError
from grammarevo.problems.loading import load_with_settings
from grammarevo.problems.problem import Problem
from grammarevo.search.result import Result
from grammarevo.search.run import Run
from grammarevo.search.summary import summarise
from grammarevo.storage import resuming, saved
from grammarevo.storage.changes import Rescore, describe
from grammarevo.storage.checkpoint import UnsavableError, read_checkpoint, release, write_checkpoint
from grammarevo.storage.claiming import DISK_FULL, Claim, is_empty, whole_path
from grammarevo.storage.files import write_atomically
from grammarevo.storage.journal import JournalFile

CHECKPOINT, JOURNAL = "checkpoint.npz", "journal.txt"
FILES = (saved.RUN_FILE, CHECKPOINT, JOURNAL, "grammar.bnf", "learned.bnf", "best.txt")
SHORTEST_INTERVAL = 1.0  # seconds between checkpoints
SAVING_SHARE = 0.01  # of the run's time
FIRST_COST = 0.05  # the first save may include compiling, so it counts as no more seconds than this


class RunFolder:
    """Holds the folder's lock. A failure to write is put in `error`, and never ends the run."""

    def __init__(self, path: str | PathLike[str], resume: bool) -> None:
        self.shown, self.resume = Path(path).expanduser(), resume
        self.path = whole_path(self.shown)
        self.earlier: dict[str, Any] | None = None
        self.document: dict[str, Any] = {}
        self.journal: JournalFile | None = None
        self.error: str | None = None
        self.checkpoint_error: str | None = None
        self.saved_at, self.due = -1, monotonic() + SHORTEST_INTERVAL
        self._refuse_overwriting(resume)
        self.claim = Claim(self.shown)
        try:
            self._refuse_overwriting(resume)  # another process may have got in first
            if resume and any((self.path / name).exists() for name in FILES):
                self.earlier = saved.read_document(self.shown)
        except InputError:
            self.claim.release()
            raise

    def _refuse_overwriting(self, resume: bool) -> None:
        taken = [name for name in FILES if (self.path / name).exists()]
        if resume and not self.path.is_dir():
            raise InputError(f"There is no run to resume in {self.shown}: no such folder.")
        if resume and not taken and not is_empty(self.path):
            saved.read_document(self.shown)  # which says that it is no run
        if taken and not resume:
            held = "a run" if saved.RUN_FILE in taken else f"a file {taken[0]}"
            resuming_it = "Add --resume to continue it, or name" if held == "a run" else "Name"
            raise InputError(
                f"{self.shown} already holds {held}, which is never overwritten. "
                f"{resuming_it} another folder with --out."
            )

    def load_problem(self, source: str | PathLike[str], settings: Any) -> Problem:
        """The problem with these settings, over those of the saved run."""
        inherited = (
            resuming.module_settings(self.earlier["problem"], source) if self.earlier else {}
        )
        return load_with_settings(source, settings, inherited)

    def inherit(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The keywords for the run, with those that a resumed one inherits."""
        return resuming.inherit(self.earlier["settings"], given) if self.earlier else given

    def begin(
        self, run: Run, keywords: Mapping[str, Any], rescore: Rescore
    ) -> tuple[Run, Result | None]:
        """Start to save a new run. Return the run to drive, which is the saved one if there is one.

        If that has nothing left to do, its result comes too.
        """
        self.run = run
        self.document = {
            "format": saved.FORMAT,
            "version": saved.VERSION,
            "release": release(),
            "run": uuid4().hex,
            "settings": resuming.settings_data(run, keywords),
            "problem": describe(run.problem),
            "grammar": saved.grammar_data(run.problem.grammar),
            "checkpoint": False,
            "result": None,
        }
        if self.claim.held:
            self.journal = JournalFile(self.path / JOURNAL, run.traits.joint, self._failed)
        if self.earlier and (finished := self._restore(self.earlier, rescore)):
            return self.run, finished
        self.run.before_diverging = self.checkpoint
        with self._saving():
            self._write_document()
        return self.run, None

    def _restore(self, earlier: dict[str, Any], rescore: Rescore) -> Result | None:
        """Put the run in its saved state. Return the saved result, if it has ended."""
        run, then, now = self.run, earlier["settings"], self.document["settings"]
        resuming.check_unchanged(self.shown, earlier, self.document, run)
        self.document["run"] = earlier["run"]
        if not earlier["result"]:  # with no score to check the problem by, the run starts again
            if self.journal:
                self.journal.trim(0)
            return None
        result = saved.load_run(self.path)
        resuming.check_limits(self.shown, then, result, run)
        same_budget = all(then[name] == now[name] for name in resuming.BUDGET)
        ended = same_budget and result.stop_reason in ("solved", "exhausted", *resuming.BUDGET)
        exact = earlier["release"] == release()
        if exact and (earlier["checkpoint"] or (self.path / CHECKPOINT).exists()):
            exact = self.document["checkpoint"] = read_checkpoint(
                self.path / CHECKPOINT, run, earlier["run"]
            )
        began = monotonic()
        resuming.check_scores(self.shown, result, run, rescore)
        run.started += monotonic() - began
        if not exact:
            self.run = resuming.carried_over(run, result)
            ended |= result.solved or self.run.due() is not None
            self.document["release"] = earlier["release"]  # until there is a checkpoint of this one
        elif self.journal:
            self.journal.load(timeouts=then["timeout"] == now["timeout"])
        self.document["result"] = {**earlier["result"], "stop_reason": "running"}
        return result if ended else None

    def save_if_due(self) -> None:
        """Write the checkpoint and the result so far, if it is time to."""
        began, run = monotonic(), self.run
        # A journal is of use only beside a result, by which a resumed problem is checked.
        urgent = self.journal and self.journal.lines and not self.document["result"]
        if (began < self.due and not urgent) or run.state.evaluations == self.saved_at:
            return
        if not run.state.failures.good_calls:
            return
        first, self.saved_at = self.saved_at < 0, run.state.evaluations
        if run.extendable:
            self.checkpoint()
        if run.state.winner():
            # The search has its reason to stop before the winner is shrunk, checked and tested.
            self.save(replace(summarise(run), stop_reason="running"))
        cost = min(monotonic() - began, FIRST_COST) if first else monotonic() - began
        self.due = monotonic() + max(SHORTEST_INTERVAL, cost / SAVING_SHARE)

    def checkpoint(self) -> None:
        """Write the state that the run can go on from."""
        state = self.run.state
        if not state.failures.good_calls or not state.next_call:
            return
        with self._saving():
            self._hold()
            write_checkpoint(self.path / CHECKPOINT, self.run, self.document["run"])
            self.document |= {"checkpoint": True, "release": release()}
            if self.journal:
                self.journal.trim(state.pending[0].next_call if state.pending else state.next_call)
        self.checkpoint_error = self.error

    def save(self, result: Result) -> None:
        """Write the result, for people and for `load_run`."""
        self.document["result"] = saved.result_data(result)
        with self._saving():
            self._write_document()
            # These only repeat what run.json holds.
            write_atomically(self.path / "best.txt", result.program + "\n", durable=False)
            write_atomically(self.path / "learned.bnf", result.grammar.to_bnf(), durable=False)
        self.error = self.error or self.checkpoint_error

    def _hold(self) -> None:
        """Take the lock now, if at the start the disk had no room even for that."""
        if not self.claim.held:
            if (self.path / saved.RUN_FILE).exists():
                raise FileExistsError(errno.EEXIST, "another run is there now")
            self.claim.hold()

    def _write_document(self) -> None:
        self._hold()
        write_atomically(self.path / saved.RUN_FILE, json.dumps(self.document, allow_nan=False))
        if not (self.path / "grammar.bnf").exists():
            write_atomically(
                self.path / "grammar.bnf", self.run.problem.grammar.to_bnf(), durable=False
            )

    @contextmanager
    def _saving(self) -> Iterator[None]:
        self.error = None
        try:
            yield
        except OSError as error:
            self._failed(error)
        except UnsavableError as error:
            self._report(f"The run in {self.shown} has no checkpoint to resume from: {error}")

    def _failed(self, error: OSError) -> None:
        cause = "the disk is full" if error.errno in DISK_FULL else "writing failed"
        self._report(f"The run could not be saved in {self.shown}: {cause} ({error.strerror}).")

    def _report(self, message: str) -> None:
        self.error = message
        if message not in self.run.notices:
            self.run.notices.append(message)

    def close(self) -> None:
        """Free the folder. A new run that never had a score leaves nothing behind."""
        scored = self.document and self.run.state.failures.good_calls
        if not self.resume and not scored and self.claim.held:
            with suppress(OSError):
                for name in FILES:
                    (self.path / name).unlink(missing_ok=True)
        self.claim.release()
