"""Least squares with a quadratic penalty.

QR defines the answer and its gradient, and serves wherever a quicker route is not accurate. For 100
regularisers on 231 terms and 20 targets it takes 1,000 ms, Cholesky 260, and an SVD 100 if they are
plain ridges.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jax.scipy.linalg import block_diag
from jaxtyping import Array, PyTree

from jsindy._numerics import (
    adjoint,
    batch_max,
    hyperparameter,
    lapack,
    squared,
    unless_differentiated,
)
from jsindy.core import Reduced
from jsindy.solvers.base import Numbers, Solution, Solver
from jsindy.solvers.linear import LeastSquares


class Tikhonov(Solver):
    """Minimise ‖Θξ − y‖² + ‖Γ(ξ − guess)‖². A number λ for Γ is a ridge of λ².

    Args:
        gamma: Γ: a number, a vector for its diagonal, or a matrix with a column for each term.
        per_equation: Whether `gamma` has a leading axis with one Γ for each equation.
        guess: The coefficients to shrink toward, as (equations, terms); zero by default.

    Examples:
        With Θ = I, ξ = y / (1 + λ²).

        >>> result = js.lstsq(np.eye(2), [5.0, 10.0], js.Tikhonov(2.0))
        >>> print(np.array(result.coefficients).round(3))
        [[1. 2.]]
    """

    gamma: Array
    guess: Array | None
    per_equation: bool = eqx.field(static=True)

    def __init__(
        self, gamma: Numbers, *, per_equation: bool = False, guess: Numbers | None = None
    ) -> None:
        self.gamma = hyperparameter("gamma", gamma, low=-jnp.inf)
        self.guess = None if guess is None else hyperparameter("guess", guess, low=-jnp.inf)
        self.per_equation = per_equation

    def _gammas(self, reduced: Reduced) -> Array:
        """(1 or targets, columns) for diagonals, or (1 or targets, rows, columns)."""
        (equations, terms), gamma = reduced.shape, reduced.cast(self.gamma)
        gammas = gamma if self.per_equation else gamma[None]
        if gammas.ndim == 1:
            gammas = jnp.repeat(gammas[:, None], terms, axis=1)
        miscounted = self.per_equation and gammas.shape[:1] != (equations,)
        if miscounted or gammas.ndim not in (2, 3) or gammas.shape[-1] != terms:
            raise ValueError(
                f"gamma has shape {gamma.shape}, for {equations} equations of {terms} terms and "
                f"per_equation={self.per_equation}."
            )
        if reduced.required.shape == reduced.shape:
            return gammas
        if gammas.ndim == 2:
            return reduced.per_coefficient(gammas)
        coupled = block_diag(*jnp.broadcast_to(gammas, (equations, *gammas.shape[1:])))
        return coupled[None] if reduced.places is None else coupled[None, :, reduced.places]

    def _centre(self, reduced: Reduced) -> Array:
        centre = reduced.per_coefficient(0 if self.guess is None else self.guess)
        return centre if reduced.fixed is None else centre - reduced.fixed

    def stacked(self, reduced: Reduced) -> Reduced:
        """The problems with their penalty rows, along a leading axis: one, or one a target."""
        gammas, centre = self._gammas(reduced), self._centre(reduced)
        gammas = jax.vmap(jnp.diag)(gammas) if gammas.ndim == 2 else gammas
        gammas = gammas.astype(reduced.features.dtype)
        if len(gammas) == 1:
            return jax.vmap(lambda gamma: reduced.stack(gamma, gamma @ centre.T))(gammas)
        return jax.vmap(
            lambda i, gamma: reduced.target(i).stack(gamma, gamma @ centre[i, :, None])
        )(jnp.arange(len(gammas)), gammas)

    def _by_qr(self, reduced: Reduced) -> Solution:
        found = jax.vmap(LeastSquares().solve)(self.stacked(reduced))
        coefficients = found.coefficients.reshape(reduced.required.shape)
        return Solution(coefficients, jnp.max(found.status), None, True)

    def solve(self, reduced: Reduced) -> Solution:
        if reduced.signs is not None or reduced.equalities is not None:
            return self._by_qr(reduced)
        solver, frozen = lax.stop_gradient((self, reduced))
        plain_ridge = self.gamma.ndim == self.per_equation and len(reduced.allowed) == 1
        method = _by_cholesky
        if plain_ridge and reduced.required.shape == reduced.shape:
            method = _by_svd if self.per_equation else _one_ridge
        quick, accurate = method(frozen, solver._gammas(frozen), solver._centre(frozen))
        found = lax.cond(
            batch_max(~accurate),
            lambda: solver._by_qr(frozen),
            lambda: Solution(quick, jnp.zeros((), jnp.int32), None, True),
        )
        return unless_differentiated(found, Tikhonov._by_qr, self, reduced)

    def freedom(self, reduced: Reduced, coefficients: Array) -> Array:
        """The trace of the hat matrix."""

        def trace(features: Array, mask: Array) -> Array:
            q = lapack.qr(jnp.vstack([features * mask, jnp.diag(~mask)]))[0]
            return squared(q[: len(reduced.features)]).sum()

        stacked = self.stacked(reduced).features
        traces = jnp.vectorize(trace, signature="(m,p),(p)->()")(stacked, reduced.allowed)
        return jnp.broadcast_to(traces, len(coefficients))


@custom_vmap
def _one_ridge(reduced: Reduced, gammas: Array, centre: Array) -> tuple[Array, Array]:
    """By Cholesky, unless a sweep can share an SVD.

    One ridge on 231 terms takes 68 ms by Cholesky and 78 by SVD.
    """
    return _by_cholesky(reduced, gammas, centre)


@_one_ridge.def_vmap
def _many_ridges(size: int, batched: PyTree, *args: PyTree) -> tuple[PyTree, tuple[bool, bool]]:
    method = _by_cholesky if batched[0].features else _by_svd
    axes = jax.tree.map(lambda on: 0 if on else None, tuple(batched))
    return jax.vmap(method, axes)(*args), (True, True)


def _by_svd(reduced: Reduced, gammas: Array, centre: Array) -> tuple[Array, Array]:
    """A plain ridge from one SVD, which a sweep shares, and whether that is accurate."""
    mask, ridge = reduced.allowed[0], gammas[:, :1] ** 2
    u, sizes, vh = lapack.svd(reduced.features * mask)
    parts = (reduced.targets.T - centre * mask @ reduced.features.T) @ u.conj()
    filters = jnp.where(jnp.arange(len(mask)) < mask.sum(), sizes / (sizes**2 + ridge), 0)
    accurate = sizes[mask.sum() - 1] ** 2 + ridge > jnp.finfo(sizes.dtype).eps * sizes[0] ** 2
    return (centre + (parts * filters) @ vh.conj()) * mask, accurate.all()


def _by_cholesky(reduced: Reduced, gammas: Array, centre: Array) -> tuple[Array, Array]:
    """The normal equations with one step of refinement, and whether that is accurate.

    A sweep shares ΘᴴΘ, so this is several times quicker than QR. A small correction shows that
    squaring the condition number did no harm.
    """
    scale, groups = reduced.scale, max(len(gammas), len(reduced.allowed))
    a, eps = reduced.features / scale, jnp.finfo(scale.dtype).eps
    gram = adjoint(a) @ a

    def solve(gamma: Array, mask: Array, b: Array, centre: Array) -> tuple[Array, Array]:
        gamma, centre = (gamma / scale).astype(a.dtype), centre * scale
        penalty = jnp.diag(gamma**2) if gamma.ndim == 1 else gamma.T @ gamma
        normal = jnp.where(mask[:, None] & mask, gram + penalty, jnp.eye(len(mask), dtype=a.dtype))
        lower = lapack.cholesky(normal)

        def correction(residual: Array, offset: Array) -> Array:
            pull = offset * gamma**2 if gamma.ndim == 1 else offset @ gamma.T @ gamma
            return lapack.solve_cholesky(lower, ((residual @ a.conj() + pull) * mask).T).T

        first = correction(b, centre)
        step = correction(b - first @ a.T, centre - first)
        small = squared(step).sum(axis=1) <= eps * squared(first).sum(axis=1)
        pivots = squared(jnp.diagonal(lower)) / jnp.diagonal(normal).real
        return (first + step) / scale, small.all() & (pivots > eps**0.5).all()

    def grouped(table: Array) -> Array:
        return table.reshape(groups, -1, table.shape[-1])

    coefficients, accurate = jax.vmap(solve)(
        jnp.broadcast_to(gammas, (groups, *gammas.shape[1:])),
        jnp.broadcast_to(reduced.allowed, (groups, len(scale))),
        grouped(reduced.targets.T),
        grouped(centre),
    )
    return coefficients.reshape(centre.shape), accurate.all()
