"""A fit of a dataset, with scores from rows that neither the search nor the choice has seen."""

from collections.abc import Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from grammarevo.errors import real_number, whole_number
from grammarevo.tabular.fit import Entry, Figures, Fit, baseline_of, measure, scores
from grammarevo.tabular.learning import MOST_SCORED, Options, at_most, learn, target_values
from grammarevo.tabular.model import FormulaModel
from grammarevo.tabular.reading.dataset import Dataset
from grammarevo.tabular.splits import deal_folds, hold_out

DEFAULT_HOLDOUT = 0.2
_SEARCH_SHARE = 0.96  # of the time that is left; scoring takes the rest
_LEAST_SHARE = 0.3  # of the whole time goes to searching, however long the reading took


def fit_dataset(
    data: Dataset,
    options: Options,
    *,
    holdout: float = DEFAULT_HOLDOUT,
    folds: int | None = None,
    started: float | None = None,
) -> Fit:
    """Fit on all but a share of the rows, and with `folds`, cross-validate the whole procedure.

    Each search gets all of `options.evaluations`. They share `options.time`, which runs from
    `started`.
    """
    started = monotonic() if started is None else started
    rng = np.random.default_rng(options.seed)
    apart = hold_out(real_number("holdout", holdout, 0, 0.9), data.strata, data.groups, rng)
    training, held_out = data.rows[~apart], data.rows[apart]
    folds = 0 if folds is None else whole_number("folds", folds, 2)
    fold_of = deal_folds(folds, data.strata, data.groups, rng) if folds else None
    timed = _timed(options, started, 0, 1 + folds)
    fitted = learn(data.table, data.target, training, data.task, timed)
    models = [baseline_of(fitted.model), *fitted.front]
    baseline, *front = (
        Entry(model, trained or {}, held)
        for model, trained, held in zip(
            models,
            _score(models, data, at_most(training, MOST_SCORED, options.seed)),
            _score(models, data, at_most(held_out, MOST_SCORED, options.seed)),
        )
    )
    notes = [*data.notes, *fitted.model.encoding.gaps(data.table), *fitted.notes]
    if len(training) > MOST_SCORED:
        notes.append(f"Each score is from a random sample of at most {MOST_SCORED:,} rows.")
    if undefined := (front[fitted.chosen].held_out or {}).get("undefined_rows"):
        notes.append(
            f"The formula has no value in {undefined:,} held-out row(s). They were scored with "
            "the baseline's prediction."
        )
    inputs = (fitted.model.encoding.inputs[place] for place in fitted.model.used_inputs())
    if (len(held_out) or folds) and any(each.kind == "date" for each in inputs):
        notes.append(
            "The formula reads a date, and the scored rows were drawn at random, not from the end. "
            "The scores do not show how well it forecasts."
        )
    validation, interrupted = None, fitted.interrupted or options.interruption.pressed
    if fold_of is not None and not interrupted:
        try:
            validation = _cross_validate(data, fold_of, options, started)
        except KeyboardInterrupt:
            interrupted = True
    return Fit(
        table=data.name,
        target=data.target.name,
        front=front,
        chosen=fitted.chosen,
        baseline=baseline,
        cross_validation=validation,
        rows={"training": len(training), "held_out": len(held_out)},
        evaluations=sum(result.evaluations for result in fitted.results),
        seconds=monotonic() - started,
        seed=options.seed,
        interrupted=interrupted,
        notes=notes,
        notation=data.notation,
    )


def _timed(options: Options, started: float, done: int, searches: int) -> Options:
    """The options of the next search, with its share of the time that is left."""
    if options.time is None:
        return options
    share = _SEARCH_SHARE * (options.time - (monotonic() - started)) / (searches - done)
    return replace(options, time=max(share, _LEAST_SHARE * options.time / searches, 0.001))


def _measure(
    models: Sequence[FormulaModel], data: Dataset, rows: np.ndarray
) -> list[dict[str, Any]]:
    used = {place for model in models for place in model.used_inputs()}
    X = models[0].encoding.apply(data.table, rows, only=used)
    y = target_values(data.target.iloc[rows], models[0].classes)
    return [measure(model, model.outputs(X), y) for model in models]


def _score(
    models: Sequence[FormulaModel], data: Dataset, rows: np.ndarray
) -> Sequence[Figures | None]:
    if not len(rows):
        return [None] * len(models)
    target, classifies = data.target.iloc[rows], data.task == "classification"
    return [scores(each, target, classifies) for each in _measure(models, data, rows)]


def _cross_validate(
    data: Dataset, fold_of: np.ndarray, options: Options, started: float
) -> dict[str, Any]:
    """Encode, search and choose afresh without each fold, and pool the predictions for it."""
    count, classifies = int(fold_of.max()) + 1, data.task == "classification"
    tested, measured, each_fold = [], [], []
    for fold in range(count):
        timed = _timed(options, started, 1 + fold, 1 + count)
        fitted = learn(data.table, data.target, data.rows[fold_of != fold], data.task, timed)
        if fitted.interrupted:
            raise KeyboardInterrupt
        rows = data.rows[fold_of == fold]
        tested.append(rows)
        measured.append(_measure([fitted.model, baseline_of(fitted.model)], data, rows))
        each_fold.append(
            {
                "program": fitted.model.text,
                "size": fitted.model.size,
                "rows": len(rows),
                "evaluations": sum(result.evaluations for result in fitted.results),
                "scores": scores(measured[-1][0], data.target.iloc[rows], classifies),
            }
        )
    target = data.target.iloc[np.concatenate(tested)]
    pooled, baseline = (
        scores(
            {key: np.concatenate([p[key] for p in parts]) for key in parts[0]}, target, classifies
        )
        for parts in zip(*measured)
    )
    return {"scores": pooled, "baseline": baseline, "folds": each_fold}
