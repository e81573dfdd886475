"""scikit-learn estimators that evolve a formula."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np

from grammarevo.errors import require, whole_number
from grammarevo.tabular.learning import Options, learn

pd = require("pandas", "tabular")
require("sklearn", "tabular")

from joblib import effective_n_jobs  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_array, check_consistent_length, check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402


class _GrammarEstimator(BaseEstimator):
    def __init__(
        self,
        grammar: Any = None,
        *,
        time: float | None = None,
        evaluations: int | None = None,
        max_size: int | None = None,
        functions: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.grammar = grammar
        self.time = time
        self.evaluations = evaluations
        self.max_size = max_size
        self.functions = functions
        self.n_jobs = n_jobs
        self.random_state = random_state

    def to_sympy(self) -> Any:
        """The formula as a SymPy expression; with more than two classes, a list of them."""
        check_is_fitted(self)
        return self.model_.to_sympy()

    def to_latex(self) -> str:
        """The formula in LaTeX's math mode."""
        check_is_fitted(self)
        return self.model_.to_latex()

    def to_python(self) -> str:
        """The source of a module that needs only NumPy, whose `predict` takes what ours does."""
        check_is_fitted(self)
        return self.model_.to_python(by_name=hasattr(self, "feature_names_in_"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.non_deterministic = self.time is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _target(self, y: Any, dtype: Any) -> np.ndarray:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = check_array(y, ensure_2d=False, dtype=dtype, ensure_min_samples=0, input_name="y")
        return column_or_1d(y, warn=True)

    def _learn(self, table: Any, y: np.ndarray, task: str) -> Self:
        check_consistent_length(table, y)
        options = self._options()
        with options.interruption:
            fitted = learn(table, pd.Series(y), np.arange(len(y)), task, options)
            self.model_, self.front_ = fitted.model, fitted.front
            self.program_ = self.model_.text
            self.notes_ = [*self.model_.encoding.gaps(table), *fitted.notes]
        if fitted.interrupted or options.interruption.pressed:
            # The estimator keeps the best so far, but a grid search must not go on as if it
            # were a whole fit.
            raise KeyboardInterrupt
        return self

    def _options(self) -> Options:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return Options(
            int(seed),
            self.grammar,
            self.time,
            self.evaluations,
            self.max_size,
            whole_number("n_jobs", 0 if self.n_jobs == 0 else effective_n_jobs(self.n_jobs), 1),
            dict(self.functions or {}),
        )

    def _table(self, X: Any, reset: bool) -> Any:
        """A data frame keeps its columns' types. Anything else must be numbers."""
        if isinstance(X, pd.DataFrame) and not X.empty:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            X = pd.DataFrame(X, copy=False)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])])
        return X.set_axis(list(names), axis="columns")

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        model, table = self.model_, self._table(X, reset=False)
        outputs = model.outputs(model.encoding.apply(table, only=model.used_inputs()))
        if count := model.undefined(outputs).sum():
            warnings.warn(
                f"The formula has no value in {count:,} row(s). They get the training rows' "
                f"{'class shares' if model.classes else 'mean'}.",
                RuntimeWarning,
                stacklevel=3,
            )
        return outputs


class GrammarRegressor(RegressorMixin, _GrammarEstimator):
    """Evolves a formula for a number.

    Parameters
    ----------
    grammar : Grammar, path or BNF text, optional
        The formulas to choose from. By default, a grammar is built from the columns.
    time : float, optional
        Seconds for the search. A timed fit is not reproducible.
    evaluations : int, optional
        The search's budget. Without `time`, the default is that of `grammarevo fit`.
    max_size : int, optional
        The most numbers, columns and operations in an expression. By default 50, or more if
        a linear formula needs it.
    functions : dict, optional
        Your own NumPy functions, by the names that the grammar calls them.
    n_jobs : int, optional
        Threads. None is one, and -1 is all cores.
    random_state : int or RandomState, optional

    Attributes
    ----------
    program_ : str
        The chosen formula.
    model_, front_ : FormulaModel, list of FormulaModel
        The chosen model, and the best of each size.
    notes_ : list of str
        What was filled in, left out or added.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Search for formulas, and choose one."""
        return self._learn(self._table(X, reset=True), self._target(y, np.float64), "regression")

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value in each row."""
        outputs = self._outputs(X)
        return self.model_.predictions(outputs)


class GrammarClassifier(ClassifierMixin, _GrammarEstimator):
    """Evolves a formula for the log-odds of `classes_[1]`, or one for each of several classes.

    The parameters and attributes are those of `GrammarRegressor`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Search for formulas, and choose one."""
        table, y = self._table(X, reset=True), self._target(y, None)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return self._learn(table, y, "classification")

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        outputs = self._outputs(X)
        return self.classes_[self.model_.predictions(outputs)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows by `classes_`."""
        outputs = self._outputs(X)
        return self.model_.estimates(outputs)

    def decision_function(self, X: Any) -> np.ndarray:
        """The formula's values: one a row for two classes, and otherwise one a class."""
        outputs = self._outputs(X)
        outputs[self.model_.undefined(outputs)] = self.model_.baseline_outputs()
        return outputs[:, 0] if len(self.classes_) == 2 else outputs
