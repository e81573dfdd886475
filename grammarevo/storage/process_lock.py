"""A lock for file systems that have no `flock`: a file whose name says which process holds it."""

import random
import re
import socket
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from filelock import Timeout

_MARKER = re.compile(r"\.lock-(?P<pid>\d{1,9})-(?P<started>\d+)-[0-9a-f]+-(?P<host>.*)")
_START_TOLERANCE = 2  # seconds; a process's start time moves when the clock is corrected


def has_flock(folder: Path) -> bool:
    """Whether the system can lock files here. filelock may take a failure for a held lock."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder, prefix=".") as unshared:
        try:
            fcntl.flock(unshared.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


class HeldElsewhere(Timeout):
    """The holder is on another machine, so there is no telling whether it still runs."""


class ProcessLock:
    """Each contender adds its own marker, and has the lock if it then sees no other live one."""

    def __init__(self, folder: Path, timeout: float) -> None:
        import psutil  # most commands never need it, and start sooner without

        process, self.host = psutil.Process(), re.sub(r"[^\w.-]", "_", socket.gethostname())
        name = f".lock-{process.pid}-{process.create_time():.0f}-{uuid4().hex[:8]}-{self.host}"
        self.marker, self.timeout, self.is_locked = folder / name, timeout, False

    def acquire(self) -> None:
        """Take the lock, or raise Timeout."""
        deadline = time.monotonic() + self.timeout
        while True:
            self.marker.touch()
            holder = self._other_holder()
            if holder is None:
                self.is_locked = True
                return
            self.marker.unlink()
            if time.monotonic() >= deadline:
                raise (Timeout if holder["host"] == self.host else HeldElsewhere)(holder[0])
            # Two that arrive together must not keep retrying together.
            time.sleep(random.SystemRandom().uniform(0.01, 0.1))

    def release(self) -> None:
        """Free the lock."""
        self.is_locked = False
        self.marker.unlink(missing_ok=True)

    def _other_holder(self) -> re.Match[str] | None:
        """Another marker whose process may be running. Those of ended processes are removed."""
        for path in self.marker.parent.glob(".lock-*"):
            if path != self.marker and (holder := _MARKER.fullmatch(path.name)):
                if holder["host"] != self.host or _runs(int(holder["pid"]), int(holder["started"])):
                    return holder
                path.unlink(missing_ok=True)
        return None


def _runs(pid: int, started: int) -> bool:
    import psutil

    try:
        process = psutil.Process(pid)
        same = abs(process.create_time() - started) <= _START_TOLERANCE
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
