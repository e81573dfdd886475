"""Numba's options for kernels that allocate nothing.

Numba otherwise counts references to every array on every call, which can cost more than the call.
"""

from typing import Any

LEAN: dict[str, Any] = {"cache": True, "_nrt": False}
INLINED: dict[str, Any] = {**LEAN, "forceinline": True}
