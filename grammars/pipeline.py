"""Choose a scikit-learn pipeline that reads handwritten digits.

The images are Alpaydin and Kaynak's, as scikit-learn ships them.
"""

import warnings
from typing import Any

import numpy as np

from grammarevo.errors import require

require("sklearn", "tabular")
# ruff: noqa: E402

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

NAMES = {**dict(all_estimators()), "make_pipeline": make_pipeline}
IMAGES, DIGITS = load_digits(return_X_y=True)
TRAINING, HELD_OUT = train_test_split(
    np.arange(len(DIGITS)), train_size=450, stratify=DIGITS, random_state=0
)

grammar = "pipeline.bnf"
default_evaluations = 200
aggregate = np.mean
language = "python"


def build(program: str) -> Any:
    """The pipeline that a program describes."""
    return eval(program, NAMES)


def fitness(program: str) -> np.ndarray:
    """For each training image, whether it is misread in three-fold cross-validation."""
    with warnings.catch_warnings(action="ignore"):  # some pixels are blank in every image
        read = cross_val_predict(build(program), IMAGES[TRAINING], DIGITS[TRAINING], cv=3)
    return read != DIGITS[TRAINING]


def test(program: str) -> float:
    """The share of the held-out images that are misread."""
    with warnings.catch_warnings(action="ignore"):
        fitted = build(program).fit(IMAGES[TRAINING], DIGITS[TRAINING])
        return 1 - fitted.score(IMAGES[HELD_OUT], DIGITS[HELD_OUT])
