"""Times and grids: shifted to their origin in float64, ordered, and cut at gaps."""

import datetime
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, cast

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jsindy._numerics import HostArray, concrete
from jsindy.data.containers import is_missing, unpack

COARSEST_RESOLUTION = 0.02  # of a step
_GAP = 4.0  # times the longer steps nearby
_SHUFFLED = 0.35  # share of steps that go back; a random order has a half


class Clock(NamedTuple):
    times: HostArray  # since the first known time; NaN where missing
    origin: HostArray  # that first time; 0 for dates
    unit: str | None  # "s" where dates or durations were given


def read_clock(t: object, count: int | None, what: str = "t", grid: bool = True) -> Clock:
    """`t` is the times, or the step between `count` of them. Off a `grid` they are scattered."""
    if not concrete(t):
        t = jnp.asarray(t)
        if t.ndim == 0 and count is not None:
            return Clock(t * jnp.arange(count, dtype=t.dtype), 0.0, None)
        return Clock(t.ravel() - t.ravel()[0], t.ravel()[0], None)
    values, unit = _as_numbers(t, what)
    if values.ndim == 0 and count is not None:
        if not 0 < values < np.inf:
            raise ValueError(f"The step {what} must be a positive number, not {t}.")
        return Clock(float(values) * np.arange(count), 0.0, unit)
    if values.size == 0 or values.size != max(values.shape, default=0):
        raise ValueError(f"{what} has shape {values.shape}; it must be a vector of times.")
    values = values.ravel()
    if np.isinf(values).any():
        raise ValueError(f"Row {np.isinf(values).argmax()} of {what} is infinite.")
    origin = values[np.isnan(values).argmin()]
    if values.dtype.kind in "iu":
        return Clock((values.astype(np.int64) - np.int64(origin)).astype(float), origin, unit)
    times = _undo_rounding(values, origin, what) if grid else values.astype(float) - origin
    return Clock(times, float(origin), unit)


def _as_numbers(t: object, what: str) -> tuple[np.ndarray, str | None]:
    values = unpack(t).values
    if values.dtype == object and values.size:
        known = ~np.vectorize(is_missing)(values)
        if not known.any():
            raise ValueError(f"Every value of {what} is missing.")
        numbers = np.full(values.shape, np.nan)
        numbers[known], unit = _from_objects(values[known].tolist(), what)
        return numbers, unit
    return _from_array(values, what)


def _from_objects(values: list[Any], what: str) -> tuple[np.ndarray | list[float], str | None]:
    first = values[0]
    if not isinstance(first, datetime.date | datetime.timedelta):
        return _from_array(np.array(values), what)
    zero: Any = first if isinstance(first, datetime.date) else datetime.timedelta()
    if getattr(zero, "tzinfo", None):
        # Python subtracts two dates of one zone by the wall clock, which jumps twice a year.
        zero = zero.astimezone(datetime.UTC)
    return [(value - zero) / datetime.timedelta(seconds=1) for value in values], "s"


def _from_array(values: np.ndarray, what: str) -> tuple[np.ndarray, str | None]:
    if values.dtype.kind == "M":
        values = values.astype(np.result_type(values.dtype, "M8[s]"))
        values = values - values.flat[np.isnat(values).argmin()]
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s")), "s"
    if values.dtype.kind not in "iuf":
        raise ValueError(
            f"{what} must be numbers, dates or durations, but starts with {values.ravel()[:1]}. "
            "Parse text first, as with pandas.to_datetime."
        )
    return values, None


def resolution_of(times: np.ndarray) -> float:
    """The step between neighbouring floats of their type, at the largest of them."""
    peak = cast(np.floating, np.nanmax(abs(times)))
    return float(np.spacing(peak))


def _undo_rounding(values: np.ndarray, origin: np.floating, what: str) -> np.ndarray:
    """An even grid that its float type has rounded becomes exactly even again."""
    times = values.astype(float) - float(origin)
    if len(times) < 2:
        return times
    resolution = resolution_of(values)
    step = (np.nanmax(times) - np.nanmin(times)) / (len(times) - 1)
    if resolution > COARSEST_RESOLUTION * step > 0:
        raise ValueError(
            f"{what} is {values.dtype} and resolves only {resolution:.2g} at its size, too coarse "
            f"for its step of {step:.2g}. Give the step itself, or times kept in float64."
        )
    return _evened(times, resolution)


def _evened(times: np.ndarray, resolution: float) -> np.ndarray:
    even = times[0] + np.arange(len(times)) * ((times[-1] - times[0]) / (len(times) - 1))
    return even if np.abs(times - even).max() <= 2 * resolution else times


def from_times[T](build: Callable[[list[np.ndarray]], T], times: list[HostArray]) -> T:
    """`build` on each segment's times, in NumPy and float64 even where they are traced.

    The shapes of its result must depend on the segments' lengths alone. It has no derivative, so
    asking for one in the times raises.
    """

    def on_host(times: list[HostArray]) -> T:
        known = map(np.asarray, times)
        return build([_evened(t.astype(float), resolution_of(t)) for t in known])

    if concrete(times):
        return on_host(times)
    like = build([np.arange(float(len(t))) for t in times])
    return jax.pure_callback(on_host, like, _held_fixed(times), vmap_method="sequential")


@jax.custom_jvp
def _held_fixed(times: list[HostArray]) -> list[HostArray]:
    return times


@_held_fixed.defjvp
def _(primals: object, tangents: object) -> NoReturn:
    """JAX comes here only if the times depend on what is being differentiated."""
    raise TypeError(
        "The weak form and the noise estimate have no gradient in the times t. Fit `js.ode` with "
        "a solver, which has one, or hold the times fixed with jax.lax.stop_gradient(t)."
    )


def time_order(times: np.ndarray, what: str = "t") -> np.ndarray | None:
    """The order that sorts the rows, or None if they are sorted. Rows with no time are left out."""
    if (np.diff(times) > 0).all():
        return None
    rows = np.flatnonzero(~np.isnan(times))
    if (np.diff(times[rows]) < 0).mean() > 0.5:
        rows = rows[::-1]
    back = np.diff(times[rows]) < 0
    ranks = np.argsort(times[rows], kind="stable")
    if back.mean() < _SHUFFLED and np.abs(ranks - np.arange(len(rows))).max() > 2:
        raise ValueError(
            f"{what} starts again at row {rows[back.argmax() + 1]}. If the table holds several "
            "runs, give them as a list, one array a run. If it is one run, sort it by time."
        )
    rows = rows[ranks]
    repeats = np.flatnonzero(np.diff(times[rows]) == 0)
    if len(repeats):
        first, second = sorted(rows[repeats[0] : repeats[0] + 2])
        raise ValueError(
            f"Row {second} of {what} repeats the value in row {first}. Drop or average repeated "
            "rows, or give separate runs as a list."
        )
    return rows


def even_step(times: HostArray) -> float | None:
    """The step of a known, even grid; else None."""
    if not concrete(times):
        return None
    steps = np.diff(times)
    return float(steps.mean()) if np.ptp(steps) <= 1e-8 * steps[0] else None


def gaps(times: np.ndarray) -> np.ndarray:
    """Which steps are far longer than those around them. Random and log-spaced times have none."""
    steps = np.diff(times)
    long = steps > _GAP * steps.min(initial=np.inf)
    if long.any():
        nearby = sliding_window_view(np.pad(steps, 10, mode="reflect"), 21)[long]
        long[long] = steps[long] > _GAP * np.partition(nearby, 17, axis=1)[:, 17]
    return long
