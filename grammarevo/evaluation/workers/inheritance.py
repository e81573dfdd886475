"""What a worker must not share with the process that it was copied from."""

import gc
import io
import os
import random
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

GENERATORS = (random.Random, np.random.BitGenerator)
FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


class Streams(NamedTuple):
    """The random generators and open files of a process."""

    generators: list[Any]
    files: list[Any]

    @classmethod
    def find(cls) -> "Streams":
        """Those that exist now, less any that `gc.freeze` has set apart."""
        objects = gc.get_objects()
        kinds = list(map(type, objects))  # `isinstance` would run the code of proxies
        wanted = {kind for kind in set(kinds) if issubclass(kind, GENERATORS + FILES)}
        found = list(compress(objects, map(wanted.__contains__, kinds)))
        return cls(
            *([each for each in found if isinstance(each, kind)] for kind in (GENERATORS, FILES))
        )

    def flush(self) -> None:
        """Write out what the files have buffered."""
        for file in self.files:
            with suppress(Exception):  # it may be closed, or any class of the user's
                if file.writable():
                    file.flush()

    def diverge(self, serial: int) -> None:
        """Reseed each generator from itself and a worker's number, so that no two draw alike."""
        for generator in self.generators:
            if isinstance(generator, random.Random):
                generator.seed(f"{generator.random()} {serial}")
            else:
                generator.state = type(generator)([generator.random_raw(), serial]).state
        if torch := sys.modules.get("torch"):  # its generator is no Python object
            torch.manual_seed((torch.initial_seed() + serial) % 2**63)


@contextmanager
def forking() -> Iterator[None]:
    """Python warns of a fork from a process with threads, but ours hold no lock that it needs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


def can_fork() -> bool:
    """Whether a fork of this process would work as it does.

    A fork has none of the other threads, so OpenMP, CUDA or a thread pool would hang or fail in it.
    BLAS libraries end their threads at a fork, so the count is taken after one.
    """
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return False
    with forking():
        if not (pid := os.fork()):
            os._exit(0)
    with suppress(ChildProcessError):  # SIGCHLD may be ignored
        os.waitpid(pid, 0)
    ours = sum(thread.name.startswith("grammarevo") for thread in threading.enumerate())
    return len(list(Path("/proc/self/task").glob("*"))) == 1 + ours
