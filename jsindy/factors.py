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
from jsindy.batching import batch_max, chunked_map, in_turn
from jsindy.linalg import adjoint, peaks, triangular_factor
from jsindy.problem import weighted
from jsindy.tracing import precise, unless_differentiated

_BLOCK_ENTRIES = 8192  # Past this OpenBLAS wakes its threads, whose spinning then slows XLA's.
_MOST_FOLDS = 32
_MOST_PAIR_ENTRIES = 2**25
_WEAKEST_PIVOT = 0.03  # of the strongest: L may lose the square of this in accuracy


def _blocks(table: Array) -> Array | None:
    """A tall, narrow table as blocks of rows."""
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


def _swept_factor(table: Array, peak: Array) -> Array:
    """Of `table / peak`, by folding one block after another into the factor, with no copy.

    The factor goes under the block, where LAPACK skips its zeros. Round-off grows with the number
    of folds, so a long table is swept in parts, and their factors in turn.
    """
    (rows, columns), length = table.shape, _BLOCK_ENTRIES // table.shape[1]
    if rows <= length:
        return triangular_factor(table / peak)
    parts = -(-rows // (length * _MOST_FOLDS))
    folds = -(-rows // (length * parts))
    length = -(-rows // (folds * parts))

    def fold(r: Array, index: Array) -> tuple[Array, None]:
        block = jnp.where(_fresh(index, length, rows)[:, None], _block(table, index, length), 0)
        return lapack.qr_upper(jnp.concatenate([block / peak, r])), None

    def sweep(indices: Array) -> Array:
        return lax.scan(fold, jnp.zeros((columns, columns), table.dtype), indices)[0]

    factors = chunked_map(sweep, jnp.arange(parts * folds).reshape(parts, folds), 1)
    return factors[0] if parts == 1 else _swept_factor(factors.reshape(-1, columns), peak**0)


def _block(table: Array, index: Array, length: int) -> Array:
    """Consecutive rows. A block that would pass the end is moved back, to rows not all `_fresh`."""
    return lax.dynamic_slice_in_dim(table, index * length, length)


def _fresh(index: Array, length: int, rows: int) -> Array:
    return jnp.arange(length) >= (index + 1) * length - rows


def factor(table: Inexact[Array, "rows n"]) -> Inexact[Array, "n n"]:
    """The table's triangular factor, whatever the sizes of its columns."""
    peak = peaks(table)
    if jax.default_backend() != "cpu" or 2 * table.shape[1] ** 2 > _BLOCK_ENTRIES:
        return _tall_factor(table / peak) * peak
    swept = in_turn(_swept_factor)(lax.stop_gradient(table), peak)
    return unless_differentiated(swept, _tall_factor, table / peak) * peak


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
