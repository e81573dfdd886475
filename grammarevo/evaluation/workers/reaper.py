"""Ends worker processes. As a program, it ends those that a killed run has left behind.

The pool writes each worker's id to its standard input, and the negative id once that worker has
ended. The system closes that input however the run ends.
"""

import os
import signal
import sys
from contextlib import suppress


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


def _reap(folders: list[str]) -> None:
    alive: set[int] = set()
    for pid in map(int, sys.stdin):
        alive ^= {abs(pid)}
    for pid in alive:
        kill_tree(pid)
    for folder in folders:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _reap(sys.argv[1:])
