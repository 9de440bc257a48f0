"""Values missing here and there in a dense record: keep their rows, and fill them in."""

import itertools
from collections.abc import Iterator

import numpy as np

from jsindy._numerics import concrete
from jsindy.data.record import Record, Segment
from jsindy.data.times import gaps

_DEGREE = 5  # of the interpolant: as exact as the weak form's quadrature on uneven times


def with_partial_rows(record: Record) -> Record:
    """The record with the rows that lack only some states, for the weak form of an ODE.

    Each NaN in its segments lies between two values of that state with no gap between them, so
    that it can be interpolated. Traced data keep their rows anyway.
    """
    runs = record.whole
    if not concrete(runs) or not any(np.isnan(run.x).any() for run in runs):
        return record
    return record._replace(segments=tuple(part for run in runs for part in _bridged(run)))


def _bridged(run: Segment) -> Iterator[Segment]:
    run = run.take(np.flatnonzero(~np.isnan(np.hstack([run.u, run.x_dot])).any(axis=1)))
    present = ~np.isnan(run.x)
    broken = np.zeros(len(run.t), bool)  # the step after each row
    for rows in map(np.flatnonzero, present.T):
        for gap in np.flatnonzero(gaps(run.t[rows])):
            broken[rows[gap] : rows[gap + 1]] = True
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(broken) + 1), len(run.t)]):
        complete = start + np.flatnonzero(present[start:stop].all(axis=1))
        if len(complete):
            rows = np.arange(complete[0], complete[-1] + 1)
            yield run.take(rows[present[rows].any(axis=1)])


def interpolate(x: np.ndarray, t: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One segment with its NaNs filled in, and the error that this adds as a standard deviation.

    A stand-in repeats its neighbours' noise, which in a sum over samples adds twice its variance.
    Its own error is at most what a spline of the next lower odd degree does differently.
    """
    from scipy.interpolate import make_interp_spline

    x, doubt = x.copy(), np.zeros(x.shape)
    for state in np.flatnonzero(np.isnan(x).any(axis=0)):
        lost = np.isnan(x[:, state])
        degree = min(_DEGREE, int((~lost).sum()) // 2 * 2 - 1)
        fine, rough = (
            make_interp_spline(t[~lost], x[~lost, state], k)(t[lost])
            for k in (degree, max(degree - 2, 0))
        )
        x[lost, state] = fine
        doubt[lost, state] = np.hypot(np.sqrt(2) * noise[state], np.abs(fine - rough))
    return x, doubt
