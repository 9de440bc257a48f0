"""One linearly implicit step of an ODE, small enough to compile in a moment and to batch.

It is Kaps and Rentrop's Rosenbrock method of order 4, with Shampine's constants (ACM TOMS 8, 1982).
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Inexact

_FEW_STATES = 6  # Up to here elimination is written out, and runs as one fused loop.


def inverse(matrix: Inexact[Array, "n n"]) -> Inexact[Array, "n n"]:
    """By Gauss–Jordan with no pivoting, for a matrix that is definite or near the identity."""
    size = len(matrix)

    def eliminate(k: Array, table: Array) -> Array:
        row = table[k] / table[k, k]
        return jnp.where(jnp.arange(size)[:, None] == k, row, table - table[:, k, None] * row)

    table = jnp.hstack([matrix, jnp.eye(size, dtype=matrix.dtype)])
    return lax.fori_loop(0, size, eliminate, table, unroll=size <= _FEW_STATES)[:, size:]


def rosenbrock(
    rate: Callable[[Array, float], Array], first: Array, slopes: Array, drift: Array
) -> tuple[Array, Array, Array]:
    """The state's move, an estimate of its error, and (I − slopes/2)⁻¹. The step's length is 1.

    Args:
        rate: The rates after a move of the state, and a share of the step.
        first: The rates at the step's start.
        slopes: Their slopes in the state there.
        drift: Their slope in the time.
    """
    solve = inverse(jnp.eye(len(first), dtype=first.dtype) - slopes / 2)

    def stage(right: Array) -> Array:
        return (solve * right).sum(axis=1) / 2

    one = stage(first + drift / 2)
    two = stage(rate(2 * one, 1) - 3 / 2 * drift - 8 * one)
    late = rate(48 / 25 * one + 6 / 25 * two, 3 / 5)
    three = stage(late + 121 / 50 * drift + 372 / 25 * one + 12 / 5 * two)
    four = stage(late + 29 / 250 * drift - 112 / 125 * one - 54 / 125 * two - 2 / 5 * three)
    move = 19 / 9 * one + two / 2 + 25 / 108 * three + 125 / 108 * four
    return move, 17 / 54 * one + 7 / 36 * two + 125 / 108 * four, solve
