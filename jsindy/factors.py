"""Triangular factors of a table under many row weights, for one matrix product each.

With A = QR, the table under weights W has the factor LᴴR, where LLᴴ = QᴴWQ. That matrix is near
the identity, so its Cholesky factor is safe even in float32. Its entries are linear in the
weights, so under `vmap` all members' are one product of the weights with Q's column pairs.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float, Inexact

from jsindy import lapack
from jsindy.linalg import adjoint, peaks, triangular_factor
from jsindy.problem import weighted
from jsindy.tracing import batch_max, precise

_BLOCK_ENTRIES = 8000
_MOST_PAIR_ENTRIES = 2**25
_WEAKEST_PIVOT = 0.03  # of the strongest: L may lose the square of this in accuracy


def _blocks(table: Array) -> Array | None:
    """A tall, narrow table as blocks of rows that stay in cache and wake no BLAS threads."""
    rows, columns = table.shape
    length = _BLOCK_ENTRIES // columns
    if rows <= length or length < 4 * columns:
        return None
    return jnp.pad(table, ((0, -rows % length), (0, 0))).reshape(-1, length, columns)


def _tall_factor(table: Array) -> Array:
    if (blocks := _blocks(table)) is None:
        return triangular_factor(table)
    return _tall_factor(jnp.concatenate(jax.vmap(triangular_factor)(blocks)))


def _tall_qr(table: Array) -> tuple[Array, Array]:
    if (blocks := _blocks(table)) is None:
        return lapack.qr(table)
    inner, factors = jax.vmap(lapack.qr)(blocks)
    outer, r = _tall_qr(jnp.concatenate(factors))
    return jnp.concatenate(inner @ outer.reshape(factors.shape))[: len(table)], r


def factor(table: Inexact[Array, "rows n"]) -> Inexact[Array, "n n"]:
    """The table's triangular factor, whatever the sizes of its columns."""
    peak = peaks(table)
    return _tall_factor(table / peak) * peak


class Basis(NamedTuple):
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


def basis(table: Inexact[Array, "rows n"]) -> Basis:
    if few_rows(table):
        return Basis(table, None, None, None)
    peak = peaks(table)
    q, r = _tall_qr(lax.stop_gradient(table) / peak)
    fits = q.size * (q.shape[1] + 1) // 2 <= _MOST_PAIR_ENTRIES
    return Basis(table, q, r * peak, _pairs(q) if fits else None)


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
            start = jnp.minimum(index * block, rows - block)
            fresh = start + jnp.arange(block) >= index * block
            part = lax.dynamic_slice_in_dim(weights, start, block) * fresh
            return total + part @ _pairs(lax.dynamic_slice_in_dim(q, start, block)).T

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
def member_factor(shared: Basis, weights: Float[Array, " rows"]) -> Inexact[Array, "n n"]:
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
def _member_factor_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    return jax.jvp(_direct, (primals[0].table, primals[1]), (tangents[0].table, tangents[1]))
