"""Ends worker processes. As a program, it ends those that a killed run has left behind.

It waits for its standard input to close, which the system does however the run ends.
"""

import os
import shutil
import signal
import struct
import sys
from contextlib import ExitStack, suppress
from pathlib import Path


def kill_tree(pid: int) -> None:
    """Kill a worker, its descendants, and the orphans that are still in its process group."""
    import psutil

    tree = []
    with suppress(psutil.Error):
        tree = [worker := psutil.Process(pid)]
        tree += worker.children(recursive=True)
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for process in tree:
        with suppress(psutil.Error):
            process.kill()


def kill_children(pid: int | None = None) -> None:
    """Kill all that a process has started; by default, this one."""
    import psutil

    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            kill_tree(child.pid)


def _clear_up(folder: Path) -> None:
    # A worker that signs its board after this finds the file gone, and leaves by itself.
    with ExitStack() as stack:
        boards = [stack.enter_context(path.open("rb")) for path in folder.glob("*.board")]
        shutil.rmtree(folder, ignore_errors=True)
        for board in boards:
            (pid,) = struct.unpack("d", board.read(8).ljust(8, b"\0"))
            if pid:
                kill_tree(int(pid))


if __name__ == "__main__":
    sys.stdin.buffer.read()
    _clear_up(Path(sys.argv[1]))
