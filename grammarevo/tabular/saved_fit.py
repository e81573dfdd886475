"""A fit as plain JSON, which is what `fit --json` prints and `fit.json` holds."""

import json
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from grammarevo.errors import InputError, RunError
from grammarevo.storage.claiming import is_empty, new_run_folder
from grammarevo.storage.files import write_atomically
from grammarevo.storage.formats import explaining, read_versioned
from grammarevo.storage.shapes import ShapeError
from grammarevo.tabular.encoding import Encoding, Input
from grammarevo.tabular.fit import Entry, Fit
from grammarevo.tabular.fit_format import FORMAT, INPUT, VERSION, check_fit
from grammarevo.tabular.model import FormulaModel
from grammarevo.tabular.reading.columns import MARK_NAMES, MARKS
from grammarevo.tabular.reading.marks import Notation

FIT_FILE = "fit.json"
_AS_THEY_ARE = ["table", "target", "chosen", "cross_validation", "rows", "evaluations", "seconds"]
_AS_THEY_ARE += ["seed", "interrupted", "notes"]


def fit_to_dict(fit: Fit) -> dict[str, Any]:
    """The chosen formula's entry, and then everything else."""
    model, (mark, exceptions) = fit.model, fit.notation
    return {
        "format": FORMAT,
        "version": VERSION,
        "task": "classification" if model.classes else "regression",
        **_plain(fit.front[fit.chosen]),
        **{name: getattr(fit, name) for name in _AS_THEY_ARE},
        "classes": list(model.classes),
        "baseline": _plain(fit.baseline) | {"prediction": list(model.baseline)},
        "front": [_plain(entry) for entry in fit.front],
        "inputs": [asdict(each) for each in model.encoding.inputs],
        "categories": model.encoding.categories,
        **({"decimal": MARK_NAMES[mark]} if mark else {}),
        **({"decimal_exceptions": list(exceptions)} if exceptions else {}),
    }


def save_fit(fit: Fit, folder: Path) -> Path:
    """Write the fit and its formula as Python. If `folder` has files by now, a new one is made."""
    text = json.dumps(fit_to_dict(fit), indent=1, ensure_ascii=False, allow_nan=False)
    try:
        folder = folder if is_empty(folder) else new_run_folder(Path(fit.table).stem)
        write_atomically(folder / FIT_FILE, f"{text}\n".encode())
        write_atomically(folder / "formula.py", fit.model.to_python().encode())
    except OSError as error:
        raise RunError(f"The fit could not be saved: {error.strerror}.") from None
    return folder


def load_fit(folder: str | PathLike[str]) -> Fit:
    """Open what `grammarevo fit` saved. Nothing in it is run as code."""
    path = Path(folder, FIT_FILE)
    with explaining(path, if_unreadable="Give a folder that `grammarevo fit` saved."):
        data = read_versioned(path, FORMAT, VERSION)
        check_fit(data)
        fit = _from_dict(data)
        for place, entry in enumerate(fit.front):
            try:
                entry.model.used_inputs()
            except InputError as error:
                fault = f"can't be used with these inputs. {error}"
                raise ShapeError(fault, "front", place, "expressions") from None
        return fit


def _plain(entry: Entry) -> dict[str, Any]:
    return {
        "program": entry.model.text,
        "size": entry.model.size,
        "training": entry.training,
        "held_out": entry.held_out,
        "expressions": list(entry.model.expressions),
        "unscaled": list(entry.model.programs),
    }


def _from_dict(data: dict[str, Any]) -> Fit:
    inputs = (Input(**{name: each[name] for name in INPUT}) for each in data["inputs"])
    encoding = Encoding(tuple(inputs), data["categories"])
    common = (encoding, tuple(data["classes"]), tuple(data["baseline"]["prediction"]))

    def entry(saved: dict[str, Any]) -> Entry:
        model = FormulaModel(
            tuple(saved["expressions"]), tuple(saved["unscaled"]), saved["size"], *common
        )
        return Entry(model, saved["training"], saved["held_out"])

    mark = MARKS[data["decimal"]] if "decimal" in data else None
    return Fit(
        notation=Notation(mark, tuple(data.get("decimal_exceptions", ()))),
        front=[entry(saved) for saved in data["front"]],
        baseline=entry(data["baseline"]),
        **{name: data[name] for name in _AS_THEY_ARE},
    )
