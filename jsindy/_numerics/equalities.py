"""Least squares on some terms under linear equalities, by the null-space method."""

import jax.numpy as jnp
from jaxtyping import Array, Bool

from jsindy._numerics import lapack
from jsindy._numerics.linalg import Fit, adjoint, column_norms, masked_lstsq, rank_tolerance

Equalities = tuple[Array, Array]  # C and d of Cξ = d


def rescale(equalities: Equalities, scale: Array) -> Equalities:
    """The same equalities on ξ × scale, with rows of length 1."""
    matrix = equalities[0] / scale
    lengths = column_norms(matrix.T)
    return matrix / lengths[:, None], equalities[1] / lengths


def violated(equalities: Equalities, coefficients: Array) -> Bool[Array, " q"]:
    matrix, totals = equalities
    size = jnp.abs(matrix) @ jnp.abs(coefficients) + jnp.abs(totals)
    return jnp.abs(matrix @ coefficients - totals) > rank_tolerance(matrix.dtype) ** 0.5 * size


def _inverse(matrix: Array, support: Array) -> Array:
    lengths = column_norms((matrix * support).T)
    return lapack.pinv(matrix * support / lengths[:, None]) / lengths * support[:, None]


def needed_terms(equalities: Equalities, support: Array) -> Bool[Array, " columns"]:
    """The terms of those equalities that cannot hold on `support` alone."""
    matrix, totals = equalities
    unmet = violated(equalities, _inverse(matrix, support) @ totals)
    return ((matrix != 0) & unmet[:, None]).any(axis=0)


def project(equalities: Equalities, support: Array, coefficients: Array) -> Array:
    """The nearest coefficients on `support` that satisfy the equalities."""
    matrix, totals = equalities
    return coefficients + _inverse(matrix, support) @ (totals - matrix @ coefficients)


def free_gradient(equalities: Equalities, support: Array, gradient: Array) -> Array:
    """The gradient less the part that the Lagrange multipliers balance."""
    return gradient - gradient @ _inverse(equalities[0], support) @ equalities[0]


def equality_lstsq(
    a: Array, b: Array, support: Array, tilt: Array | None, equalities: Equalities
) -> Fit:
    """`masked_lstsq` for one target: ξ = C⁺d + Nη, where N projects on the null space of C."""
    matrix, totals = equalities
    inverse = _inverse(matrix, support)
    bound = inverse @ (matrix * support)
    null = jnp.diag(support) - bound
    # A coefficient that the equalities settle must come out exactly, above all if it is zero.
    null *= (jnp.abs(null).max(axis=1) > rank_tolerance(a.dtype))[:, None]
    settled = inverse @ totals
    stacked = jnp.concatenate([a @ null, bound])
    targets = jnp.concatenate([b - a @ settled[:, None], jnp.zeros((len(bound), 1), b.dtype)])
    fit = masked_lstsq(stacked, targets, support, None if tilt is None else null @ tilt, False)
    variance = jnp.maximum(fit.spread**2 - jnp.diagonal(bound).real, 0)
    return Fit(settled + fit.coefficients @ adjoint(null), fit.kept, jnp.sqrt(variance))
