"""How kernels are compiled. All are cached on disk, and most let other threads run."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import extending, njit, types

from grammarevo.programs.kernel_cache import KernelCache


def _cached(**options: Any) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        compiled = njit(**options)(function)
        with suppress(RuntimeError):  # a read-only install, and no home folder to write in
            compiled._cache = KernelCache(function)
        return compiled

    return decorate


_OPTIONS: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
# Numba otherwise counts references to every array on every call, which can cost more than the call.
# Division by zero gives infinity, and nothing assumes that values are finite.
_LEAN: dict[str, Any] = {**_OPTIONS, "_nrt": False, "error_model": "numpy"}
_LOCKED: dict[str, Any] = {**_OPTIONS, "nogil": False}
_UNWRAPPED: dict[str, Any] = {**_LEAN, "no_cpython_wrapper": True}

allocating: Any = _cached(**_OPTIONS)
"""Called from Python, and may make arrays."""

brief: Any = _cached(**_LOCKED)
"""The same, but keeps Python's lock. Getting that back can take longer than a small job does.

NumPy lets go of it for any array of over 500 items, so threads use these in its place.
"""

kernel: Any = _cached(**_LEAN)
"""Called from Python, and makes no arrays."""

step: Any = _cached(**_UNWRAPPED)
"""Called only from other kernels, which saves compiling a wrapper."""

merged: Any = _cached(**_UNWRAPPED, forceinline=True)
"""A step that is merged into its caller."""

element: Any = _cached(**_UNWRAPPED, forceinline=True, fastmath={"contract"})
"""A function of scalars, merged into its caller's loop so that the loop can be vectorised."""

summing: Any = _cached(**_UNWRAPPED, fastmath={"reassoc", "contract"})
"""A step whose sums may be taken in any order, which lets them be vectorised."""

inline: Any = njit(inline="always")
"""Pasted into its caller: it may then return part of an array, and is not compiled twice."""

intrinsic: Any = extending.intrinsic
"""One machine instruction. Callers leave out its first parameter, so its type is not checked."""


@intrinsic
def count_ones(_: Any, word: Any) -> Any:
    """The bits that are set in a 64-bit word."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(*values)
