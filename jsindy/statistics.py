"""Statistics over the members of an ensemble, which lie along its last leading axis.

A member counts for a term only if it did not fail and was offered that term.
"""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike, Float

from jsindy import ordering
from jsindy.model import Model
from jsindy.solvers import equalities
from jsindy.status import Status, flag
from jsindy.system import dense
from jsindy.tracing import compiled, hyperparameter, namespace

_quantiles = compiled(ordering.quantiles)  # NumPy sorts quicker on a CPU, but not on an accelerator


def _votes(models: Model, weights: ArrayLike | None = None) -> Float[Array, "... m eq terms"]:
    if not models.shape:
        raise ValueError("This is one model. Statistics over members need an ensemble.")
    votes = jnp.where(models.ok, 1 if weights is None else weights, 0)[..., None, None]
    votes = jnp.broadcast_to(votes, models.coefficients.shape)
    votes = votes if models.offered is None else votes * models.offered
    return votes.astype(models.coefficients.real.dtype)


def _mean(values: Array, votes: Array) -> Array:
    """Taken about one member's value, so that a value which all members share is kept exactly."""
    origin = jnp.take_along_axis(values, votes.argmax(axis=-3, keepdims=True), axis=-3)
    shifts = jnp.where(votes > 0, values - origin, 0)
    return origin[..., 0, :, :] + (shifts * votes).sum(axis=-3) / votes.sum(axis=-3)


def by_parts(statistic: Callable[[Array], Array], values: Array) -> Array:
    """An order statistic, taken of the real and imaginary parts apart."""
    if jnp.iscomplexobj(values):
        return statistic(values.real) + 1j * statistic(values.imag)
    return statistic(values)


def _median(values: Array, votes: Array) -> Array:
    """The middle of the values at which half the weight is reached from below and from above."""
    values, votes = (
        jnp.moveaxis(part, -3, -1) for part in (jnp.where(votes > 0, values, jnp.nan), votes)
    )
    ordered, count = ordering.sort(values), values.shape[-1]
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
def inclusion(models: Model, weights: ArrayLike | None = None) -> Float[Array, "... eq terms"]:
    """The share of members that keep each term, among those that were offered it."""
    votes = _votes(models, weights)
    return (models.support * votes).sum(axis=-3) / votes.sum(axis=-3)


@compiled
def std(models: Model, weights: ArrayLike | None = None) -> Float[Array, "... eq terms"]:
    """Each coefficient's standard deviation over the members."""
    votes = _votes(models, weights)
    centre = _mean(models.coefficients, votes)[..., None, :, :]
    return jnp.sqrt(_mean(jnp.abs(models.coefficients - centre) ** 2, votes))


def intervals(model: Model, level: ArrayLike = 0.95) -> tuple[Array, Array]:
    """The low and high ends for each coefficient.

    They are percentiles over an ensemble's members, or else normal, from the standard errors.
    """
    level = hyperparameter("level", level, high=1)
    if model.standard_errors is not None and model.offered is None:
        reach = ndtri((1 + level) / 2).astype(model.standard_errors.dtype) * model.standard_errors
        return model.coefficients - reach, model.coefficients + reach
    low, _, high = central_interval(_counted(model), level, axis=-3)
    return low, high


@compiled
def _counted(models: Model) -> Array:
    return jnp.where(_votes(models) > 0, models.coefficients, jnp.nan)


def central_interval(values: Array, level: Array, axis: int) -> tuple[Array, Array, Array]:
    """The percentiles that hold `level` of the values, and their median between. NaN is skipped."""
    xp = namespace(values, level) if jax.default_backend() == "cpu" else jnp
    values, shares = xp.moveaxis(xp.asarray(values), axis, -1), (1 + level * xp.arange(-1, 2)) / 2
    known, percentiles = ~xp.isnan(values), _quantiles if xp is jnp else ordering.quantiles
    found = by_parts(lambda part: percentiles(xp.where(known, part, xp.nan), shares), values)
    low, middle, high = jax.device_put(list(xp.moveaxis(found, -1, 0)))
    return low, middle, high


def aggregate(
    models: Model,
    method: Literal["median", "mean"] = "median",
    *,
    min_inclusion: ArrayLike = 0.0,
    weights: ArrayLike | None = None,
) -> Model:
    """One model from an ensemble. Its standard errors are the members' standard deviations.

    Args:
        models: The ensemble.
        method: The median, which stays sparse ("bragging"), or the mean ("bagging").
        min_inclusion: Terms that a smaller share of the members keep are set to zero.
        weights: What each member counts for.
    """
    if method not in ("median", "mean"):
        raise ValueError(f'method must be "median" or "mean", not {method!r}.')
    weights = None if weights is None else hyperparameter("weights", weights)
    return _aggregate(
        models, method, hyperparameter("min_inclusion", min_inclusion, high=1), weights
    )


@compiled
def _aggregate(models: Model, method: str, least: Array, weights: Array | None) -> Model:
    _votes(models)
    if len(models.shape) > 1:
        weights = None if weights is None else jnp.broadcast_to(weights, models.shape)
        return jax.vmap(lambda part, w: _aggregate(part, method, least, w))(models, weights)
    system, votes = models.system, _votes(models, weights)
    statistic = _median if method == "median" else _mean
    centre = by_parts(lambda part: statistic(part, votes), models.coefficients)
    known = dense((*system.prior.kept, *system.prior.fixed), system.shape) != 0
    keep = (inclusion(models, weights) >= least.astype(votes.dtype)) | known
    centre = jnp.where(keep, centre, 0)
    if system.prior.equalities:
        # Taken term by term, a median does not keep an equality that every member keeps.
        matrix, totals = system.prior.equality_system(system.shape)
        rules = jnp.asarray(matrix, centre.dtype), jnp.asarray(totals, centre.dtype)
        support = (centre != 0).ravel()
        seen = (inclusion(models) > 0).ravel()
        support |= equalities.needed_terms(rules, support) & seen
        centre = equalities.project(rules, support, centre.ravel()).reshape(system.shape)
    best = models.status.min()
    status = jnp.maximum(best, flag((centre == 0).all(axis=1), Status.EMPTY_EQUATION))
    return Model(
        jnp.where(models.ok.any(), centre, jnp.nan),
        status,
        system,
        jnp.where(centre == 0, 0, std(models, weights)),
        None if models.rows is None else models.rows[0],
        magnitudes=None if models.magnitudes is None else models.magnitudes[0],
    )
