"""The folder that a run is saved in, while the run is going."""

import errno
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from grammarevo.errors import InputError
from grammarevo.programs.arrays import Floats
from grammarevo.programs.population import Population
from grammarevo.search.ask_tell import Search
from grammarevo.search.result import Result
from grammarevo.storage import resuming, saved
from grammarevo.storage.checkpoint import read_checkpoint, write_checkpoint
from grammarevo.storage.claiming import DISK_FULL, Claim, is_empty, whole_path
from grammarevo.storage.files import write_atomically
from grammarevo.storage.identity import describe
from grammarevo.storage.journal import Journal

CHECKPOINT, JOURNAL = "checkpoint.npz", "journal.txt"
FILES = (saved.RUN_FILE, CHECKPOINT, JOURNAL, "grammar.bnf", "learned.bnf", "best.txt")
SHORTEST_INTERVAL = 1.0  # seconds between checkpoints
SAVING_SHARE = 0.01  # of the run's time
FIRST_COST = 0.05  # the first save may include compiling, so it counts as no more seconds than this


class RunFolder:
    """Holds the folder's lock. A failure to write is reported, and never ends the run."""

    def __init__(self, path: str | PathLike[str], resume: bool) -> None:
        self.shown, self.resume = Path(path).expanduser(), resume
        self.path = whole_path(self.shown)
        self.earlier: dict[str, Any] | None = None
        self.document: dict[str, Any] = {}
        self.journal: Journal | None = None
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

    def keywords(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The keywords for the search, with those that a resumed run inherits."""
        with saved.reading(self.shown):
            return resuming.inherit(self.earlier["settings"], given) if self.earlier else given

    def attach(self, search: Search, keywords: Mapping[str, Any]) -> None:
        """Take charge of saving a new search, and put it in the saved state if there is one."""
        self.search, earlier = search, self.earlier
        self.document = {
            "format": saved.FORMAT,
            "version": saved.VERSION,
            "run": uuid4().hex,
            "settings": resuming.settings_data(search, keywords),
            "problem": describe(search.problem),
            "grammar": saved.grammar_data(search.problem.grammar),
            "checkpoint": False,
            "result": None,
        }
        search.before_ending = self.checkpoint
        if self.claim.held:
            whole_batches = search.problem.takes == "batch"
            self.journal = Journal(self.path / JOURNAL, whole_batches, self._failed)
        if earlier:
            with saved.reading(self.shown):
                resuming.check_unchanged(self.shown, earlier, self.document, search)
                self.document |= {name: earlier[name] for name in ("run", "checkpoint", "result")}
                if earlier["checkpoint"] or (self.path / CHECKPOINT).exists():
                    read_checkpoint(self.shown / CHECKPOINT, search, earlier["run"])
                resuming.check_progress(self.shown, earlier, search)

    def begin(self, score: Callable[[Population], Floats]) -> Result | None:
        """Write the first files; or return the saved result, if there is nothing left to do."""
        earlier, settings = self.earlier, self.document["settings"]
        if earlier and self.journal:
            changed = earlier["problem"]["data"] != self.document["problem"]["data"]
            if changed:
                resuming.check_scores(self.shown, self.search, score)
            if self._finished(earlier):
                return saved.load_run(self.path)
            self.journal.load()
            if changed and not self.search.fitness_calls:  # there was nothing to check it by
                self.journal.forget(lambda record: True)
            elif earlier["settings"]["timeout"] != settings["timeout"]:
                self.journal.forget(lambda record: "Timeout" in str(record["failures"]))
            if earlier["result"]:
                self.document["result"] = {**earlier["result"], "stop_reason": "running"}
        with self._saving():
            self._write_document()
        return None

    def _finished(self, earlier: dict[str, Any]) -> bool:
        reason = earlier["result"] and earlier["result"]["stop_reason"]
        settings = self.document["settings"]
        same_budget = all(earlier["settings"][name] == settings[name] for name in resuming.BUDGET)
        return same_budget and reason in ("solved", "exhausted", *resuming.BUDGET)

    def pulse(self) -> None:
        """Save, if it is time to. The search must be between two steps."""
        began, search = monotonic(), self.search
        if began < self.due or search.evaluations in (0, self.saved_at):
            return
        first, self.saved_at = self.saved_at < 0, search.evaluations
        self.save_progress()
        cost = min(monotonic() - began, FIRST_COST) if first else monotonic() - began
        self.due = monotonic() + max(SHORTEST_INTERVAL, cost / SAVING_SHARE)

    def save_progress(self) -> None:
        """Write the checkpoint and the result so far."""
        if self.search.extendable:
            self.checkpoint()
        if len(self.search.winner().programs):
            # The search has its reason to stop before the winner is shrunk, checked and tested.
            self.save(replace(self.search.result(), stop_reason="running"))

    def checkpoint(self) -> None:
        """Write the state that the run can go on from."""
        if not self.search.evaluations:  # the settings say as much
            return
        with self._saving():
            self._hold()
            write_checkpoint(self.path / CHECKPOINT, self.search, self.document["run"])
            if self.journal:
                self.journal.trim(self.search.fitness_calls)
        self.checkpoint_error = self.search.save_error
        self.document["checkpoint"] |= self.checkpoint_error is None

    def save(self, result: Result) -> None:
        """Write the result, for people and for `load_run`."""
        self.document["result"] = saved.result_data(result)
        with self._saving():
            self._write_document()
            # These only repeat what run.json holds.
            write_atomically(self.path / "best.txt", result.program + "\n", durable=False)
            write_atomically(self.path / "learned.bnf", result.grammar.to_bnf(), durable=False)
        self.search.save_error = self.search.save_error or self.checkpoint_error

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
                self.path / "grammar.bnf", self.search.problem.grammar.to_bnf(), durable=False
            )

    @contextmanager
    def _saving(self) -> Iterator[None]:
        self.search.save_error = None
        try:
            yield
        except OSError as error:
            self._failed(error)

    def _failed(self, error: OSError) -> None:
        cause = "the disk is full" if error.errno in DISK_FULL else "writing failed"
        message = f"The run could not be saved in {self.shown}: {cause} ({error.strerror})."
        self.search.save_error = message
        if message not in self.search.notices:
            self.search.notices.append(message)

    def close(self) -> None:
        """Free the folder. A new run that never had a score leaves nothing behind."""
        scored = self.document and self.search.ledger.good_calls
        if not self.resume and not scored and self.claim.held:
            with suppress(OSError):
                for name in FILES:
                    (self.path / name).unlink(missing_ok=True)
        self.claim.release()
