"""What drives a system from outside: its sampled inputs, and the time."""

import numpy as np
from jax.typing import DTypeLike

from jsindy._numerics import HostArray, namespace, unless_traced
from jsindy.data.times import COARSEST_RESOLUTION, resolution_of
from jsindy.errors import FLOAT64_HINT


def stepwise(u: HostArray) -> HostArray:
    """Whether each input of (time, input) is plainly a staircase.

    It changes, never in two intervals running, and more than two thirds of its intervals are flat,
    which leaves out the knots of a ramp, [0, 0, 1, 1]. An interval with a NaN does not count.
    """
    xp = namespace(u)
    sizes = xp.abs(xp.diff(xp.asarray(u) + 0.0, axis=0))
    changes, flats = (sizes > 0).sum(axis=0), (sizes == 0).sum(axis=0)
    running = ((sizes[1:] > 0) & (sizes[:-1] > 0)).any(axis=0)
    return (changes > 0) & ~running & (flats > 2 * changes)


@unless_traced
def check_time_is_resolved(times: HostArray, dtype: DTypeLike) -> None:
    """Refuse times so far from zero that a term would read them coarsely in this precision."""
    precision, step = np.finfo(dtype), np.ptp(times) / max(len(times) - 1, 1)
    resolution = resolution_of(np.asarray(times, precision.dtype))
    if resolution > COARSEST_RESOLUTION * step > 0:
        raise ValueError(
            f"A term reads the time, which {precision.dtype} resolves only to {resolution:.2g} at "
            f"its size, too coarse for its step of {step:.2g}. Count the time from nearer its "
            f"start{f', or {FLOAT64_HINT}' * (precision.bits < 64)}."
        )
