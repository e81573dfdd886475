"""Writing a file so that it is always either the old one or the whole new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from grammarevo.errors import InputError


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` once it is whole.

    Only a `durable` one waits for the disk, and so outlasts a power cut too.
    """
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(
    path: str | os.PathLike[str], content: str | bytes, durable: bool = True
) -> None:
    """Write bytes, or text as UTF-8."""
    with replacing(Path(path), durable) as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


def write_requested(path: Path, content: str | bytes) -> None:
    """Write a file that the user asked for, or say why that can't be done."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None
