"""Statistics over the members of an ensemble, which lie along its last leading axis."""

from typing import Literal

from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike, Float

from jsindy._numerics.tracing import hyperparameter
from jsindy.core.fits import central_interval, centre_of, counted, deviations, shares
from jsindy.core.model import Model


def inclusion(models: Model, weights: ArrayLike | None = None) -> Float[Array, "... eq terms"]:
    """The share of members that keep each term, among those that were offered it."""
    return shares(models.fits, weights)


def std(models: Model, weights: ArrayLike | None = None) -> Float[Array, "... eq terms"]:
    """Each coefficient's standard deviation over the members."""
    return deviations(models.fits, weights)


def intervals(model: Model, level: ArrayLike = 0.95) -> tuple[Array, Array]:
    """The low and high ends for each coefficient.

    They are percentiles over an ensemble's members, or else normal, from the standard errors.
    """
    level = hyperparameter("level", level, high=1)
    if model.standard_errors is not None and model.offered is None:
        reach = ndtri((1 + level) / 2).astype(model.standard_errors.dtype) * model.standard_errors
        return model.coefficients - reach, model.coefficients + reach
    low, _, high = central_interval(counted(model.fits), level, axis=-3)
    return low, high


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
    least = hyperparameter("min_inclusion", min_inclusion, high=1)
    centre = centre_of(models.fits, models.system.prior, method, least, weights)
    return Model(system=models.system, **centre._asdict())
