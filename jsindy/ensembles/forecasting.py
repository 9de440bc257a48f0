"""From an ensemble to trajectories: weights, a stability screen, bands and disagreement."""

import warnings
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jsindy._numerics import compiled, hyperparameter, squared, unless_traced
from jsindy.core import Model, Status, central_interval, primed
from jsindy.data import TableLike, TimesLike, read_numbers
from jsindy.ensembles.statistics import aggregate
from jsindy.errors import FitWarning
from jsindy.simulation.runs import Run, simulate


def weights(errors: TableLike) -> Float[Array, "... members"]:
    """Weights for `aggregate` from any of `js.scores`' errors: as 1/error², adding up to 1.

    Returns:
        eᵢ⁻² / Σⱼ eⱼ⁻² along the last axis, in the shape of `errors`. It is 0 where an error is not
        finite.

    Examples:
        >>> print(np.round(js.weights([1.0, 2.0, np.inf]).tolist(), 3))
        [0.8 0.2 0. ]
    """
    values = jnp.asarray(read_numbers(errors, "errors").values)
    best = jnp.nanmin(values, axis=-1, keepdims=True)
    merit = jnp.where(jnp.isfinite(values), jnp.where(values == best, 1, best / values) ** 2, 0)
    return merit / merit.sum(axis=-1, keepdims=True)


def _check_ensemble(models: Model) -> None:
    if len(models.shape) != 1:
        raise ValueError(f"Expected one ensemble, not models of shape {models.shape}.")


class Screening(NamedTuple):
    """The members, with those that diverged marked as failed, and how many and which they are."""

    models: Model
    excluded: Int[Array, ""]
    unstable: Bool[Array, " members"]


def screen(
    models: Model, x0: TableLike, t: TimesLike, *, bound: ArrayLike = 100.0, **options: Any
) -> Screening:
    """Simulate every member from each start, and exclude those that diverge from any.

    Excluded members keep their place, with the run's status and NaN coefficients, so that no
    statistic counts them. `bound` and `options` are those of `simulate`.

    Returns:
        The `models`, the count `excluded`, and the mask `unstable` over (members,).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> int(js.screen(models, [1.0], t).excluded)  # A decay never diverges.
        0
    """
    _check_ensemble(models)
    runs = simulate(models, x0, t, bound=bound, **options)
    status = runs.status.reshape(*models.shape, -1).max(axis=1)
    unstable = (status != 0) & models.ok
    coefficients = jnp.where(unstable[:, None, None], jnp.nan, models.coefficients)
    status = jnp.where(unstable, status, models.status)
    screened = models.replace(coefficients=coefficients, status=status)
    return Screening(screened, unstable.sum(), unstable)


class Forecast(eqx.Module):
    """Bands over members' trajectories. A member counts at each time that its run reached.

    Attributes:
        t: The times, counted from the first.
        low: The lower edge of the band.
        middle: The members' median at each time.
        high: The upper edge.
        mean_run: The run of the model with the mean coefficients.
        median_run: The run of the model with the median coefficients.
        failed: The share of members whose fit failed or left an equation empty, or whose run
            stopped early.
        names: Of the bands' columns: the states, then their lower derivatives.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> js.forecast(models, [1.0], t).middle.shape
        (100, 1)
    """

    t: Float[Array, " time"]
    low: Inexact[Array, "*starts time state"]
    middle: Inexact[Array, "*starts time state"]
    high: Inexact[Array, "*starts time state"]
    mean_run: Run
    median_run: Run
    failed: Float[Array, "*starts"]
    names: tuple[str, ...] = eqx.field(static=True)


def forecast(
    models: Model, x0: TableLike, t: TimesLike, *, level: ArrayLike = 0.95, **options: Any
) -> Forecast:
    """Simulate every member, and take the band that holds `level` of them at each time.

    The band shows doubt about the coefficients; the start is taken as exact. `options` go to
    `simulate`. It warns if so many members have an empty equation that they can set a band's edge.

    Returns:
        A `Forecast`, whose bands are (*starts, time, state). Their edges are the members' quantiles
        (1 ± level) / 2.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> print(f"{js.forecast(models, [1.0], t).middle[-1, 0]:.3f}")  # exp(-2)
        0.135
    """
    _check_ensemble(models)
    # The two aggregates run as two more members, which saves compiling a second solve.
    numbers = [
        (m.coefficients, m.constants)
        for m in (aggregate(models, "mean"), aggregate(models), models)
    ]
    coefficients, constants = jax.tree.map(
        lambda mean, median, rest: jnp.concatenate([mean[None], median[None], rest]), *numbers
    )
    everyone = models[jnp.arange(-2, models.shape[0]) % models.shape[0]]
    everyone = everyone.replace(coefficients=coefficients, constants=constants)
    run = simulate(everyone, x0, t, **options)
    level = hyperparameter("level", level, high=1)
    bands = central_interval(run.states[2:], level, axis=0)
    mean_run, median_run = (Run(run.states[i], run.status[i], run.t) for i in range(2))
    _warn_of_empty_equations(models, level)
    names = primed(models.names, models.system.order)
    return Forecast(run.t, *bands, mean_run, median_run, _failed(models.status, run.status), names)


@compiled
def _failed(fits: Int[Array, " members"], runs: Int[Array, "everyone *starts"]) -> Array:
    empty = (fits == Status.EMPTY_EQUATION.value).reshape(-1, *[1] * (runs.ndim - 1))
    return (empty | (runs[2:] != Status.OK.value)).mean(axis=0)


@unless_traced
def _warn_of_empty_equations(models: Model, level: Array) -> None:
    emptied = np.asarray(models.coefficients)[np.asarray(models.status) == Status.EMPTY_EQUATION]
    shares = (emptied == 0).all(axis=-1).sum(axis=0) / models.shape[0]
    if sides := [
        f"{side} has no terms in {share:.0%} of the members"
        for side, share in zip(models.system.left_sides, shares, strict=True)
        if share > (1 - level) / 2
    ]:
        warnings.warn(
            f"{', and '.join(sides)}. The band takes an empty equation as exactly zero, so it may "
            "be far too narrow. Unless zero is right, fit again so that terms are kept.",
            FitWarning,
            stacklevel=4,
        )


class Ranking(NamedTuple):
    """The candidates' places from most to least informative, and each one's disagreement."""

    order: Int[Array, " candidates"]
    disagreement: Float[Array, " candidates"]


def rank_starts(
    models: Model, candidates: TableLike, t: TimesLike | None = None, **options: Any
) -> Ranking:
    """Where to measure next: rank candidate starts by how much the members disagree there.

    Disagreement is the members' standard deviation in units of each state's size: of the
    right-hand sides, or given `t` of whole runs. `options`, such as `u`, go to `predict` or
    `simulate`.

    Returns:
        The `order` of the candidates and each one's `disagreement`, both (candidates,).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> js.rank_starts(models, [[1.0], [5.0], [0.1]]).order.tolist()  # Doubt grows with x.
        [1, 0, 2]
    """
    _check_ensemble(models)
    if models.runs:
        raise ValueError("These constants differ by run. Rank starts for `models.for_run(i)`.")
    if t is None and models.system.timed:
        raise ValueError("These terms read the time, so give the times `t` of the runs to compare.")
    if t is None:
        values = models.predict(candidates, **options)[:, :, None]
    else:
        values = simulate(models, candidates, t, **options).states[..., : len(models.names)]
    if models.magnitudes is not None:
        values /= models.magnitudes[0, : len(models.names)]
    spread = jnp.sqrt(jnp.nanmean(squared(values - jnp.nanmean(values, axis=0)), axis=(0, 2, 3)))
    return Ranking(jnp.argsort(-spread), spread)
