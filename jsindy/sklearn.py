"""A scikit-learn estimator over `fit` and `discover`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy.sparse
from jaxtyping import ArrayLike

from jsindy import scores
from jsindy.data import RunsLike, TableLike, TimesLike, in_order
from jsindy.discovery.odes import discover
from jsindy.errors import require
from jsindy.fitting.single import fit
from jsindy.forms.strong import ode
from jsindy.library import LibraryLike, polynomial
from jsindy.solvers import STLSQ, Solver

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator
    from sklearn.utils import Tags
else:
    BaseEstimator = require("sklearn.base", "sklearn").BaseEstimator
check_is_fitted = require("sklearn.utils.validation", "sklearn").check_is_fitted

__all__ = ["SINDy"]


class SINDy(BaseEstimator):
    """`fit(x, t)` takes the times where a regressor takes y, so that folds keep their gaps.

    Args:
        threshold: For `STLSQ` on differences. With neither this nor `solver`, it runs `discover`.
        degree: Of the polynomial library.
        library: In place of `degree`.
        solver: In place of `threshold`.
        derivative: As in `ode`.

    Attributes:
        model_: The fitted `Model`.
        coef_: Its coefficients, as (equations, terms).
        n_features_in_: The number of states.
        feature_names_in_: Their names, if `x` was a table with named columns.

    Examples:
        >>> from jsindy.sklearn import SINDy
        >>> t = np.linspace(0, 2, 100)
        >>> print(SINDy(threshold=0.1).fit(np.exp(-t), t).model_)
        x0' = -1.000 x0
    """

    def __init__(
        self,
        threshold: float | None = None,
        degree: int = 2,
        library: LibraryLike | None = None,
        solver: Solver | None = None,
        derivative: Callable[..., ArrayLike] | None = None,
    ) -> None:
        self.threshold, self.degree, self.library = threshold, degree, library
        self.solver, self.derivative = solver, derivative

    def __sklearn_tags__(self) -> "Tags":
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True  # a missing sample
        tags.target_tags.required = True
        return tags

    def fit(self, x: RunsLike, t: TimesLike) -> Self:
        """Find the equations of `x`, (time, state), at the times or the step `t`."""
        if scipy.sparse.issparse(x):
            raise TypeError("x is sparse, but the states must be dense. Give x.toarray().")
        if t is None:
            raise ValueError(
                "SINDy requires y to be passed, but the target y is None. Give the times as y."
            )
        library = polynomial(self.degree) if self.library is None else self.library
        solver = self.solver or (None if self.threshold is None else STLSQ(self.threshold))
        if solver is None:
            self.model_ = discover(x, t, library)
        else:
            self.model_ = fit(ode(x, t, library, derivative=self.derivative), solver)
        self.coef_ = np.asarray(self.model_.coefficients)
        self.n_features_in_ = len(self.model_.names)
        vars(self).pop("feature_names_in_", None)
        if tuple(getattr(x, "columns", ())) == self.model_.names:
            self.feature_names_in_ = np.array(self.model_.names, object)
        return self

    def _check_states(self, x: TableLike) -> None:
        """Arrays are checked here, in scikit-learn's terms. A table's columns go by name."""
        check_is_fitted(self)
        if isinstance(x, np.ndarray) and x.ndim == 2 and x.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {x.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: {', '.join(self.model_.names)}."
            )

    def predict(self, x: TableLike, t: TimesLike | None = None) -> np.ndarray:
        """The time derivatives, as (time, state). `t` is for terms that read the time."""
        self._check_states(x)
        return np.asarray(self.model_.predict(x, t=t))

    def score(self, x: RunsLike, t: TimesLike) -> float:
        """1 less the squared `derivative_error`: higher is better, and 1 is perfect."""
        self._check_states(x)
        names, library = self.model_.names, self.model_.library
        problem = ode(in_order(x, names), t, library, derivative=self.derivative, names=names)
        return 1 - float(scores.derivative_error(self.model_, problem)) ** 2
