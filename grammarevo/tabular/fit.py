"""What `grammarevo fit` finds and saves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grammarevo.errors import InputError
from grammarevo.search.result import finite
from grammarevo.tabular.model import FormulaModel
from grammarevo.tabular.reading.marks import Notation

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Entry:
    """A model and its scores. Nothing held out, no held-out scores."""

    model: FormulaModel
    training: Figures
    held_out: Figures | None


@dataclass(frozen=True)
class Fit:
    """The front by rising size, beside a baseline that ignores the inputs."""

    table: str
    target: str
    front: list[Entry]
    chosen: int
    baseline: Entry
    cross_validation: dict[str, Any] | None
    rows: dict[str, int]
    evaluations: int
    seconds: float
    seed: int
    interrupted: bool
    notes: list[str]
    notation: Notation

    @property
    def model(self) -> FormulaModel:
        """The chosen model."""
        return self.front[self.chosen].model

    def of_size(self, size: int | None) -> FormulaModel:
        """The front's model of this size, or the chosen one."""
        models = {entry.model.size: entry.model for entry in self.front}
        if size is not None and size not in models:
            raise InputError(
                f"No formula has size {size}. The sizes are {', '.join(map(str, models))}."
            )
        return self.model if size is None else models[size]


def baseline_of(model: FormulaModel) -> FormulaModel:
    """Always the training rows' mean, or their commonest class."""
    texts = tuple(map(repr, model.baseline_outputs().tolist()))
    return replace(model, expressions=texts, programs=texts, size=len(texts))


def measure(model: FormulaModel, outputs: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """What the scores are made of, row by row, so that folds can be pooled."""
    predictions = model.predictions(outputs)
    return {
        "miss": predictions != y if model.classes else np.abs(predictions - y),
        "loss": model.losses(outputs, y),
        "undefined": model.undefined(outputs),
    }


def scores(measured: dict[str, np.ndarray], target: Any, classifies: bool) -> Figures:
    """The scores of some rows, the main one first. One that is not finite is None."""
    miss, loss = measured["miss"], measured["loss"]
    if classifies:
        labels = target.factorize()[0]
        found = {
            "accuracy": 1 - miss.mean(),
            "balanced_accuracy": 1 - np.mean(np.bincount(labels, miss) / np.bincount(labels)),
            "log_loss": loss.mean(),
        }
    else:
        with np.errstate(all="ignore"):
            found = {
                "r2": 1 - loss.mean() / target.to_numpy(float).var(),
                "rmse": np.sqrt(loss.mean()),
                "mae": miss.mean(),
            }
    return {name: finite(value) for name, value in found.items()} | {
        "undefined_rows": int(measured["undefined"].sum())
    }
