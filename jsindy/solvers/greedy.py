"""Greedy paths through the terms: forward (FROLS) and backward (SSR)."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from jsindy.linalg import adjoint, rank_tolerance, squared


def forward_order(
    a: Array, b: Array, allowed: Bool[Array, " columns"], first: Bool[Array, " columns"], steps: int
) -> Int[Array, " steps"]:
    """Columns of length 1, in the order in which each takes most off the residual.

    Those in `first` lead, and those that depend on earlier ones or are not allowed come last.
    """

    def pick(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        rest, taken = state
        length = squared(rest[:, :-1]).sum(axis=0)
        useful = allowed & (length > 4 * rank_tolerance(a.dtype) ** 2)
        gain = squared(adjoint(rest[:, :-1]) @ rest[:, -1]) / length
        gain = jnp.where(first, jnp.inf, jnp.where(useful, gain, -1))
        best = jnp.where(taken, -2, gain).argmax()
        direction = jnp.where(useful[best], rest[:, best] * lax.rsqrt(length[best]), 0)
        return (rest - jnp.outer(direction, direction.conj() @ rest), taken.at[best].set(True)), best

    return lax.scan(pick, (jnp.column_stack([a, b]), jnp.zeros_like(allowed)), length=steps)[1]
