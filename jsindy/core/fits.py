"""A model's numbers without its names, and statistics over the members of an ensemble.

Members lie along the last leading axis. One counts for a term only if it did not fail and was
offered that term.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jsindy._numerics import compiled, equalities, namespace, sorting
from jsindy.core.status import Status, flag, usable
from jsindy.core.system import Prior, dense

_quantiles = compiled(sorting.quantiles)  # NumPy sorts quicker on a CPU, but not on an accelerator


class Fits(NamedTuple):
    """The arrays of a `Model`."""

    coefficients: Inexact[Array, "*batch equations terms"]
    status: Int[Array, "*batch"]
    standard_errors: Float[Array, "*batch equations terms"] | None
    rows: Int[Array, "*batch"] | None
    offered: Bool[Array, "*batch equations terms"] | None
    magnitudes: Float[Array, "*batch variables"] | None

    @property
    def is_ensemble(self) -> bool:
        return self.coefficients.ndim == 3 and self.offered is not None


def _votes(fits: Fits, weights: Array | None = None) -> Float[Array, "... m eq terms"]:
    if fits.coefficients.ndim == 2:
        raise ValueError("This is one model. Statistics over members need an ensemble.")
    votes = jnp.where(usable(fits.status), 1 if weights is None else weights, 0)[..., None, None]
    votes = jnp.broadcast_to(votes, fits.coefficients.shape)
    votes = votes if fits.offered is None else votes * fits.offered
    return votes.astype(fits.coefficients.real.dtype)


def _mean(values: Array, votes: Array) -> Array:
    """Taken about one member's value, so that a value which all members share is kept exactly."""
    origin = jnp.take_along_axis(values, votes.argmax(axis=-3, keepdims=True), axis=-3)
    shifts = jnp.where(votes > 0, values - origin, 0)
    return origin[..., 0, :, :] + (shifts * votes).sum(axis=-3) / votes.sum(axis=-3)


def _by_parts(statistic: Callable[[Array], Array], values: Array) -> Array:
    """An order statistic, taken of the real and imaginary parts apart."""
    if jnp.iscomplexobj(values):
        return statistic(values.real) + 1j * statistic(values.imag)
    return statistic(values)


def _median(values: Array, votes: Array) -> Array:
    """The middle of the values at which half the weight is reached from below and from above."""
    values, votes = (
        jnp.moveaxis(part, -3, -1) for part in (jnp.where(votes > 0, values, jnp.nan), votes)
    )
    ordered, count = sorting.sort(values), values.shape[-1]
    half = votes.sum(axis=-1, keepdims=True) / 2

    def bisect(step: Array, ends: Array) -> Array:
        trial = jnp.minimum(ends + (2 ** count.bit_length() >> step), count)
        edge = jnp.take_along_axis(ordered, trial - 1, axis=-1)[..., None]
        below = jnp.where(values[..., None, :] > edge, 0, votes[..., None, :]).sum(axis=-1)
        short = (below < half) | ((below == half) & jnp.array([False, True]))
        return jnp.where(short, trial, ends)

    ends = lax.fori_loop(1, count.bit_length() + 1, bisect, jnp.zeros((*half.shape[:-1], 2), int))
    return jnp.take_along_axis(ordered, ends, axis=-1, mode="clip").mean(axis=-1)


@compiled
def shares(fits: Fits, weights: Array | None = None) -> Float[Array, "... eq terms"]:
    """Of the members that keep each term."""
    votes = _votes(fits, weights)
    return ((jnp.abs(fits.coefficients) > 0) * votes).sum(axis=-3) / votes.sum(axis=-3)


@compiled
def deviations(fits: Fits, weights: Array | None = None) -> Float[Array, "... eq terms"]:
    votes = _votes(fits, weights)
    centre = _mean(fits.coefficients, votes)[..., None, :, :]
    return jnp.sqrt(_mean(jnp.abs(fits.coefficients - centre) ** 2, votes))


@compiled
def counted(fits: Fits) -> Array:
    """The coefficients, with NaN for those that do not count."""
    return jnp.where(_votes(fits) > 0, fits.coefficients, jnp.nan)


def central_interval(values: Array, level: ArrayLike, axis: int) -> tuple[Array, Array, Array]:
    """The percentiles that hold `level` of the values, and their median between. NaN is skipped."""
    xp = namespace(values, level) if jax.default_backend() == "cpu" else jnp
    values, shares = xp.moveaxis(xp.asarray(values), axis, -1), (1 + level * xp.arange(-1, 2)) / 2
    known, percentiles = ~xp.isnan(values), _quantiles if xp is jnp else sorting.quantiles
    found = _by_parts(lambda part: percentiles(xp.where(known, part, xp.nan), shares), values)
    low, middle, high = jax.device_put(list(xp.moveaxis(found, -1, 0)))
    return low, middle, high


@compiled
def centre_of(fits: Fits, prior: Prior, method: str, least: Array, weights: Array | None) -> Fits:
    """The members' median or mean, on the terms that the share `least` of them keep."""
    votes, shape = _votes(fits, weights), fits.coefficients.shape[-2:]
    if fits.status.ndim > 1:
        weights = None if weights is None else jnp.broadcast_to(weights, fits.status.shape)
        return jax.vmap(lambda part, w: centre_of(part, prior, method, least, w))(fits, weights)
    statistic = _median if method == "median" else _mean
    centre = _by_parts(lambda part: statistic(part, votes), fits.coefficients)
    known = dense((*prior.kept, *prior.fixed), shape) != 0
    centre = jnp.where((shares(fits, weights) >= least.astype(votes.dtype)) | known, centre, 0)
    if prior.equalities:
        # Taken term by term, a median does not keep an equality that every member keeps.
        matrix, totals = prior.equality_system(shape)
        rules = jnp.asarray(matrix, centre.dtype), jnp.asarray(totals, centre.dtype)
        support = (centre != 0).ravel()
        support |= equalities.needed_terms(rules, support) & (shares(fits) > 0).ravel()
        centre = equalities.project(rules, support, centre.ravel()).reshape(shape)
    rows, magnitudes = jax.tree.map(lambda leaf: leaf[0], (fits.rows, fits.magnitudes))
    return Fits(
        jnp.where(usable(fits.status).any(), centre, jnp.nan),
        jnp.maximum(fits.status.min(), flag((centre == 0).all(axis=1), Status.EMPTY_EQUATION)),
        jnp.where(centre == 0, 0, deviations(fits, weights)),
        rows,
        None,
        magnitudes,
    )
