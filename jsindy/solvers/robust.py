"""Solvers that see the rows: trimming of outliers, and scikit-learn's regressors."""

import copy
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from jsindy.draws import smallest
from jsindy.linalg import column_norms, squared
from jsindy.problem import Problem, weighted
from jsindy.reduced import Reduced
from jsindy.solvers.base import RowSolver, Solution, Solver
from jsindy.status import Status, flag
from jsindy.tracing import hyperparameter

_MOST_STEPS = 50


class Trimmed(RowSolver):
    """Any solver, on all but the `fraction` of rows that fit worst: `Trimmed(SR3(0.1), 0.05)`.

    It fits, trims and fits again until the trimmed rows stop mattering. A row's misfit is summed
    over the equations, each in units of its own residual.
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
            misfit = squared(residuals / column_norms(weighted(residuals, counts * kept))).sum(
                axis=1
            )
            # Floats that are not negative sort as their bits do.
            new = smallest(
                lax.bitcast_convert_type(misfit.astype(jnp.float32), jnp.uint32), wanted, counts
            )
            gain = (counts * misfit * kept).sum() / (counts * misfit * new).sum()
            return new, gain > 1 + 1e-6, steps + 1

        kept, moving, _ = lax.while_loop(
            lambda state: state[1] & (state[2] < _MOST_STEPS),
            step,
            (jnp.ones(len(weights), bool), jnp.array(True), jnp.array(0)),
        )
        reduced = reduce(weights * kept)
        found = self.solver.solve(reduced)
        status = jnp.maximum(found.status, flag(moving, Status.NOT_CONVERGED))
        return reduced, Solution(found.coefficients, status, None, found.constrained)


class Regressor(RowSolver):
    """A scikit-learn linear regressor as a solver: `Regressor(HuberRegressor())`.

    It runs on the host, one equation and one member at a time, and has no gradients. Its intercept
    is turned off, since the library holds the constant.
    """

    estimator: Any

    def __init__(self, estimator: Any) -> None:
        self.estimator = copy.deepcopy(estimator)
        flags = [name for name in estimator.get_params() if name.endswith("fit_intercept")]
        self.estimator.set_params(**dict.fromkeys(flags, False))

    def _on_host(self, features: Any, targets: Any, weights: Any, allowed: Any) -> np.ndarray:
        features, targets, weights, allowed = map(np.asarray, (features, targets, weights, allowed))
        whole = (weights == np.round(weights)).all()
        rows = np.repeat(np.arange(len(weights)), weights.astype(int) if whole else 1)
        options = {} if whole else {"sample_weight": weights}
        coefficients = np.zeros(allowed.shape, features.dtype)
        for i, (target, mask) in enumerate(zip(targets.T, allowed, strict=True)):
            if mask.any():
                coefficients[i, mask] = self.estimator.fit(
                    features[rows][:, mask], target[rows], **options
                ).coef_
        return coefficients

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
