"""The command's way out of compiled code that never returns.

No Python can run in such a process, not even for Ctrl-C. A compiled thread can, as it needs no
interpreter lock. If the run is due to end and a call won't, that thread starts the command again
in this same process. It resumes the saved run in a worker, and ends at the call that was stuck.
"""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from numba import config, types

from grammarevo.evaluation.in_process import InProcess
from grammarevo.evaluation.workers.warden import kill_children
from grammarevo.programs.kernels import allocating

MARK = "GRAMMAREVO_RESCUE"  # in the new command's environment: "time" or "interrupted"
CALL, STATE = range(2)
STARTING, STANDING_BY, DISMISSED = range(3)
TICKS_A_SECOND = 10
STUCK_TICKS = 15
GRACE_TICKS = 50  # for the first call, which is allowed to outlast a short time limit
SIGINT, ITIMER_VIRTUAL = int(signal.SIGINT), 1

_address, _int = types.uintp, types.intc
_usleep: Any = types.ExternalFunction("usleep", _int(_int))
_read: Any = types.ExternalFunction("read", types.intp(_int, _address, _address))
_dup2: Any = types.ExternalFunction("dup2", _int(_int, _int))
_setitimer: Any = types.ExternalFunction("setitimer", _int(_int, _address, _address))
_execve: Any = types.ExternalFunction("execve", _int(_address, _address, _address))


POSSIBLE = os.name == "posix" and not config.DISABLE_JIT  # type: ignore[attr-defined]


def why_rescued() -> str | None:
    """If this command took the place of a stuck one: why that was due to end."""
    reason = os.environ.pop(MARK, None)
    if reason:
        kill_children()  # whatever the stuck call was waiting for
    return reason


@contextmanager
def standing_by(scorer: Any, folder: Path, seconds_left: float, output: int) -> Iterator[None]:
    """Guard calls in this process. `output` is the descriptor of the real standard output."""
    if not POSSIBLE or not isinstance(scorer, InProcess):
        yield
        return
    command = [sys.executable, *sys.orig_argv[1:], "--out", str(folder), "--resume"]
    environment = [f"{name}={value}" for name, value in os.environ.items()]
    lists = [command, *([*environment, f"{MARK}={why}"] for why in ("time", "interrupted"))]
    texts = [(ctypes.c_char_p * (len(each) + 1))(*map(os.fsencode, each)) for each in lists]
    addresses = np.array(
        [ctypes.c_void_p.from_buffer(texts[0]).value, *map(ctypes.addressof, texts)]
    )
    signals, writer = os.pipe()
    os.set_blocking(signals, False)
    os.set_blocking(writer, False)
    before = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    flags, scratch = np.zeros(2, np.int64), np.zeros(4_096, np.uint8)
    arguments = (flags, signals, output, seconds_left * TICKS_A_SECOND, addresses, scratch)

    def guard(kept_alive: Any = texts) -> None:
        try:
            _stand_by(*arguments)
        finally:
            flags[STATE] = DISMISSED
            os.close(signals)

    try:
        Thread(target=guard, daemon=True).start()
        while flags[STATE] == STARTING:
            time.sleep(0.001)
        scorer.flags = flags
        yield
    finally:
        flags[:] = 0, DISMISSED
        signal.set_wakeup_fd(before)
        os.close(writer)


@allocating
def _stand_by(
    flags: Any, signals: int, output: int, ticks_left: float, addresses: Any, scratch: Any
) -> None:
    flags[STATE] = max(flags[STATE], STANDING_BY)
    interrupted, call, stuck = False, 0, 0
    while flags[STATE] == STANDING_BY:
        ticks_left -= _usleep(1_000_000 // TICKS_A_SECOND) == 0
        for index in range(_read(signals, scratch.ctypes.data, len(scratch))):
            interrupted |= scratch[index] == SIGINT
            scratch[index] = 0
        due = interrupted or ticks_left <= -GRACE_TICKS * (call == 1)
        stuck = stuck + 1 if due and call and flags[CALL] == call else 0
        call = flags[CALL]
        if stuck >= STUCK_TICKS:
            _setitimer(ITIMER_VIRTUAL, scratch.ctypes.data, 0)  # a timer would outlast this program
            _dup2(output, 1)
            _execve(addresses[0], addresses[1], addresses[3 if interrupted else 2])
            return
