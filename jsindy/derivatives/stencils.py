"""Weights that differentiate the polynomial through, or fitted to, nearby samples."""

import functools
import math

import numpy as np

from jsindy._numerics import HostArray, namespace
from jsindy.data import even_step


def local_polynomial(offsets: HostArray, degree: int) -> HostArray:
    """(..., degree + 1, nodes): from values at `offsets` to their least-squares polynomial."""
    xp = namespace(offsets)
    powers = xp.stack([offsets**k for k in range(degree + 1)], axis=-1)
    if degree + 1 == offsets.shape[-1]:
        return xp.linalg.inv(powers)
    q, r = xp.linalg.qr(powers)
    return xp.linalg.solve(r, q.mT)


def stencil(offsets: HostArray, order: int, degree: int) -> HostArray:
    """Weights for that polynomial's derivative at 0."""
    reach = abs(offsets).max(axis=-1, keepdims=True)
    weights = local_polynomial(offsets / reach, degree)[..., order, :]
    return math.factorial(order) * weights / reach**order


def _weights(t: HostArray, order: int, width: int, edge: int, spare: int) -> tuple[HostArray, ...]:
    """Stencils for the first rows, the rows in between and the last rows."""
    before, after, count = (width - 1) // 2, width // 2, len(t)
    middle = np.arange(before, count - after)[:, None]
    offsets = (
        t[None, :edge] - t[:before, None],
        t[middle + np.arange(-before, after + 1)] - t[middle],
        t[None, count - edge :] - t[count - after :, None],
    )
    return tuple(stencil(nodes, order, nodes.shape[1] - 1 - spare) for nodes in offsets)


@functools.cache
def _even_weights(order: int, width: int, edge: int, spare: int) -> tuple[np.ndarray, ...]:
    first, middle, last = _weights(np.arange(float(max(width, edge))), order, width, edge, spare)
    return first, middle[:1], last


def apply_stencil(
    x: HostArray, t: HostArray, order: int, width: int, edge: int, spare: int = 0
) -> HostArray:
    """The derivative along the first axis, from `width` samples around each.

    Where those do not fit it uses the first or last `edge` samples. The polynomials have `spare`
    fewer coefficients than samples, so that a positive number smooths.
    """
    xp, step = namespace(x, t), even_step(t)
    if step is None:
        weights = _weights(t, order, width, edge, spare)
    else:
        weights = [part / step**order for part in _even_weights(order, width, edge, spare)]
    real = x.real.dtype if xp is np else xp.result_type(x.real)  # JAX may have float64 off
    first, middle, last = (part.astype(real) for part in weights)
    table, inner = x.reshape(len(x), -1), len(x) - width + 1
    if order and xp is np:
        table = table - table[0]  # so that a constant's derivative is exactly zero
    parts = (
        (first[:, :, None] * table[:edge]).sum(axis=1),
        sum(middle[:, k, None] * table[k : k + inner] for k in range(width)),
        (last[:, :, None] * table[len(x) - edge :]).sum(axis=1),
    )
    return xp.concatenate(parts).reshape(x.shape)
