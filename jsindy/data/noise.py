"""What the samples say of their own noise, before any model: its level, outliers, time scale."""

import math

import numpy as np
from jaxtyping import Array
from numpy.lib.stride_tricks import sliding_window_view

from jsindy._numerics import HostArray, concrete, namespace, quantiles, sort_few
from jsindy.data.record import Record, read_record
from jsindy.data.times import even_step, from_times
from jsindy.data.types import RunsLike, TimesLike

_ORDER = 8  # of the differences: a smooth signal leaves next to nothing in them
_MOST_DIFFERENCES = 100_000
_WINDOW = 7  # samples in the running median, which so survives three outliers


def _weights(t: np.ndarray, order: int, stride: int, dtype: np.dtype) -> np.ndarray:
    """Of divided differences, scaled so that white noise keeps its variance."""
    windows = sliding_window_view(t, order + 1)[::stride]
    nodes = windows[:1] if even_step(t) else windows
    apart = (nodes[:, :, None] - nodes[:, None]) / (nodes[:, -1] - nodes[:, 0])[:, None, None]
    weights = 1 / (apart + np.eye(order + 1)).prod(axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return np.broadcast_to(weights.astype(dtype), windows.shape)


def _differences(x: HostArray, weights: HostArray, stride: int) -> HostArray:
    order = weights.shape[1] - 1
    first, *rest = (x[k : len(x) - order + k : stride] for k in range(order + 1))
    return sum(weights[:, k, None] * (part - first) for k, part in enumerate(rest, 1))


def record_noise(record: Record) -> HostArray:
    """Each state's noise, as a standard deviation."""
    parts = record.segments
    if not concrete(parts) or not any(np.isnan(part.x).any() for part in parts):
        return _column_noise(record)
    # One state at a time, on the times at which it was measured.
    alone = (
        tuple(
            part._replace(x=part.x[:, [state]]).take(~np.isnan(part.x[:, state])) for part in parts
        )
        for state in range(len(record.states))
    )
    return np.concatenate([_column_noise(record._replace(segments=each)) for each in alone])


def input_noise(record: Record) -> HostArray:
    """The white part of each input, as a standard deviation. It may be noise, or excitation."""
    if not record.segments[0].u.shape[1]:
        return np.zeros(0)
    inputs = tuple(part._replace(x=part.u) for part in record.segments)
    return _column_noise(record._replace(segments=inputs))


def _column_noise(record: Record) -> HostArray:
    order = min(_ORDER, int(np.median([len(part.t) for part in record.segments])) - 1)
    stride = 1 + sum(record.lengths) // _MOST_DIFFERENCES
    segments = [part for part in record.segments if len(part.t) > order]
    real = segments[0].x.real.dtype if concrete(segments) else np.finfo(record.dtype).dtype
    weights = from_times(
        lambda times: [_weights(t, order, stride, real) for t in times], [s.t for s in segments]
    )
    parts = [_differences(s.x, w, stride) for s, w in zip(segments, weights, strict=True)]
    return _deviation(namespace(parts).concatenate(parts))


def series_noise(lines: HostArray, t: np.ndarray) -> HostArray:
    """Each field's noise, from (points, lines, field)."""
    weights = _weights(t, min(_ORDER, len(t) - 1), 1, lines.real.dtype)
    parts = _differences(lines.reshape(len(t), -1), weights, 1)
    return _deviation(parts.reshape(-1, lines.shape[-1]))


def _deviation(noise: HostArray) -> HostArray:
    xp = namespace(noise)
    # The median of |noise| is this share of its standard deviation, if it is Gaussian.
    median = math.sqrt(math.log(2)) if xp.iscomplexobj(noise) else 0.6745
    return quantiles(xp.abs(noise).T, 0.5)[:, 0] / median


def noise_level(x: RunsLike, t: TimesLike = 1.0) -> np.ndarray | Array:
    """Each state's measurement noise, as a standard deviation, from eighth differences.

    σ = median|Δ⁸x| / (0.6745 √12870) on even times; on uneven ones the differences are divided.
    It is robust to outliers. It reads low on correlated noise, and high on coarse sampling.

    Returns:
        An array over (states,), pooled over the runs.

    Examples:
        >>> t = np.linspace(0, 2, 10_000)
        >>> x = np.exp(-t) + 0.1 * np.random.default_rng(0).standard_normal(len(t))
        >>> print(js.noise_level(x, t).round(2))
        [0.1]
    """
    return record_noise(read_record(x, t).at_least(3, "a noise estimate"))


def find_outliers(x: HostArray, noise: HostArray) -> tuple[HostArray, HostArray, HostArray]:
    """Hampel's test on one segment: which values are outliers, a stand-in, and its error.

    An outlier is further from the running median than the noise and the local slope explain.
    """
    if not concrete(x, noise) or not np.isnan(x).any():
        return _hampel(x, noise)
    tests = np.zeros(x.shape, bool), x.copy(), np.zeros(x.shape)
    for state in np.flatnonzero(~np.isnan(x).all(axis=0)):
        rows = ~np.isnan(x[:, state])
        for table, column in zip(tests, _hampel(x[rows, state], noise[state]), strict=True):
            table[rows, state] = column
    return tests


def _hampel(x: HostArray, noise: HostArray) -> tuple[HostArray, HostArray, HostArray]:
    xp, width = namespace(x, noise), min(_WINDOW, len(x))
    half, windows = width // 2, len(x) - width + 1
    own = np.clip(np.arange(len(x)) - half, 0, windows - 1)
    nearby = [x[k : k + windows] for k in range(width)]
    centre = sort_few([part.real for part in nearby])[half]
    if xp.iscomplexobj(x):
        centre = centre + 1j * sort_few([part.imag for part in nearby])[half]
    distances = sort_few([xp.abs(part - centre) for part in nearby])
    # Near an end the window is lopsided, and quick growth must not pass for an outlier.
    wide = distances[max(width - 2, 0)]
    scatter = xp.concatenate([wide[own[:half]], distances[half], wide[own[half + windows :]]])
    centre = centre.take(own, axis=0)
    flagged = xp.abs(x - centre) > 5 * noise + 6 * scatter
    return flagged & (width == _WINDOW), centre, scatter


def resolving_lag(x: np.ndarray, joins: np.ndarray, most: int) -> int:
    """The longest lag up to `most`, in samples, over which no state moves by a fifth of its spread.

    For a sine wave that is about a thirtieth of a period. `joins` numbers each row's segment.
    """
    stride = 1 + len(x) // _MOST_DIFFERENCES

    def change(lag: int) -> np.ndarray:
        within = joins[lag::stride] == joins[:-lag:stride]
        steps = (x[lag::stride] - x[:-lag:stride])[within]
        if not len(steps):
            return np.full(x.shape[1], np.inf)
        return np.mean(np.abs(steps) ** 2, axis=0) / 2

    noise, lag = change(1), 1
    signal = x.var(axis=0) - noise
    moving = signal > 0.1 * noise
    while (longer := math.ceil(1.25 * lag)) <= most:
        if not (change(longer) - noise <= 0.02 * signal)[moving].all():
            break
        lag = longer
    return lag
