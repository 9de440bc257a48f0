"""Solvers that see the rows: trimming of outliers, and scikit-learn's regressors."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jsindy._numerics import column_norms, hyperparameter, smallest, squared, weighted
from jsindy.core import Problem, Reduced, Status, flag
from jsindy.solvers.base import RowSolver, Solution, Solver

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_MOST_STEPS = 50
_LINEAR = 1e-6  # the relative miss that counts as round-off, even in float32 predictions


class Trimmed(RowSolver):
    """Any solver, on all but the `fraction` of rows that fit worst.

    The solver's sum Σ|yₖ − Θₖξ|² then runs over the best (1 − fraction) n rows alone.
    It fits, trims and fits again until the trimmed rows stop mattering. A row's misfit is summed
    over the equations, each in units of its own residual.

    Examples:
        >>> result = js.lstsq(np.ones(5), [1, 2, 3, 2, 100], js.Trimmed(js.LeastSquares(), 0.2))
        >>> print(np.array(result.coefficients).round(3))
        [[2.]]
    """

    solver: Solver
    fraction: Array

    def __init__(self, solver: Solver, fraction: ArrayLike) -> None:
        self.solver, self.fraction = solver, hyperparameter("fraction", fraction, high=0.9)

    def solve_rows(
        self, problem: Problem, weights: Float[Array, " rows"], reduce: Callable[[Array], Reduced]
    ) -> tuple[Reduced, Solution]:
        frozen, solver = lax.stop_gradient((problem, self.solver))
        counts = lax.stop_gradient(weights) * (frozen.row_weights != 0)
        wanted = (1 - self.fraction.astype(counts.dtype)) * counts.sum() - 1e-3

        def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            kept, _, steps = state
            reduced = lax.stop_gradient(reduce(counts * kept))
            found = reduced.with_fixed(solver.solve(reduced).coefficients)
            residuals = weighted(frozen.residuals(found), frozen.row_weights)
            sizes = column_norms(weighted(residuals, counts * kept))
            misfit = squared(residuals / sizes).sum(axis=1)
            # Floats that are not negative sort as their bits do.
            bits = lax.bitcast_convert_type(misfit.astype(jnp.float32), jnp.uint32)
            new = smallest(bits, wanted, counts)
            gain = (counts * misfit * kept).sum() / (counts * misfit * new).sum()
            return new, gain > 1 + 1e-6, steps + 1

        first = jnp.ones(len(weights), bool), jnp.array(True), jnp.array(0)
        kept, moving, _ = lax.while_loop(lambda s: s[1] & (s[2] < _MOST_STEPS), step, first)
        reduced = reduce(weights * kept)
        found = self.solver.solve(reduced).flagged(flag(moving, Status.NOT_CONVERGED))
        return reduced, found.replace(spread=None)


class Regressor(RowSolver):
    """A scikit-learn linear regressor as a solver, with that regressor's objective.

    A pipeline or a search will do: the coefficients are read from its predictions, and so are in
    your units. It is refused if those are not linear in the terms.

    Its intercept is turned off, since the library holds the constant. Centring wipes out that
    column, so a pipeline that centres gets an intercept, and its offset goes to the constant term.

    It runs on the host, one equation and one member at a time, and has no gradients.

    Examples:
        >>> from sklearn.linear_model import Ridge
        >>> result = js.lstsq(np.eye(2), [2.0, 4.0], js.Regressor(Ridge(1.0)))
        >>> print(np.array(result.coefficients).round(3))
        [[1. 2.]]
    """

    estimator: "BaseEstimator"

    def __init__(self, estimator: "BaseEstimator") -> None:
        self.estimator = _with_intercept(estimator, False)

    def _on_host(self, *arrays: Array) -> np.ndarray:
        features, targets, weights, allowed = map(np.asarray, arrays)
        whole = (weights == np.round(weights)).all()
        rows = np.repeat(np.arange(len(weights)), weights.astype(int) if whole else weights != 0)
        options = {} if whole else {_weight_keyword(self.estimator): weights[rows]}
        coefficients = np.zeros(allowed.shape, features.dtype)
        for i, (target, mask) in enumerate(zip(targets.T, allowed, strict=True)):
            if mask.any():
                coefficients[i, mask] = self._fit(features[rows][:, mask], target[rows], options)
        return coefficients

    def _fit(
        self, features: np.ndarray, target: np.ndarray, options: dict[str, np.ndarray]
    ) -> np.ndarray:
        """One equation's coefficients."""
        size = np.abs(features).max(axis=0)
        level = np.ptp(features, axis=0) < 100 * np.finfo(features.dtype).eps * size
        # A scaler would blow up the round-off in a constant column.
        features = np.where(level, features[0], features).astype(float)
        target = target.astype(float)
        fitted = _with_intercept(self.estimator, False).fit(features, target, **options)
        slopes, offset = _affine(fitted, features)
        if level.any() and (offset or _centres(fitted, features)):
            fitted = _with_intercept(self.estimator, True).fit(features, target, **options)
            slopes, offset = _affine(fitted, features)
            slopes[level.argmax()] += offset / features[0, level.argmax()]
        elif abs(offset) > _LINEAR * np.abs(target).max():
            raise ValueError(
                f"{type(fitted).__name__} adds an offset, but the equation has no constant term. "
                "Allow one, or scale without centring, as StandardScaler(with_mean=False) does."
            )
        return slopes

    def solve_rows(
        self, problem: Problem, weights: Float[Array, " rows"], reduce: Callable[[Array], Reduced]
    ) -> tuple[Reduced, Solution]:
        reduced = reduce(weights)
        targets = problem.residuals(reduced.with_fixed(reduced.per_coefficient(0)))
        layout = (targets.shape[1], problem.features.shape[1])
        allowed = jnp.broadcast_to(reduced.allowed, reduced.required.shape).reshape(layout)
        coefficients = jax.pure_callback(
            self._on_host,
            jax.ShapeDtypeStruct(layout, problem.features.dtype),
            *(problem.features, targets, weights * problem.row_weights, allowed),
            vmap_method="sequential",
        )
        return reduced, Solution(coefficients.reshape(reduced.required.shape))


def _with_intercept(estimator: Any, on: bool) -> Any:
    """A copy with every intercept in it turned on or off."""
    flags = [name for name in estimator.get_params() if name.endswith("fit_intercept")]
    return copy.deepcopy(estimator).set_params(**dict.fromkeys(flags, on))


def _weight_keyword(estimator: Any) -> str:
    """A pipeline's `fit` takes weights under its last step's name, and a search passes them on."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    searches = {"estimator", "refit"} <= estimator.get_params().keys()
    return _weight_keyword(estimator.estimator) if searches else "sample_weight"


def _centres(fitted: Any, features: np.ndarray) -> bool:
    """Whether a pipeline moves the origin. Its offset may be zero even so, on symmetric data."""
    fitted = getattr(fitted, "best_estimator_", fitted)
    steps = getattr(fitted, "steps", ())
    return len(steps) > 1 and bool(np.any(fitted[:-1].transform(0 * features[:1])))


def _affine(fitted: Any, features: np.ndarray) -> tuple[np.ndarray, float]:
    """The slopes and offset for which `fitted` predicts features @ slopes + offset."""
    size = np.abs(features).max(axis=0)
    steps = np.where(size > 0, size, 1)
    # One row a call, so that each is rounded alike and a dropped term's slope is exactly zero.
    offset, *ends = (fitted.predict(row[None]).item() for row in [0 * steps, *np.diag(steps)])
    slopes = (np.array(ends) - offset) / steps
    miss = np.abs(fitted.predict(features).ravel() - features @ slopes - offset).max()
    if not miss <= _LINEAR * (size @ np.abs(slopes) + abs(offset)):
        raise ValueError(
            f"{type(fitted).__name__} is not linear in the terms, so it has no coefficients. "
            "Use a linear regressor, and put nonlinear features in the library."
        )
    return slopes, offset
