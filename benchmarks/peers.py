"""PySINDy as a user who minds the time would call it."""

import numpy as np
import pysindy as ps
from timing import once


def stlsq(threshold: float = 0.1) -> ps.STLSQ:
    """`js.STLSQ`'s fit. Without a ridge, the refit that `unbias` adds would change nothing."""
    return ps.STLSQ(threshold, alpha=0, unbias=False)


def rows(x: np.ndarray, step: float, degree: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """The library's values and the derivatives, for many optimizers to share.

    Given times in place of a step, PySINDy would solve for a stencil at every sample.
    """
    features, rates = ps.PolynomialLibrary(degree).fit_transform(x), ps.FiniteDifference()(x, step)
    return np.asarray(features), np.asarray(rates)


def bagging_time(
    optimizer: ps.BaseOptimizer, x: np.ndarray, step: float, degree: int, size: int, timed: int
) -> float:
    """The time for `size` bootstrap fits, from `timed` of them. The rows count once."""
    a, b = rows(x, step, degree)
    bagging = ps.EnsembleOptimizer(optimizer, bagging=True, n_models=timed)
    return once(lambda: rows(x, step, degree)) + size / timed * once(lambda: bagging.fit(a, b))
