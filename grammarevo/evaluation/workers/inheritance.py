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
import psutil

GENERATORS = (random.Random, np.random.BitGenerator)
FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
ENTANGLING = {
    *("gzip.GzipFile", "bz2.BZ2File", "lzma.LZMAFile", "zipfile.ZipFile", "tarfile.TarFile"),
    *("socket.socket", "ssl.SSLSocket", "sqlite3.Connection", "h5py._hl.files.File"),
}
SYSTEM_ENTROPY = 2**100  # NumPy seeds with 128 bits when it is given no seed


class Streams(NamedTuple):
    """The random generators and open files of a process."""

    generators: list[Any]
    files: list[Any]
    entangled: bool  # it has an object whose state a fork would leave out of step with this process

    @classmethod
    def find(cls) -> "Streams":
        """Those that exist now, less any that `gc.freeze` has set apart."""
        objects = gc.get_objects()
        kinds = list(map(type, objects))  # `isinstance` would run the code of proxies
        distinct = set(kinds)
        entangled = any(f"{kind.__module__}.{kind.__name__}" in ENTANGLING for kind in distinct)
        wanted = {kind for kind in distinct if issubclass(kind, GENERATORS + FILES)}
        found = list(compress(objects, map(wanted.__contains__, kinds)))
        generators = [each for each in found if isinstance(each, GENERATORS)]
        return cls(generators, [each for each in found if isinstance(each, FILES)], entangled)

    def flush(self) -> None:
        """Write out what the files have buffered."""
        for file in self.files:
            with suppress(Exception):  # it may be closed, or any class of the user's
                if file.writable():
                    file.flush()

    def diverge(self, serial: int, noisy: bool) -> None:
        """Reseed generators from themselves and a worker's number, so that no two draw alike.

        Unless the fitness is `noisy`, those that may have been seeded are left: they make its data.
        """
        for generator in self.generators:
            entropy = getattr(getattr(generator, "seed_seq", None), "entropy", None)
            if not noisy and not (isinstance(entropy, int) and entropy > SYSTEM_ENTROPY):
                continue
            if isinstance(generator, random.Random):
                generator.seed(f"{generator.random()} {serial}")
            else:
                generator.state = type(generator)([generator.random_raw(), serial]).state
        if noisy and (torch := sys.modules.get("torch")):  # its generator is no Python object
            torch.manual_seed((torch.initial_seed() + serial) % 2**63)


@contextmanager
def forking() -> Iterator[None]:
    """Python warns of a fork from a process with threads, but ours hold no lock that it needs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        yield


def forkable() -> Streams | None:
    """This process's streams, if a fork of it would work as it does.

    A fork has none of the other threads, so OpenMP, CUDA or a thread pool would hang or fail in it.
    BLAS libraries end their threads at a fork, so the count is taken after one. Nor has it the
    child processes, and a fork that replaces another would read their stale replies.
    """
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return None
    with forking():
        if not (pid := os.fork()):
            os._exit(0)
    with suppress(ChildProcessError):  # SIGCHLD may be ignored
        os.waitpid(pid, 0)
    ours = sum(thread.name.startswith("grammarevo") for thread in threading.enumerate())
    if len(list(Path("/proc/self/task").glob("*"))) != 1 + ours or psutil.Process().children():
        return None
    streams = Streams.find()
    return None if streams.entangled else streams
