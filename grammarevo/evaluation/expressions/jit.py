"""How the formula kernels are compiled."""

from typing import Any

from numba import extending, njit

# No kernel allocates, so none counts references, and a slice costs nothing. Division by zero
# gives infinity, and nothing assumes that values are finite.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
_CALLABLE: dict[str, Any] = {"no_cfunc_wrapper": True}
_UNWRAPPED: dict[str, Any] = {**_CALLABLE, "no_cpython_wrapper": True}

kernel: Any = njit(**_OPTIONS, **_CALLABLE)
"""Called from Python."""

step: Any = njit(**_OPTIONS, **_UNWRAPPED)
"""Called only from other kernels, which saves compiling a wrapper."""

element: Any = njit(**_OPTIONS, **_UNWRAPPED, forceinline=True, fastmath={"contract"})
"""A function of scalars, merged into its caller's loop so that the loop can be vectorised."""

summing: Any = njit(**_OPTIONS, **_UNWRAPPED, fastmath={"reassoc", "contract"})
"""A step whose sums may be taken in any order, which lets them be vectorised."""

inline: Any = njit(inline="always")
"""Pasted into its caller: it may then return part of an array, and is not compiled twice."""

intrinsic: Any = extending.intrinsic
"""One machine instruction. Callers leave out its first parameter, so its type is not checked."""
