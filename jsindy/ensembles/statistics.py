"""Statistics over the members of an ensemble, which lie along its last leading axis."""

from typing import Literal

from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike, Float

from jsindy._numerics import hyperparameter
from jsindy.core import Model, central_interval, centre_of, counted, deviations, shares


def inclusion(models: Model, weights: ArrayLike | None = None) -> Float[Array, "... eq terms"]:
    """The share of members that keep each term, among those that were offered it.

    Returns:
        Σᵢ wᵢ [ξᵢ ≠ 0] / Σᵢ wᵢ over (equations, terms). A failed member has no weight.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> print(np.round(js.inclusion(models).tolist(), 2))  # of 1, x0 and x0^2
        [[0. 1. 0.]]
    """
    return shares(models.fits, weights)


def std(models: Model, weights: ArrayLike | None = None) -> Float[Array, "... eq terms"]:
    """Each coefficient's standard deviation over the members.

    Returns:
        √(Σᵢ wᵢ |ξᵢ − mean|² / Σᵢ wᵢ) over (equations, terms). A member counts as in `inclusion`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> print(js.std(models).round(3))  # The samples have no noise.
        [[0. 0. 0.]]
    """
    return deviations(models.fits, weights)


def intervals(model: Model, level: ArrayLike = 0.95) -> tuple[Array, Array]:
    """The low and high ends for each coefficient.

    They are percentiles over an ensemble's members, or else normal, from the standard errors.

    Returns:
        Two tables over (equations, terms): the quantiles (1 − level) / 2 and (1 + level) / 2.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> low, high = js.intervals(models)
        >>> print(f"{low[0, 1]:.3f} {high[0, 1]:.3f}")
        -1.000 -1.000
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

    Returns:
        A `Model` without the axis of members.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> print(js.aggregate(models))
        x0' = -1.000 x0
    """
    if method not in ("median", "mean"):
        raise ValueError(f'method must be "median" or "mean", not {method!r}.')
    weights = None if weights is None else hyperparameter("weights", weights)
    least = hyperparameter("min_inclusion", min_inclusion, high=1)
    centre = centre_of(models.fits, models.system.prior, method, least, weights)
    return Model(system=models.system, **centre._asdict())
