"""Least squares without sparsity: plain, regularised, truncated, total and non-negative."""

from collections.abc import Callable
from typing import TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy.linalg import adjoint, column_norms, masked_lstsq, rank_tolerance
from jsindy.reduced import Reduced
from jsindy.solvers.base import Solution, Solver
from jsindy.solvers.refit import refit
from jsindy.status import Status, flag
from jsindy.tracing import batch_max, hyperparameter


T = TypeVar("T")


class LeastSquares(Solver):
    """Minimise ‖Θξ − y‖². Where that leaves a choice, take the shortest ξ."""

    def solve(self, reduced: Reduced) -> Solution:
        found = refit(reduced)
        if reduced.signs is not None or reduced.equalities is not None:
            return found
        deficient = jnp.asarray(found.status) == Status.NOT_UNIQUE.value
        coefficients = lax.cond(
            batch_max(deficient),
            lambda: _each_mask(_shortest, reduced, found.coefficients.T),
            lambda: found.coefficients,
        )
        spread = jnp.where(deficient, jnp.nan, found.spread)  # pyright: ignore
        return Solution(coefficients, found.status, spread, True)


def _each_mask(function: Callable[[Reduced, Array, Array], T], reduced: Reduced, columns: Array) -> T:
    """Apply `function(reduced, mask, columns)`: once if the targets share a mask, else to each."""
    if len(reduced.allowed) == 1:
        return function(reduced, reduced.allowed[0], columns)
    each = jax.vmap(lambda mask, column: function(reduced, mask, column[:, None]), (0, 1))
    return jax.tree.map(lambda leaf: leaf[:, 0], each(reduced.allowed, columns))


def _shortest(reduced: Reduced, mask: Array, coefficients: Array) -> Array:
    """Remove the coefficients' part in the null space. Rank is judged on columns of length 1."""
    a, scale = reduced.features / reduced.scale, reduced.scale
    basic = masked_lstsq(a, a, mask, None, False)
    dependent = mask & ~basic.kept
    parts = jnp.where(jnp.abs(basic.coefficients) > rank_tolerance(a.dtype), basic.coefficients, 0)
    null = (jnp.eye(len(mask), dtype=a.dtype) - parts.T) * dependent / scale[:, None]
    null /= column_norms(null)
    along = masked_lstsq(null, coefficients, dependent, None, False).coefficients
    return (coefficients - null @ along.T).T
