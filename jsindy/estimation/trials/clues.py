"""Clues in the samples themselves to why a model misfits, or is not the only one."""

import jax.numpy as jnp
from jaxtyping import Array

from jsindy._numerics import factor, lapack

_STUCK = 4  # A quantised peak holds its top level under three times as long as the next.


def dependency(states: Array, real: Array, noise: Array) -> Array:
    """A direction in which the states move less than their noise, and far less than in others."""
    mean = states.mean(axis=0, where=real)
    _, sizes, directions = lapack.svd(factor((states - mean) / noise * real))
    direction = directions[-1].conj()
    weights = jnp.where(jnp.abs(direction) > 0.02, direction / noise, 0)
    weights /= weights[(weights != 0).argmax()]
    flat = (sizes[-1] ** 2 < real.sum()) & (sizes[-1] < 0.05 * sizes[0])
    return jnp.where(flat, jnp.append(weights, -mean @ weights), 0)


def pinned(values: Array, real: Array) -> tuple[Array, Array]:
    """How many samples sit on an extreme, if far more than on the next value, and on which."""
    x = jnp.where(real, jnp.stack([values.real, -values.real]), -jnp.inf)
    rails = x.max(axis=1, keepdims=True)
    seconds = x.max(axis=1, keepdims=True, where=x < rails, initial=-jnp.inf)
    counts, beside = (((x == value) & real).sum(axis=1) for value in (rails, seconds))
    counts = jnp.where((counts >= _STUCK * beside) & (beside > 0), counts, 0)
    return counts.max(axis=0), jnp.where(counts[0] > counts[1], rails[0, 0], -rails[1, 0])
