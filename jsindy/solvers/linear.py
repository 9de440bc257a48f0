"""Least squares without sparsity: plain, regularised, truncated, total and non-negative."""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy._numerics import (
    adjoint,
    batch_max,
    column_norms,
    hyperparameter,
    lapack,
    masked_lstsq,
    rank_tolerance,
)
from jsindy.core import Reduced, Status, flag
from jsindy.solvers.base import Solution, Solver
from jsindy.solvers.refit import WORST_ROUNDING, refit


class LeastSquares(Solver):
    """Minimise ‖Θξ − y‖². Where that leaves a choice, take the shortest ξ.

    Examples:
        >>> result = js.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5], js.LeastSquares())
        >>> print(np.array(result.coefficients).round(3))
        [[1. 2.]]
    """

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
        spread = jax.tree.map(lambda known: jnp.where(deficient, jnp.nan, known), found.spread)
        return found.replace(coefficients=coefficients, spread=spread)


def _each_mask[T](
    function: Callable[[Reduced, Array, Array], T], reduced: Reduced, columns: Array
) -> T:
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


class NNLS(Solver):
    """Minimise ‖Θξ − y‖² with no coefficient below zero.

    Examples:
        >>> result = js.lstsq(np.eye(2), [2.0, -1.0], js.NNLS())
        >>> print(np.array(result.coefficients).round(3))
        [[2. 0.]]
    """

    def solve(self, reduced: Reduced) -> Solution:
        known = reduced.per_coefficient(0) if reduced.signs is None else reduced.signs
        return refit(reduced.replace(signs=jnp.where(known == 0, 1, known)))


def _masked(reduced: Reduced, mask: Array, filler: Array) -> Reduced:
    """Each term that is masked out becomes a singular vector of its own, of size about `filler`.

    The sizes differ, because the derivative of an SVD is infinite at a tie.
    """
    sizes = lax.stop_gradient(filler) * reduced.cast(jnp.linspace(1, 2, len(mask)))
    blanked = reduced.replace(features=reduced.features * mask)
    return blanked.stack(jnp.diag(sizes * ~mask).astype(reduced.features.dtype))


class TSVD(Solver):
    """Least squares on the largest singular vectors of Θ, in the user's units.

    With Θ = Σ σᵢuᵢvᵢᴴ, it gives ξ = Σ (uᵢᴴy / σᵢ) vᵢ over i ≤ rank.

    Args:
        rank: How many to keep. Zero keeps all, and a negative count drops that many.

    Examples:
        >>> result = js.lstsq(np.diag([2.0, 1.0]), [6.0, 5.0], js.TSVD(1))
        >>> print(np.array(result.coefficients).round(3))
        [[3. 0.]]
    """

    rank: Array

    def __init__(self, rank: ArrayLike) -> None:
        self.rank = hyperparameter("rank", rank, low=-jnp.inf)

    def count(self, reduced: Reduced, mask: Array) -> tuple[Array, Array]:
        """How many modes are kept, and how many there are."""
        most = jnp.minimum(reduced.cast(mask.sum(axis=-1)), reduced.rows)
        rank = jnp.round(reduced.cast(self.rank))
        return jnp.where(rank > 0, rank, most + rank), most

    def solve(self, reduced: Reduced) -> Solution:
        eps = jnp.finfo(reduced.features.dtype).eps

        def solve(reduced: Reduced, mask: Array, targets: Array) -> tuple[Array, Array]:
            stacked = _masked(reduced.replace(targets=targets), mask, eps * reduced.scale.min())
            u, sizes, vh = lapack.svd(stacked.features)
            count, most = self.count(reduced, mask)
            kept = jnp.arange(len(sizes)) < jnp.minimum(count, most)
            parts = adjoint(u) @ stacked.targets * (kept / jnp.where(kept, sizes, 1))[:, None]
            status = jnp.maximum(
                flag(kept & (sizes * WORST_ROUNDING <= eps * sizes[0]), Status.ILL_CONDITIONED),
                flag((count < 1) | (count > len(mask)), Status.NO_SOLUTION),
            )
            return (adjoint(vh) @ parts).T * mask, status[None]

        coefficients, status = _each_mask(solve, reduced, reduced.targets)
        return Solution(coefficients, status.max())

    def freedom(self, reduced: Reduced, coefficients: Array) -> Array:
        return jnp.minimum(*self.count(reduced, coefficients != 0))


class TLS(Solver):
    """Total least squares: the smallest change to [Θ Y], in the user's units, that fits exactly.

    It minimises ‖[ΔΘ ΔY]‖ in the Frobenius norm, subject to (Θ + ΔΘ)ξ = Y + ΔY.
    Targets that share their allowed terms are solved together, and others one by one.

    Examples:
        Points that are symmetric about y = x get the slope 1, where least squares gives 0.8.

        >>> result = js.lstsq([1.0, 2.0], [2.0, 1.0], js.TLS())
        >>> print(np.array(result.coefficients).round(3))
        [[1.]]
    """

    needs_more_rows_than_terms: ClassVar[bool] = True

    def solve(self, reduced: Reduced) -> Solution:
        def solve(reduced: Reduced, mask: Array, targets: Array) -> Array:
            largest = jnp.linalg.norm(jnp.hstack([reduced.features * mask, targets]))
            stacked = _masked(reduced.replace(targets=targets), mask, 2 * largest)
            table = jnp.hstack([stacked.features, stacked.targets])
            least = lapack.svd(table)[2][len(mask) :].conj()
            return -lapack.pinv(least[:, len(mask) :]) @ least[:, : len(mask)] * mask

        plain = jnp.asarray(refit(reduced.replace(signs=None, equalities=None)).status)
        status = jnp.maximum(plain, flag(plain == Status.NOT_UNIQUE.value, Status.NO_SOLUTION))
        return Solution(_each_mask(solve, reduced, reduced.targets), status)
