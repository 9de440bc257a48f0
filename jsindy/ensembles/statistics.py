"""Statistics over the members of an ensemble, which lie along its last leading axis."""

from typing import Literal

import numpy as np
from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike, Float

from jsindy._numerics import hyperparameter
from jsindy.core import Fits, Model, Prior, central_interval, centre_of, counted, deviations, shares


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
    if models.system.written:
        models.system.refuse_constants("std", "See `js.aggregate(models).constant_errors`.")
    return deviations(models.fits, weights)


def intervals(
    model: Model, level: ArrayLike = 0.95, *, constant: str | None = None
) -> tuple[Array, Array]:
    """The low and high ends for each coefficient, or for the `constant` of that name.

    They are percentiles over an ensemble's members, or else normal, from the standard errors.

    Returns:
        Two tables over (equations, terms): the quantiles (1 − level) / 2 and (1 + level) / 2. For
        a constant they are two numbers, or two for each run.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> low, high = js.intervals(models)
        >>> print(f"{low[0, 1]:.3f} {high[0, 1]:.3f}")
        -1.000 -1.000
    """
    level = hyperparameter("level", level, high=1)
    names = model.system.constants
    if constant is None and not (names and model.system.written):
        return _interval(model.fits, level)
    if constant not in names:
        raise ValueError(
            f"Name one of the model's constants, {names}, as in js.intervals(model, constant=name)."
        )
    fits = model.constant_fits[constant]
    if fits.standard_errors is None and not model.shape:
        raise ValueError(f"The constant {constant!r} has no standard error.")
    low, high = _interval(fits, level)
    return _as_constant(low, model, constant), _as_constant(high, model, constant)


def _interval(fits: Fits, level: Array) -> tuple[Array, Array]:
    if fits.standard_errors is not None and fits.offered is None:
        reach = ndtri((1 + level) / 2).astype(fits.standard_errors.dtype) * fits.standard_errors
        return fits.coefficients - reach, fits.coefficients + reach
    low, _, high = central_interval(counted(fits), level, axis=-3)
    return low, high


def _as_constant(table: Array, model: Model, name: str) -> Array:
    """A statistic of one of `constant_fits`, with an axis of runs only if the constant has one."""
    return (
        table[..., 0, :] if np.ndim(model.constants[name]) > len(model.shape) else table[..., 0, 0]
    )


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
    constants, errors = {}, {}
    for name, fits in models.constant_fits.items():
        constants[name] = _as_constant(
            centre_of(fits, Prior(), method, 0 * least, weights).coefficients, models, name
        )
        errors[name] = _as_constant(deviations(fits, weights), models, name)
    return Model(
        system=models.system,
        **centre._asdict(),
        constants=constants,
        constant_errors=errors or None,
    )
