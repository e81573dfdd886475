"""Each of a fitness function's warnings once.

Python's own filter forgets what it has shown whenever a library such as scikit-learn or pandas
changes the filters, which they do in nearly every call.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def warnings_once() -> Iterator[None]:
    """Within the block, show only the first warning of each kind from each line."""
    show, seen = warnings.showwarning, set()

    def show_if_new(message: Any, category: Any, filename: str, lineno: int, *rest: Any) -> None:
        if (category, filename, lineno) not in seen:
            seen.add((category, filename, lineno))
            show(message, category, filename, lineno, *rest)

    warnings.showwarning = show_if_new  # type: ignore[assignment]
    try:
        yield
    finally:
        warnings.showwarning = show
