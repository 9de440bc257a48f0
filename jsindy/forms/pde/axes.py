"""For each axis of a grid: the noise, the test functions and a smoothing basis."""

import functools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float
from numpy.lib.stride_tricks import sliding_window_view

from jsindy._numerics import HostArray, namespace
from jsindy.data import even_step, series_noise
from jsindy.forms.splines import spline_count, spline_values, weak_weights

_LINES, _NOISE_SAMPLES = 96, 8000


class Axis(NamedTuple):
    """Dense matrices: at these sizes one product beats many windows."""

    weights: Float[Array, "derivatives tests points"]  # row i of Wₖ averages the kth derivative
    fit: Float[Array, "splines points"]  # from samples to their least-squares spline
    values: Float[Array, "derivatives points splines"]
    modes: Float[Array, "tests tests"]  # combinations of the tests like sine waves, slowest first


def _lines(values: HostArray, axis: int, count: int) -> HostArray:
    """(points, lines, field): some of the lines along an axis, spread over the rest."""
    xp = namespace(values)
    moved = xp.moveaxis(values, axis, 0)
    rest = moved.shape[1:-1]
    picks = np.unique((np.arange(count) * 0.6180339887 % 1 * math.prod(rest)).astype(int))
    lines = moved[(slice(None), *np.unravel_index(picks, rest))]
    return lines.astype(xp.result_type(values, float))


def field_noise(values: HostArray, points: tuple[np.ndarray, ...]) -> HostArray:
    """Each field's noise, from differences along whichever axis is resolved best."""
    by_axis = [
        series_noise(_lines(values, axis, 1 + _NOISE_SAMPLES // len(p)), p)
        for axis, p in enumerate(points)
    ]
    return namespace(values).stack(by_axis).min(axis=0)


def spectrum(values: np.ndarray, axis: int, noise: np.ndarray) -> np.ndarray:
    """Signal over noise power at each frequency along an axis, for the richest field."""
    lines, count = _lines(values, axis, _LINES), values.shape[axis]
    taper = np.hanning(count + 2)[1:-1, None, None]
    lines = (lines - lines.mean(axis=0)) * taper
    parts = (np.real(lines), np.imag(lines)) if np.iscomplexobj(lines) else (lines,)
    power = sum(np.mean(np.abs(np.fft.rfft(part, axis=0)) ** 2, axis=1) for part in parts)
    return (power / (taper**2).sum() / noise**2).max(axis=1) - 1


def cell_for(power: np.ndarray, least: float) -> float:
    """Half the period, in samples, of the frequency at which the power has fallen to `least`."""
    sustained = np.median(sliding_window_view(np.pad(power, 3, mode="reflect"), 7), axis=1) > least
    return (len(power) - 1) / (np.flatnonzero(sustained).max(initial=0) + 2)


def _build(points: np.ndarray, cell: int, knots: int, order: int) -> Axis:
    weights = weak_weights(points, cell, order).dense(len(points))
    splines = spline_count(len(points), knots, order + 1)
    values = spline_values(points, knots, order + 1).dense(splines)
    # Modes that the averages and their first derivative both keep apart.
    root = np.linalg.inv(np.linalg.cholesky(weights[0] @ weights[0].T))
    slopes = root @ weights[1]
    modes = np.linalg.eigh(slopes @ slopes.T)[1].T @ root
    return Axis._make([weights, np.linalg.pinv(values[0], 1e-6), values, modes])


@functools.lru_cache(maxsize=16)
def _even(count: int, step: float, cell: int, knots: int, order: int) -> Axis:
    return _build(step * np.arange(count), cell, knots, order)


def make_axis(points: np.ndarray, cell: int, knots: int, order: int) -> Axis:
    """With test functions every `cell` samples and smoothing knots every `knots`."""
    if (step := even_step(points)) is None:
        return _build(points, cell, knots, order)
    return _even(len(points), step, cell, knots, order)
