"""Triangular factors of a table under many row weights, for one matrix product each.

With A = QR, the table under weights W has the factor LᴴR, where LLᴴ = QᴴWQ. That matrix is near
the identity, so its Cholesky factor is safe even in float32. Its entries are linear in the
weights, so under `vmap` all members' are one product of the weights with Q's column pairs.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float, Inexact, PyTree

from jsindy._numerics import lapack
from jsindy._numerics.batching import batch_max
from jsindy._numerics.compilation import precise
from jsindy._numerics.linalg import adjoint, weighted
from jsindy._numerics.tall_qr import factor, tall_qr

_MOST_PAIR_ENTRIES = 2**25
_WEAKEST_PIVOT = 0.03  # of the strongest: L may lose the square of this in accuracy


def _block(table: Array, index: Array, length: int) -> Array:
    """Consecutive rows. A block that would pass the end is moved back, to rows not all `_fresh`."""
    return lax.dynamic_slice_in_dim(table, index * length, length)


def _fresh(index: Array, length: int, rows: int) -> Array:
    return jnp.arange(length) >= (index + 1) * length - rows


class Shared(NamedTuple):
    """What all members share."""

    table: Inexact[Array, "rows n"]
    q: Inexact[Array, "rows n"] | None
    r: Inexact[Array, "n n"] | None
    pairs: Inexact[Array, "pairs rows"] | None


def few_rows(table: Array) -> bool:
    """Whether resamples often lose rank, and are as cheap to factor one by one."""
    return len(table) <= 4 * table.shape[1]


def _pairs(q: Array) -> Array:
    first, second = np.tril_indices(q.shape[1])
    q = lax.optimization_barrier(q.T)  # Else XLA gathers with a stride, ten times slower.
    return q[first].conj() * q[second]


def share_table(table: Inexact[Array, "rows n"]) -> Shared:
    if few_rows(table):
        return Shared(table, None, None, None)
    q, r = tall_qr(lax.stop_gradient(table))
    fits = q.size * (q.shape[1] + 1) // 2 <= _MOST_PAIR_ENTRIES
    return Shared(table, q, r, _pairs(q) if fits else None)


def member_footprint(table: Array) -> int:
    """About how many numbers one member takes while it is factored."""
    rows, columns = table.shape
    return table.size if few_rows(table) or _is_wide(columns) else rows


def _is_wide(columns: int) -> bool:
    return columns > 100


def _moments(q: Array, pairs: Array | None, weights: Array) -> Array:
    """The lower triangle of QᴴWQ."""
    rows, columns = q.shape
    if pairs is not None:
        packed = weights @ pairs.T
    elif _is_wide(columns):
        return (adjoint(q) * weights) @ q
    else:
        block = _MOST_PAIR_ENTRIES // 16 // columns**2

        def add(index: Array, total: Array) -> Array:
            part = _block(weights, index, block) * _fresh(index, block, rows)
            return total + part @ _pairs(_block(q, index, block)).T

        zeros = jnp.zeros(columns * (columns + 1) // 2, q.dtype)
        packed = lax.fori_loop(0, -(-rows // block), add, zeros)
    first, second = np.indices((columns, columns))
    return packed[first * (first + 1) // 2 + np.minimum(first, second)]


def _direct(table: Array, weights: Array) -> Array:
    return factor(weighted(table, weights))


@sequential_vmap
def _mend(sound: Array, quick: Array, table: Array, weights: Array) -> Array:
    return lax.cond(sound, lambda: quick, lambda: _direct(table, weights))


@jax.custom_jvp
def member_factor(shared: Shared, weights: Float[Array, " rows"]) -> Inexact[Array, "n n"]:
    """The triangular factor of the table with its rows weighted."""
    table, q, r, pairs = shared
    if q is None or r is None:
        return _direct(table, weights)
    lower = lapack.cholesky(_moments(q, pairs, weights))
    pivots = jnp.diagonal(lower).real
    # A resample that misses the only rows that carry a term is factored afresh.
    sound = pivots.min() > _WEAKEST_PIVOT * pivots.max()
    quick = adjoint(lower) @ r
    return lax.cond(batch_max(~sound), _mend, lambda *_: quick, sound, quick, table, weights)


@member_factor.defjvp
@precise
def _member_factor_jvp(primals: PyTree, tangents: PyTree) -> tuple[Array, Array]:
    return jax.jvp(_direct, (primals[0].table, primals[1]), (tangents[0].table, tangents[1]))
