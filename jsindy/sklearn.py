"""A scikit-learn estimator over `fit` and `discover`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jsindy import scores
from jsindy.discovery import discover
from jsindy.extras import require
from jsindy.fitting import fit
from jsindy.forms import ode
from jsindy.library import polynomial
from jsindy.solvers import STLSQ

BaseEstimator = object if TYPE_CHECKING else require("sklearn.base", "sklearn").BaseEstimator


class SINDy(BaseEstimator):
    """`fit(x, t)` takes the times where a regressor takes y, so that folds keep their gaps.

    Args:
        threshold: For `STLSQ` on differences. With neither this nor `solver`, it runs `discover`.
        degree: Of the polynomial library.
        library: In place of `degree`.
        solver: In place of `threshold`.
        derivative: As in `ode`.
    """

    def __init__(
        self,
        threshold: float | None = None,
        degree: int = 2,
        library: Any = None,
        solver: Any = None,
        derivative: Any = None,
    ) -> None:
        self.threshold, self.degree, self.library = threshold, degree, library
        self.solver, self.derivative = solver, derivative

    def fit(self, x: Any, t: Any) -> Self:
        library = polynomial(self.degree) if self.library is None else self.library
        solver = self.solver or (None if self.threshold is None else STLSQ(self.threshold))
        if solver is None:
            self.model_ = discover(x, t, library)
        else:
            self.model_ = fit(ode(x, t, library, derivative=self.derivative), solver)
        self.coef_ = np.asarray(self.model_.coefficients)
        return self

    def predict(self, x: Any) -> np.ndarray:
        """The time derivatives."""
        return np.asarray(self.model_.predict(x))

    def score(self, x: Any, t: Any) -> float:
        """1 less the squared `derivative_error`: higher is better, and 1 is perfect."""
        problem = ode(
            x, t, self.model_.library, derivative=self.derivative, names=self.model_.names
        )
        return 1 - float(scores.derivative_error(self.model_, problem)) ** 2
