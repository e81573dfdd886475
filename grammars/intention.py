"""Intention recognition (Kim, Kang and Ahn 2016): a formula that classifies brain signals.

The fitness is the distance from output to label. The test is the accuracy on a held-out fold.
"""

import numpy as np

from grammarevo import FormulaFitness, Problem
from grammarevo.evaluation.expressions import evaluate_formula
from grammarevo.tabular.labelled import Labelled, in_folds, read_labelled


def synthetic() -> Labelled:
    """280 rows of 7 features. Class 1 lowers three of them, as a movement lowers brain rhythms."""
    labels = np.arange(280) % 2
    features = np.random.default_rng(0).normal(size=(280, 7))
    features -= np.outer(labels, [1.2, 0, 0.8, 0.6, 0, 0, 0])
    note = "The data are synthetic, not brain signals. Give a table with --set data=FILE."
    names = [f"x{index}" for index in range(7)]
    return Labelled(features, names, labels, ["0", "1"], in_folds(labels), [note])


def problem(
    data: str | None = None,
    label: str = "label",
    fold_column: str | None = None,
    drop: str = "",
    fold: int | str | None = None,
    metric: str = "rmse",
) -> Problem:
    """Search on every fold but `fold`, by default the first. `compare` holds out each in turn."""
    table = synthetic() if data is None else read_labelled(str(data), label, fold_column, drop)
    folds, labels, names = table.fold_sizes(), table.labels, table.names
    fold = next(iter(folds)) if fold is None else fold
    held = table.held_out(fold)
    # The training rows alone set the scale, so the held-out ones leave no mark on the search.
    low, span = table.features[~held].min(axis=0), np.ptp(table.features[~held], axis=0)
    features = (table.features - low) / np.where(span > 0, span, 1)
    majority = np.bincount(labels[~held]).argmax()

    def accuracy(program: str) -> float:
        outputs = evaluate_formula(program, features[held], names)
        nearest = np.clip(np.ceil(outputs - 0.5), 0, len(table.classes) - 1)
        return float(np.mean((nearest == labels[held]) & np.isfinite(outputs)))

    meanings = ", ".join(f"{index} for {name!r}" for index, name in enumerate(table.classes))
    return Problem(
        "intention.bnf",
        FormulaFitness(features[~held], labels[~held], names=names, metric=metric),
        rules={"var": names},
        inputs=["var"],
        max_size=60,  # short enough to read
        language="python",
        test=accuracy,
        folds=folds,
        baselines={"the majority class": float(np.mean(labels[held] == majority))},
        notes=[
            *table.notes,
            "The test is the accuracy on held-out rows. Features are scaled to [0, 1] by their "
            f"range in the other rows, and the nearest output counts: {meanings}.",
            f"Only fold {fold} of the {len(folds)} is held out here. "
            "For cross-validated accuracy, use compare and set no fold.",
        ],
    )
