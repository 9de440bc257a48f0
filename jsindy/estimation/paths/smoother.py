"""Take the path out of the linearised problem, by orthogonal steps alone, in linear time.

Each row of the record gives equations for its transition and for its values, in δz of that row
and the one before, and in δw. One small QR a row leaves a triangle that fixes the earlier δz, and
an equation in δw alone for each value. It is Paige and Saunders's form of the Kalman smoother
(SIAM J. Numer. Anal. 14, 1977), which never squares a matrix, and so holds in float32.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jsindy._numerics import lapack, squared
from jsindy._numerics.rosenbrock import inverse
from jsindy.estimation.paths.flow import Transitions, product


class Eliminated(NamedTuple):
    """Columns are those of δw and then 1. A row of the record has z equations, then its values'.

    Attributes:
        table: The values' innovations over their deviations are `table @ [δw, 1]`.
        volume: The log-determinant of the innovations' covariance.
        turns: Each QR's orthogonal factor.
        pivots: With δz of the row before, of this row, and the columns, these equations are zero.
    """

    table: Float[Array, "rows measured unknowns+1"]
    volume: Float[Array, ""]
    turns: Float[Array, "rows 2*z+measured 2*z+measured"]
    pivots: Float[Array, "rows z 2*z+unknowns+1"]


def eliminate(
    links: Transitions, z: Array, values: Float[Array, "rows measured"], weights: Array
) -> Eliminated:
    """`weights` are 1 over each equation's deviation, and 0 for a missing value."""
    size, measured = z.shape[1], values.shape[1]
    eye, height = jnp.eye(size, dtype=z.dtype), 2 * size + measured
    flow, sensor = weights[:, :size, None], weights[:, size:, None]
    left = jnp.concatenate([-links.by_state, links.onto], axis=2)
    right = jnp.concatenate([-links.by_unknown, (z - links.ends)[..., None]], axis=2)
    misses = jnp.where(sensor != 0, sensor * (z[:, :measured] - values)[..., None], 0)
    sensors = sensor * jnp.eye(measured, height, size, dtype=z.dtype)

    def step(
        carry: tuple[Array, Array], row: tuple[Array, ...]
    ) -> tuple[tuple[Array, Array], tuple]:
        (known, columns), (left, right, sensors, misses) = carry, row
        # The heaviest equations come first, as Householder's reflections need.
        turn, upper = lapack.qr(
            jnp.concatenate([left, jnp.pad(known, ((0, 0), (0, size + measured))), sensors])
        )
        misses = jnp.pad(misses, ((0, 0), (right.shape[1] - 1, 0)))
        turned = turn.T @ jnp.concatenate([right, columns, misses])
        return (upper[size : 2 * size, size : 2 * size], turned[size : 2 * size]), (
            turn,
            upper,
            turned,
        )

    rows = jnp.pad(flow * left, ((0, 0), (0, 0), (0, measured))), flow * right, sensors, misses
    turns, uppers, turned = lax.scan(step, (eye, jnp.zeros_like(right[0])), rows)[1]
    # The last row is never real, so its own pivots cancel its weights.
    pivots = jnp.abs(jnp.diagonal(uppers[1:, :size], axis1=1, axis2=2)) / weights[:-1, :size]
    volume = 2 * (jnp.log(pivots).sum() - jnp.log(jnp.where(sensor != 0, sensor, 1)).sum())
    upper = jnp.concatenate([uppers[:, :size, : 2 * size], turned[:, :size]], axis=2)
    return Eliminated(turned[:, 2 * size :], volume, turns, upper)


def _gains(found: Eliminated, columns: Array) -> tuple[Array, Array, Array]:
    """δz of the row before is gain @ δz + shift + root @ (noise of variance 1)."""
    size = found.pivots.shape[1]
    own, later, rest = jnp.split(found.pivots, [size, 2 * size], axis=2)
    root = jax.vmap(inverse)(own)
    times = jax.vmap(product)
    return -times(root, later), -times(root, rest @ columns), root


def recursion(gains: Array, shifts: Array, both_sides: bool = False, reverse: bool = True) -> Array:
    """For each row, what x ← gain x + shift, or gain x gainᵀ + shift, brings to it from zero."""

    def step(brought: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        moved = product(row[0], brought)
        return (product(moved, row[0].T) if both_sides else moved) + row[1], brought

    return lax.scan(step, jnp.zeros_like(shifts[0]), (gains, shifts), reverse=reverse)[1]


def response(found: Eliminated, columns: Float[Array, "unknowns+1 n"]) -> Float[Array, "rows z n"]:
    """The path's move for each column [δw, 1]; or for [δw, 0], what δw adds to it."""
    return recursion(*_gains(found, columns)[:2])


def path_variances(found: Eliminated, root: Float[Array, "unknowns n"]) -> Float[Array, "rows z"]:
    """Of each z, where w has the covariance root rootᵀ."""
    gains, shifts, own = _gains(found, jnp.pad(root, ((0, 1), (0, 0))))
    covariances = recursion(gains, own @ own.mT, both_sides=True)
    return jnp.diagonal(covariances, axis1=1, axis2=2) + squared(recursion(gains, shifts)).sum(
        axis=2
    )


def residuals(
    found: Eliminated, innovations: Float[Array, "rows measured"], basis: Array
) -> tuple[Array, Array]:
    """Each equation's weighted residual at the solution, and the variance that it should have.

    `basis` is (rows, measured, n): orthonormal columns along which w can move the innovations.
    """
    size = found.pivots.shape[1]
    flows, carries, sensors = jnp.split(found.turns[..., size:], [size, 2 * size], axis=1)
    table, times = jnp.concatenate([innovations[..., None], basis], axis=2), jax.vmap(product)
    gains, fresh = carries[..., :size], carries[..., size:]
    later = recursion(gains, times(fresh, table))
    shares = recursion(gains, times(fresh, fresh.mT), both_sides=True)
    through, direct = jnp.split(jnp.concatenate([flows, sensors], axis=1), [size], axis=2)
    back = times(through, later) + times(direct, table)
    freedom = (times(through, shares) * through).sum(axis=2) + squared(direct).sum(axis=2)
    return back[..., 0], jnp.maximum(freedom - squared(back[..., 1:]).sum(axis=2), 0)
