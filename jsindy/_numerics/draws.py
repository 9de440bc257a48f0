"""Random row counts, quick enough that drawing them is not the largest cost of an ensemble."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int, PRNGKeyArray, UInt32


def _mix(word: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """An invertible xorshift–multiply hash in which each bit in moves each bit out."""
    word = (word ^ (word >> 16)) * np.uint32(0x21F0AAAD)
    word = (word ^ (word >> 15)) * np.uint32(0x735A2D97)
    return word ^ (word >> 15)


def words(key: PRNGKeyArray, count: int, stream: int = 0) -> UInt32[Array, " count"]:
    """Uniform 32-bit words, all different: a counter, hashed with the key.

    It fuses into whatever uses it, and so runs and compiles several times faster on a CPU than
    `jax.random.bits`.
    """
    seed = jax.random.key_data(key)
    counter = jnp.arange(count, dtype=jnp.uint32) + np.uint32(stream << 31)
    return _mix(_mix(counter + seed[0]) ^ seed[1])


_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(10)])


def poisson_counts(key: PRNGKeyArray, count: int) -> Int[Array, " count"]:
    """Poisson counts of mean 1, by inverting the distribution; one in 10⁸ is capped at 10."""
    uniform = words(key, count)
    edges = (_POISSON_CDF * 2**32).astype(np.uint32)
    return sum(((uniform > edge).astype(jnp.int32) for edge in edges), jnp.zeros(count, jnp.int32))


def multinomial_counts(
    key: PRNGKeyArray, count: int, draws: int, real: ArrayLike | None = None
) -> Int[Array, " count"]:
    """How often each of `count` items comes up in exactly `draws` draws with replacement.

    With `real`, only that many of the items and of the draws count.
    """
    if count < 2**20:  # the remainder's bias is then under 1 in 4,000
        picks = words(key, draws) % jnp.uint32(count if real is None else real)
    else:
        picks = jax.random.randint(key, (draws,), 0, count, jnp.int32)
    hits = 1 if real is None else (jnp.arange(draws) < real).astype(jnp.int32)
    counts = jnp.zeros(count, jnp.int32)
    return counts.at[picks.astype(jnp.int32)].add(hits, mode="promise_in_bounds")


def smallest(
    values: UInt32[Array, " count"], size: ArrayLike, weights: Array | None = None
) -> Bool[Array, " count"]:
    """Which are the `size` smallest, each counted by its weight. Bisection beats a sort by far."""

    def refine(bit: Array, bound: Array) -> Array:
        trial = bound | (np.uint32(1 << 31) >> bit.astype(jnp.uint32))
        below = (
            (values < trial).sum(dtype=jnp.int32)
            if weights is None
            else (weights * (values < trial)).sum()
        )
        return jnp.where(below < size, trial, bound)

    return values <= lax.fori_loop(0, 32, refine, np.uint32(0))
