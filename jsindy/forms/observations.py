"""A record's noisy samples with the operators that tie them to a model: what whitening needs."""

import math

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Inexact, Int

from jsindy._numerics import Data, HostArray, concrete, namespace
from jsindy.core import System
from jsindy.data import (
    Record,
    find_outliers,
    from_times,
    input_noise,
    interpolate,
    record_noise,
    resolving_lag,
)
from jsindy.forms.operators import Smoother, Windows
from jsindy.forms.rows import run_groups
from jsindy.forms.splines import Bands, spline_count, spline_values, weak_weights

_ENOUGH_CELLS = 400  # more only where the motion needs them
_FINE = 3
_NOISE_FLOOR = 1e-4  # of each state's spread: under it, quadrature error would pass for terms
_VERY_NOISY = 0.13  # of the spread: from here the path must be cleaned, at the price of more rows


class Observations(Data):
    """All segments, end to end.

    Attributes:
        x: The states, with a stand-in for each outlier or missing value.
        u: The inputs.
        aside: Which stand-ins are rough: those for outliers, and for missing traced values.
        doubt: The stand-ins' error, as a standard deviation; zero elsewhere.
        noise: Each state's noise, from its differences.
        input_noise: The same for each input, though there it may be excitation.
        floor: The least noise worth assuming: what quadrature and round-off add.
        rounding: Each state's floating-point resolution, over its spread; 0 for a constant.
        windows: The test functions; for a map, the steps.
        smoother: None for a map.
        rates: 1 over the time between each sample's neighbours; 0 at a segment's ends.
        steps: The time to the next sample; 0 at a segment's end.
        samples: How many samples are real. The rest repeat the last.
        rows: How many of the windows' rows are real. The rest are zeros.
        segments: How many segments there are.
        cell: The samples between knots.
    """

    x: Inexact[Array, "samples states"]
    u: Inexact[Array, "samples inputs"]
    aside: Bool[Array, "samples states"]
    doubt: Float[Array, "samples states"]
    noise: Float[Array, " states"]
    input_noise: Float[Array, " inputs"]
    floor: Float[Array, " states"]
    rounding: Float[Array, " states"]
    windows: Windows
    smoother: Smoother | None
    rates: Float[Array, " samples"]
    steps: Float[Array, " samples"]
    groups: Int[Array, " rows"] | None
    samples: Int[Array, ""]
    rows: Int[Array, ""]
    segments: int = eqx.field(static=True)
    cell: int = eqx.field(static=True)

    @property
    def real(self) -> Bool[Array, "samples 1"]:
        return (jnp.arange(len(self.x)) < self.samples)[:, None]

    def variables(self, x: Inexact[Array, "samples states"]) -> Inexact[Array, "samples variables"]:
        """The library's variables along a smooth path through these states."""
        return jnp.hstack([x if self.smoother is None else self.smoother(x, self.real), self.u])

    def left_side(self, windows: Windows, x: Inexact[Array, "samples states"]) -> Array:
        """The rows' targets. An offset has no derivative, but would cost float32 its digits."""
        return windows.apply(-1, x if self.smoother is None else x - x.mean(axis=0))


def row_counts(record: Record, cell: int, order: int) -> list[int]:
    """How many test functions each segment holds."""
    return [spline_count(len(part.t), cell, order) - 2 * order for part in record.segments]


def weak_windows(record: Record, cell: int, order: int) -> Windows:
    def build(times: list[np.ndarray]) -> Windows:
        return _windows([weak_weights(t, cell, order) for t in times], record)

    return from_times(build, record.times)


def _windows(parts: list[Bands], record: Record) -> Windows:
    joined = Bands.join(parts, [len(t) for t in record.times])
    return Windows.of(joined, np.finfo(record.dtype).dtype)


def _steps(times: list[np.ndarray], dtype: DTypeLike) -> HostArray:
    return np.concatenate([np.diff(t, append=t[-1]) for t in times]).astype(dtype)


def _smoother(record: Record, knots: int, order: int) -> tuple[Smoother, HostArray, HostArray]:
    """It, and the `rates` and `steps` of `Observations`."""

    def build(times: list[np.ndarray]) -> tuple[Smoother, HostArray, HostArray]:
        sizes = [spline_count(len(t), knots, order) for t in times]
        values = Bands.join([spline_values(t, knots, order) for t in times], sizes)
        rates = np.concatenate([np.pad(1 / (t[2:] - t[:-2]), 1) for t in times])
        return Smoother.of(values, sum(sizes), real), rates.astype(real), _steps(times, real)

    real = np.finfo(record.dtype).dtype
    return from_times(build, record.times)


def path_knots(cell: int) -> int:
    """The samples between the path's knots.

    Rows cannot see a spline that alternates at their own spacing, so its noise would stay in the
    path. Wider knots leave that spline out, but `_FINE` may be all that coarse sampling allows.
    """
    return cell if cell == _FINE else math.ceil(1.25 * cell)


def finest_cell(samples: int, terms: int) -> int:
    """A cell that resolves whatever the samples do. A longer one only saves time."""
    return max(min(_FINE, samples // max(100, 4 * terms)), 1)


def _choose_cell(record: Record, x: HostArray, u: HostArray, noise: HostArray, terms: int) -> int:
    """Short enough to resolve the states and the inputs, and to give several rows for each term."""
    if not concrete(x, u):
        raise ValueError(
            "Under jit or vmap the test functions cannot be chosen from the data. Make "
            "`plan = js.plan(x, t)` from one concrete record, and give `plan=` to `discover`, or "
            "`cell=plan.cell` to `weak`."
        )
    lengths = [len(part.t) for part in record.segments]
    joins = np.repeat(np.arange(len(lengths)), lengths)
    lag = resolving_lag(np.hstack([x, u]), joins, len(x) // max(_ENOUGH_CELLS, 10 * terms))
    cell = max(lag, finest_cell(len(x), terms))
    noisy = np.median(noise / (x.std(axis=0) + 1e-300)) > _VERY_NOISY
    return cell - 1 if cell == _FINE and noisy else cell


def _resolution(x: HostArray, dtype: DTypeLike) -> tuple[HostArray, HostArray]:
    """The `floor` and the `rounding` of `Observations`."""
    xp, eps = namespace(x), np.finfo(dtype).eps
    peak = xp.abs(x).max(axis=0)
    peak = xp.where(peak > 0, peak, 1)
    spread = (x / peak).std(axis=0)
    floor = peak * xp.maximum(_NOISE_FLOOR * spread, 4 * eps)
    return floor.astype(dtype), (eps / xp.where(spread > 4 * eps, spread, np.inf)).astype(dtype)


def _with_stand_ins(record: Record, noise: HostArray) -> tuple[HostArray, HostArray, HostArray]:
    """The `x`, `aside` and `doubt` of `Observations`."""
    segments = record.segments
    xp = namespace(noise, segments)
    x = xp.concatenate([part.x for part in segments])
    tests = zip(*(find_outliers(part.x, noise) for part in segments), strict=True)
    aside, centre, scatter = map(xp.concatenate, tests)
    if xp is jnp:  # Traced values cannot be interpolated, so missing ones are set aside too.
        aside |= jnp.isnan(x)
        lost = jnp.isnan(centre) | jnp.isnan(scatter)
        centre = jnp.where(lost, jnp.nanmean(x, axis=0), centre)
        scatter = jnp.where(lost, 3 * jnp.nanstd(x, axis=0), scatter)
    x, doubt = xp.where(aside, centre, x), xp.where(aside, 3 * (scatter + noise), 0)
    if xp is jnp or not np.isnan(x).any():
        return x, aside, doubt
    parts = np.split(np.where(aside, np.nan, x), np.cumsum([len(t) for t in record.times])[:-1])
    filled = (interpolate(part, t, noise) for part, t in zip(parts, record.times, strict=True))
    between, error = map(np.concatenate, zip(*filled, strict=True))
    return np.where(aside, x, between), aside, np.where(aside, doubt, error)


def observe(record: Record, system: System, cell: int | None) -> Observations:
    segments, real = record.segments, np.finfo(record.dtype).dtype
    noise = record_noise(record)
    inputs = [part.u for part in segments]
    u = namespace(inputs).concatenate(inputs)
    x, aside, doubt = _with_stand_ins(record, noise)
    if system.kind == "map":
        cell, smoother, counts = 1, None, [len(part.t) - 1 for part in segments]
        pairs = [
            Bands(np.arange(n), np.broadcast_to(np.eye(2)[:, None], (2, n, 2))) for n in counts
        ]
        windows, rates = _windows(pairs, record), np.zeros(len(x), real)
        steps = _steps([np.arange(n + 1) for n in counts], real)
    else:
        cell, order = cell or _choose_cell(record, x, u, noise, len(system.terms)), system.order
        windows, counts = weak_windows(record, cell, order), row_counts(record, cell, order)
        smoother, rates, steps = _smoother(record, path_knots(cell), order)
    floor, rounding = _resolution(x, real)
    return Observations.unchecked(
        x=x.astype(record.dtype),
        u=u.astype(record.dtype),
        aside=aside,
        doubt=doubt.astype(real),
        noise=noise.astype(real),
        input_noise=input_noise(record).astype(real),
        floor=floor,
        rounding=rounding,
        windows=windows,
        smoother=smoother,
        rates=rates,
        steps=steps,
        groups=run_groups(record, counts)[0],
        samples=np.int32(len(x)),
        rows=np.int32(windows.count),
        segments=len(segments),
        cell=cell,
    )
