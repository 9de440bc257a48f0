"""Sorts and quantiles, by routes that avoid XLA's slow comparison of floats. NaN sorts last."""

import functools

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jsindy._numerics.compilation import unless_differentiated
from jsindy._numerics.tracing import HostArray, namespace


def sort(values: HostArray) -> HostArray:
    """Along the last axis. Traced floats go as integers: 10 ms for 30 × 7,000, against 38."""
    if (xp := namespace(values)) is not jnp:
        return xp.sort(values)
    whole = jnp.iinfo(f"int{8 * values.dtype.itemsize}")

    def flip_negatives(bits: Array) -> Array:
        return jnp.where(bits < 0, bits ^ whole.max, bits)

    plain = lax.stop_gradient(jnp.where(jnp.isnan(values), jnp.nan, values))
    keys = lax.sort(flip_negatives(lax.bitcast_convert_type(plain, whole.dtype)), is_stable=False)
    ordered = lax.bitcast_convert_type(flip_negatives(keys), values.dtype)
    return unless_differentiated(ordered, jnp.sort, values)


def sort_few(arrays: list[HostArray]) -> list[HostArray]:
    """Entry by entry across a short list, by insertion: 1 ms for 7 × 15,000, against 5.6."""
    xp = namespace(arrays)

    def insert(ordered: list[HostArray], new: HostArray) -> list[HostArray]:
        lower = []
        for old in ordered:
            lower.append(xp.fmin(old, new))
            new = xp.maximum(old, new)
        return [*lower, new]

    return functools.reduce(insert, arrays, [])


def quantiles(values: HostArray, shares: HostArray) -> HostArray:
    """(..., shares), interpolated along the last axis with NaN left out.

    For 1,500 × 1,000 values it takes 13 ms, and `np.nanquantile` 116.
    """
    xp = namespace(values, shares)
    ordered = xp.asarray(sort(values))
    last = xp.maximum((~xp.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    places = last * shares
    below = places.astype(int)
    low, high = (
        xp.take_along_axis(ordered, i, axis=-1) for i in (below, xp.minimum(below + 1, last))
    )
    return low + (places - below).astype(ordered.dtype) * (high - low)
