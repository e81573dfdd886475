"""How the formula kernels are compiled."""

from numba import njit

# No kernel allocates, so none counts references, and a slice costs nothing. Division by zero
# gives infinity, and nothing assumes that values are finite.
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
_UNWRAPPED = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

kernel = njit(**_OPTIONS, no_cfunc_wrapper=True)
"""Called from Python."""

step = njit(**_OPTIONS, **_UNWRAPPED)
"""Called only from other kernels, which saves compiling a wrapper."""

element = njit(**_OPTIONS, **_UNWRAPPED, forceinline=True, fastmath={"contract"})
"""A function of scalars, merged into its caller's loop so that the loop can be vectorised."""

summing = njit(**_OPTIONS, **_UNWRAPPED, fastmath={"reassoc", "contract"})
"""A step whose sums may be taken in any order, which lets them be vectorised."""

view = njit(inline="always")
"""Returns part of an array, which a kernel without reference counts can do only inline."""
