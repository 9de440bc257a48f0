"""Round lengths up, so that runs of slightly different lengths share their compiled code.

Arrays are filled and cut on the host, where a new shape compiles nothing. What users see is cut.
"""

import numpy as np
from jaxtyping import PyTree

from jsindy._numerics.tracing import HostArray, concrete, namespace, on_host

# Ten to a decade, and each just above a round number or a power of two.
_LENGTHS = np.unique(
    np.outer(10 ** np.arange(1, 9), [1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8]) * 1.024 + 0.5
).astype(int)
_MOST_WORK = 2e8  # multiplications: past this, the filling can cost more than compiling does


def padded_length(count: int, work_each: float, *arrays: PyTree) -> int | None:
    """At most 28% more than `count`; None for traced arrays, and for too much work."""
    if count * max(work_each, 10) > _MOST_WORK or not concrete(arrays):
        return None
    return int(_LENGTHS[np.searchsorted(_LENGTHS, count)])


def fill(array: HostArray, length: int, axis: int = 0, *, repeat: bool = False) -> HostArray:
    """Lengthen an array with zeros, or with repeats of its last entry. None stays None."""
    if array is None:
        return None
    xp = namespace(array)
    last = xp.asarray(array).take(np.array([-1]), axis)
    tail = (last if repeat else xp.zeros_like(last)).repeat(length - array.shape[axis], axis)
    return xp.concatenate([array, tail], axis)


def cut(array: HostArray, length: int, axis: int = 0) -> HostArray:
    """The first `length` entries of a JAX array. None stays None."""
    if array is None or array.shape[axis] == length:
        return array
    first = (slice(None),) * (axis % array.ndim) + (slice(length),)
    return on_host(lambda whole: whole[first], array)
