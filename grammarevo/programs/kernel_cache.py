"""The disk cache of compiled kernels.

A compiled kernel holds the code of the kernels that it calls and the constants that it reads, but
Numba's own cache watches only the kernel's file. This one is keyed on all of their sources.
"""

import hashlib
import pickle
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

PACKAGE = Path(__file__).parents[1]
KERNELS = "grammarevo.programs.kernels"
BUILDS_KEPT = 3  # so that a few environments or branches can share one checkout

# Only imports at the top level can give a kernel its globals. Parsing would take 50 times as long.
_IMPORT = re.compile(rb"\n(?:from|import) (grammarevo[\w.]*)(?: import (\([^)]*\)|.*))?")


def kernel_sources(package: Path) -> dict[str, bytes]:
    """The source of each module that defines kernels, and of all that those import, by name."""
    sources = {
        ".".join(("grammarevo", *path.parts[len(package.parts) : -1], path.stem)): path.read_bytes()
        for path in package.rglob("[!.]*.py")
    }
    sources = {name.removesuffix(".__init__"): source for name, source in sources.items()}
    found = {
        name
        for name, source in sources.items()
        if b"kernels" in source and KERNELS in _imports(source)
    }
    pending = list(found)
    while pending:
        further = (sources.keys() & _imports(sources[pending.pop()])) - found
        found |= further
        pending += further
    return {name: sources[name] for name in sorted(found)}


def _imports(source: bytes) -> Iterator[str]:
    """The modules that a source imports, among other names."""
    for module, names in _IMPORT.findall(b"\n" + source):
        yield module.decode()
        yield from (f"{module.decode()}.{name.decode()}" for name in re.findall(rb"\w+", names))


def build_name() -> str:
    """A name that changes with anything that the compiled code depends on, but the processor."""
    digest = hashlib.sha256(f"{sys.version} {numba.__version__} {np.__version__}".encode())
    for name, source in kernel_sources(PACKAGE).items():
        digest.update(b"\0".join((name.encode(), source, b"")))
    return f"kernels-{digest.hexdigest()[:16]}"


BUILD = build_name()


class KernelCache(FunctionCache):
    """Numba's cache of one function, in the folder that Numba chooses, with our own files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _Entries(Path(self.cache_path, BUILD), function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled function, or None if it is missing or unreadable."""
        with suppress(Exception):  # unpickling can raise anything
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Keep the compiled function, if the disk allows."""
        with suppress(OSError):
            super().save_overload(sig, data)


class _Entries:
    """A file for each signature. With no index to share, processes can compile at the same time."""

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self.folder = folder
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def load(self, key: Any) -> Any:
        checksum, _, content = self._path(key).read_bytes().partition(b"\n")
        if checksum != _checksum(content):  # damaged machine code would crash the process
            return None
        saved_key, data = pickle.loads(content)
        return data if saved_key == key else None

    def save(self, key: Any, data: Any) -> None:
        if build_name() != BUILD:  # edited since this process began, so it may hold some of each
            return
        if not self.folder.is_dir():
            _remove_stale(self.folder.parent)
            self.folder.mkdir(exist_ok=True)
        content, draft = dumps((key, data)), self.folder / f"{uuid4().hex[:16]}.part"
        try:
            draft.write_bytes(_checksum(content) + b"\n" + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self.folder.glob(f"{self.name}-*"):
            path.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.name}-{_checksum(_spelled(key).encode())[:16].decode()}"


def _spelled(key: Any) -> str:
    """A key as text, with the fields of named tuples, which a caller may define anywhere."""
    if isinstance(key, numba.types.BaseTuple):
        return f"{key}{getattr(key, 'fields', '')}{_spelled(getattr(key, 'types', ()))}"
    return f"({', '.join(map(_spelled, key))})" if isinstance(key, tuple) else str(key)


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _remove_stale(cache: Path) -> None:
    """Make room for one more build. Files in Numba's own format are never read, and go too."""
    builds = sorted(cache.glob("kernels-*"), key=lambda each: each.stat().st_mtime, reverse=True)
    for build in builds[BUILDS_KEPT - 1 :]:
        shutil.rmtree(build, ignore_errors=True)
    for path in cache.glob("*.nb[ic]"):
        path.unlink(missing_ok=True)
