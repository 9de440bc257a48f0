"""Polish coefficients against the trajectories themselves, by multiple shooting."""

import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

from jsindy._numerics import HostArray, concrete, triangular_factor
from jsindy.core import Model, Status, dense, flag, kernel
from jsindy.data import Record, RunsLike, TimesLike, record_noise, resolving_lag
from jsindy.derivatives import Smoothing
from jsindy.errors import FitError, FitWarning
from jsindy.simulation.integration import Settings, advance, settings_for

_LAGS_PER_SHOT = 15  # about half a period
_MOST_UNKNOWNS = 3000
_MOST_STEPS = 100


class _Shots(NamedTuple):
    """Stretches of one length. A short one repeats its last sample, with no weight."""

    x: Array  # (shots, time, state)
    t: Array
    u: Array
    weights: Float[Array, "shots time state"]
    starts: Array  # (shots, state and lower derivatives)
    joined: Bool[Array, " shots"]  # whether the next shot starts where this one ends
    sizes: Array  # the scale of a start's entries
    stiffness: Array  # the weight on each entry of a jump between shots


def _shots(record: Record, order: int, length: int | None, discrete: bool) -> _Shots:
    x = np.concatenate([part.x for part in record.segments])
    if length is None:
        joins = np.repeat(range(len(record.segments)), [len(part.t) for part in record.segments])
        most = len(x) // _LAGS_PER_SHOT
        length = 3 if discrete else _LAGS_PER_SHOT * resolving_lag(x, joins, most)
    length = min(length, max(len(part.t) for part in record.segments) - 1)
    spread = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    noise = spread if discrete else np.hypot(record_noise(record), 0.01 * spread)
    shots, jets = [], []
    for part in record.segments:
        jets.append(np.hstack(Smoothing().jet(part.x, part.t, order - 1)) if order > 1 else part.x)
        last = len(part.t) - 1
        for first in range(0, last, length):
            wanted, joined = first + np.arange(length + 1), first + length < last
            rows = np.minimum(wanted, last)
            weights = (wanted <= (first + length - 1 if joined else last))[:, None] / noise
            times = part.t[rows] - part.t[first]
            shots.append((part.x[rows], times, part.u[rows], weights, jets[-1][first], joined))
    sizes = np.concatenate(jets).std(axis=0)
    sizes = np.where(sizes > 0, sizes, 1)
    # A jump weighs as much as ten shots' worth of misfit of the same size.
    stiffness = np.sqrt(10 * length) * np.tile(spread / noise, order) / sizes
    tables = [np.stack(column) for column in zip(*shots, strict=True)]
    parts: list[HostArray] = [*tables, sizes, stiffness]
    return _Shots(*(part if part.dtype == bool else part.astype(record.dtype) for part in parts))


def _directions(model: Model) -> np.ndarray:
    """(equations, terms, n): the relative changes that keep the support and the equalities."""
    prior, values = model.system.prior, np.asarray(model.coefficients)
    free = np.flatnonzero((values != 0) & ~prior.is_fixed(values.shape))
    directions = np.zeros((values.size, len(free)))
    directions[free, np.arange(len(free))] = np.abs(values.ravel()[free])
    if prior.equalities:
        rules = prior.equality_system(values.shape)[0] @ directions
        rules /= np.linalg.norm(rules, axis=1, keepdims=True) + 1e-300
        directions = directions @ np.linalg.svd(rules)[2][np.linalg.matrix_rank(rules) :].T
    return directions.reshape(*values.shape, -1).astype(values.dtype)


def refine(
    model: Model,
    x: RunsLike,
    t: TimesLike = 1.0,
    *,
    u: RunsLike | None = None,
    shot: int | None = None,
    **options: Any,
) -> Model:
    """Fit the model's coefficients to the samples themselves, keeping its terms and constraints.

    It minimises Σ‖(xₖ − z(tₖ))/σ‖² over the coefficients and the starts of the model's runs z.

    Each run is cut into short shots with free starts, and jumps between them are penalised, so
    chaos cannot defeat it. The solver is optimistix's Levenberg–Marquardt. A coefficient that
    would cross its known sign becomes zero. The data must be concrete.

    Args:
        model: One model of real coefficients.
        x: (time, state), or a list of runs.
        t: The times or the step, or a list of them.
        u: Inputs, laid out as `x`.
        shot: Samples in each shot; by default about half a period of the fastest state.
        **options: `solver`, `rtol`, `atol`, `bound` or `max_steps`, as in `simulate`.

    Returns:
        The model with new coefficients and standard errors.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> rough = js.Model.from_equations({"x": {"x": -0.7}}, js.library.identity())
        >>> print(js.refine(rough, np.exp(-t), t))
        x' = -1.000 x
    """
    import diffrax

    system, model = model.system, model.replace(offered=None)
    if model.shape or not concrete(model, x) or jnp.iscomplexobj(model.coefficients):
        raise ValueError("refine takes one concrete, real model. Aggregate an ensemble first.")
    record = model.system.read(x, t, u)
    discrete = system.kind == "map"
    record = record.steps_only() if discrete else record.at_least(system.order + 2, "refine")
    shots = _shots(record._replace(dtype=model.coefficients.dtype), system.order, shot, discrete)
    if shots.starts.size > _MOST_UNKNOWNS:
        raise ValueError(
            f"These {len(shots.x):,} shots have {shots.starts.size:,} unknown starts, and the "
            f"limit is {_MOST_UNKNOWNS:,}. Refine on part of the record, or raise `shot`."
        )
    signs = dense(system.prior.signs, system.shape)
    while True:
        settings = settings_for(model, shots.t.shape[1], adjoint=diffrax.ForwardMode(), **options)
        refined = _refine(model, _directions(model), shots, settings)
        if not refined.ok:
            raise FitError(
                "The model blows up within a shot. Lower `shot`, or start from a better model."
            )
        values = np.asarray(refined.coefficients)
        if not (values * signs < 0).any():
            break
        old = np.asarray(model.coefficients)
        model = model.replace(coefficients=_first_crossing(old, values, signs))
    if int(refined.status):
        message = f"refine had not converged in {_MOST_STEPS} steps. Call it again."
        warnings.warn(message, FitWarning, stacklevel=2)
    return refined


def _first_crossing(old: np.ndarray, new: np.ndarray, signs: np.ndarray) -> Array:
    """The way from old to new, as far as the first coefficient reaches zero against its sign."""
    reach = np.divide(old, old - new, out=np.ones_like(old), where=new * signs < 0)
    return jnp.asarray(np.where(reach == reach.min(), 0, old + reach.min() * (new - old)))


@kernel
def _refine(model: Model, directions: Array, shots: _Shots, settings: Settings) -> Model:
    import optimistix

    count, dtype = directions.shape[-1], directions.dtype

    def shoot(unknowns: Array, x: Array, t: Array, u: Array, weights: Array, start: Array) -> Array:
        moved = model.replace(coefficients=model.coefficients + directions @ unknowns[:count])
        inputs = u if model.system.inputs else None
        states = advance(moved, start + unknowns[count:] * shots.sizes, t, inputs, settings)[0]
        return jnp.append((states[:, : x.shape[1]] - x) * weights, states[-1])

    def linearised(unknowns: Array, *shot: Array) -> tuple[Array, Array]:
        """A shot's misfit as a few rows with the same squares and slopes, and then its end."""
        slopes, values = jax.jacfwd(lambda z: (shoot(z, *shot),) * 2, has_aux=True)(unknowns)
        table, misfits = jnp.column_stack([slopes, values]), shot[0].size
        table = jnp.vstack([triangular_factor(table[:misfits]), table[misfits:]])
        return table[:, -1], table[:, :-1]

    @jax.custom_jvp
    def compact(unknowns: Array, *shot: Array) -> Array:
        return linearised(unknowns, *shot)[0]

    @compact.defjvp
    def _(primals: PyTree, tangents: PyTree) -> tuple[Array, Array]:
        values, slopes = linearised(*primals)
        return values, slopes @ tangents[0]

    def residuals(unknowns: Array, _: None) -> Array:
        shifts = unknowns[count:].reshape(shots.starts.shape)
        each = jnp.hstack([jnp.broadcast_to(unknowns[:count], (len(shifts), count)), shifts])
        misfits, ends = jnp.split(jax.vmap(compact)(each, *shots[:5]), [each.shape[1] + 1], axis=1)
        jumps = (ends - jnp.roll(shots.starts + shifts * shots.sizes, -1, axis=0)) * shots.stiffness
        return jnp.append(misfits, jumps * shots.joined[:, None])

    tolerance = 1e-4 if dtype == jnp.float32 else 1e-6
    found = optimistix.least_squares(
        residuals,
        optimistix.LevenbergMarquardt(tolerance, tolerance),
        jnp.zeros(count + shots.starts.size, dtype),
        max_steps=_MOST_STEPS,
        throw=False,
    )
    slopes, left = jax.jacfwd(lambda z: (residuals(z, None),) * 2, has_aux=True)(found.value)
    # With the coefficients last, the factor's corner is what the free starts leave of them.
    corner = triangular_factor(jnp.roll(slopes, -count, axis=1))[-count:, -count:]
    spare = (shots.weights != 0).sum() - count - (~shots.joined).sum() * len(shots.sizes)
    deviation = jnp.sqrt(left @ left / spare).astype(dtype)
    errors = jnp.linalg.norm(directions @ jnp.linalg.inv(corner), axis=-1) * deviation
    status = jnp.maximum(
        flag(found.result != optimistix.RESULTS.successful, Status.NOT_CONVERGED),
        flag(~jnp.isfinite(left), Status.DIVERGED),
    )
    coefficients = model.coefficients + directions @ found.value[:count]
    return model.replace(coefficients=coefficients, standard_errors=errors, status=status)
