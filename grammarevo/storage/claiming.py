"""Getting a folder to save in, for a run, a comparison or a fit: making, locking and freeing it."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from time import strftime

from filelock import BaseFileLock, FileLock, Timeout

from grammarevo.errors import InputError
from grammarevo.storage.process_lock import HeldElsewhere, ProcessLock, has_flock

RUNS, LOCK = "runs", ".lock"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
LOCK_WAIT = 1.0  # seconds; the processes of a run that was just killed may take a moment to end


@contextmanager
def folder_for(name: str, out: Path | None, no_save: bool) -> Iterator[Path | None]:
    """Where a command saves: `out`, or a new folder that goes again if nothing is saved in it."""
    if out or no_save:
        yield out and out.expanduser()
        return
    made = _missing(Path(RUNS))
    folder = new_run_folder(name)
    made = [folder.absolute(), *made]
    try:
        yield folder
    finally:
        _remove_empty(made)


def new_run_folder(problem_name: str) -> Path:
    """Make a new, empty folder under ./runs."""
    name = re.sub(r"[^\w.-]+", "_", problem_name)[:80]
    stem = f"{name}-{strftime('%Y%m%d-%H%M%S')}"
    for number in count(1):
        folder = Path(RUNS, stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except OSError as error:
            if error.errno in DISK_FULL:  # the run reports it, and goes on
                break
            if not folder.exists():
                raise InputError(
                    f"Can't make the folder {folder} to save the run in: {error.strerror}. "
                    "Name another with --out."
                ) from None
    return folder


def is_empty(folder: Path) -> bool:
    """Whether a folder is missing, or has only hidden files such as a file browser leaves."""
    return not any(folder.glob("[!.]*"))


def whole_path(folder: Path) -> Path:
    """A path that stays right if the fitness changes directory."""
    return folder.expanduser().absolute()


class Claim:
    """A folder that no other process saves in until it is released.

    A full disk is no reason to refuse a run, so the lock may be `held` only later.
    """

    def __init__(self, folder: Path) -> None:
        self.path = whole_path(folder)
        self.made, self.made_lock = _missing(self.path), not (self.path / LOCK).exists()
        self.lock: BaseFileLock | ProcessLock | None = None
        self.pid = os.getpid()
        try:
            self.hold()
        except HeldElsewhere as error:
            raise InputError(
                f"{folder} was claimed on another machine, and its file system has no locks to "
                f"tell whether that run has ended. If it has, delete {folder / error.lock_file}"
            ) from None
        except Timeout:
            raise InputError(
                f"Another process is running in {folder}. Two can't save in one folder."
            ) from None
        except OSError as error:
            if error.errno not in DISK_FULL:
                cause = "it is a file" if self.path.is_file() else error.strerror
                raise InputError(f"Can't save in {folder}: {cause}.") from None

    @property
    def held(self) -> bool:
        """Whether this process has the lock. One that was forked from it does not."""
        return self.pid == os.getpid() and self.lock is not None and self.lock.is_locked

    def hold(self) -> None:
        """Make the folder and lock it, or raise OSError."""
        if self.held:
            return
        self.path.mkdir(parents=True, exist_ok=True)
        lock = (
            FileLock(self.path / LOCK, LOCK_WAIT, thread_local=False)
            if has_flock(self.path)
            else ProcessLock(self.path, LOCK_WAIT)
        )
        lock.acquire()
        self.lock = lock

    def release(self) -> None:
        """Free the folder. One that was made for nothing goes again."""
        if not (self.lock and self.held):
            return
        unused = self.made_lock and is_empty(self.path)
        if unused:
            with suppress(OSError):
                (self.path / LOCK).unlink()
        self.lock.release()
        if unused:
            _remove_empty(self.made)


@contextmanager
def claimed(folder: Path, refusal: str | None) -> Iterator[Path]:
    """Hold a folder, and yield its whole path. With a `refusal` to give, it must be empty."""

    def check() -> None:
        if refusal and not is_empty(whole_path(folder)):
            raise InputError(f"{folder} is not empty, and nothing is overwritten. {refusal}")

    check()
    claim = Claim(folder)
    try:
        check()  # another process may have got in first
        yield claim.path
    finally:
        claim.release()


def _missing(folder: Path) -> list[Path]:
    """Those of a folder and its parents that don't exist yet, innermost first."""
    path = whole_path(folder)
    return [each for each in (path, *path.parents) if not each.exists()]


def _remove_empty(folders: list[Path]) -> None:
    with suppress(OSError):  # only an empty folder can be removed
        for folder in folders:
            folder.rmdir()
