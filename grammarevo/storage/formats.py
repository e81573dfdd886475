"""What all our JSON and CSV files have in common."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from grammarevo.errors import InputError
from grammarevo.storage.shapes import TEXT, ShapeError, check, whole

LONGEST_INTEGER = 14_000  # bits; Python refuses to write more than 4,300 decimal digits
_FORMULA = re.compile(r"\s*(?![-+][\d.,]+([eE][-+]?\d+)?\s*$)[-=+@]")


def without_infinities(data: Any) -> Any:
    """Plain data, with every float made `finite`."""
    return json.loads(json.dumps(data), parse_constant=lambda _: None)


def inert(cell: Any) -> Any:
    """A CSV cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Rows as CSV, under a header of their keys."""
    stream = io.StringIO()
    lines = [*map(list, rows[:1]), *(list(row.values()) for row in rows)]
    csv.writer(stream).writerows(map(inert, line) for line in lines)
    return stream.getvalue()


def read_versioned(path: Path, kind: str, version: int) -> dict[str, Any]:
    """A JSON file whose `format` is `kind`, and whose `version` this release can read."""
    document = json.loads(path.read_bytes(), parse_int=_integer)
    head = document
    if isinstance(document, dict):  # the rest may be of a kind that this release does not know
        head = {name: document[name] for name in ("format", "version") if name in document}
    check(head, {"format": TEXT, "version": whole(1)})
    if document["format"] != kind:
        raise InputError(f"{path} is not from a {kind}: its format is something else.")
    if document["version"] > version:
        raise InputError(
            f"{path} is in version {document['version']} of the format, from a later release; "
            f"this grammarevo reads up to {version}. Upgrade it."
        )
    return document


def _integer(digits: str) -> int:
    return int(digits) if len(digits) < 100 else int(Decimal(digits))  # int() limits the length


@contextmanager
def explaining(path: Path, if_unreadable: str = "", if_damaged: str = "") -> Iterator[None]:
    """Turns whatever a missing or damaged file causes into a message, with advice."""
    try:
        yield
    except InputError:
        raise
    except ShapeError as error:
        raise InputError(
            f"{path} is damaged: {str(error).rstrip('.')}. {if_damaged}".strip()
        ) from None
    except OSError as error:
        raise InputError(
            f"{path} can't be read: {error.strerror}. {if_unreadable}".strip()
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is damaged ({cause}). {if_damaged}".strip()) from None
