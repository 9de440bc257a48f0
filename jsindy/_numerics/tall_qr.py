"""The QR factors of a tall table, by blocks of rows (Demmel, Grigori, Hoemmen and Langou, 2012)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Inexact

from jsindy._numerics import lapack
from jsindy._numerics.batching import in_turn
from jsindy._numerics.compilation import precise
from jsindy._numerics.linalg import adjoint, peaks

# Past this OpenBLAS wakes its threads, whose spinning then slows XLA's. On two cores a table of
# 5,000 × 13 takes 0.5 ms in blocks, and 4 ms whole.
_BLOCK_ENTRIES = 8192


def _blocked_qr(table: Array) -> tuple[Array, Array]:
    rows, columns = table.shape
    length = _BLOCK_ENTRIES // columns
    if rows <= length or length < 2 * columns:
        return lapack.qr(jnp.pad(table, ((0, max(0, columns - rows)), (0, 0))))
    count = -(-rows // length)
    blocks = jnp.pad(table, ((0, -rows % count), (0, 0))).reshape(count, -1, columns)
    inner, factors = jax.vmap(lapack.qr)(blocks)
    # Like rows of the factors go together, so that LAPACK skips their leading zeros.
    outer, r = _blocked_qr(factors.swapaxes(0, 1).reshape(-1, columns))
    outer = outer.reshape(columns, count, columns).swapaxes(0, 1)
    return (inner @ outer).reshape(-1, columns)[:rows], r


def tall_qr(table: Inexact[Array, "rows n"]) -> tuple[Array, Array]:
    """Q and R, with at least n rows. A compiled program that ignores Q does not form it."""
    peak = peaks(table)
    q, r = _blocked_qr(table / peak)
    return q, r * peak


@jax.custom_jvp
def factor(table: Inexact[Array, "rows n"]) -> Inexact[Array, "n n"]:
    """`triangular_factor` of a tall table, whatever the sizes of its columns."""
    return in_turn(lambda table: tall_qr(table)[1])(table)


@factor.defjvp
@precise
def _factor_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    q, r = tall_qr(primals[0])
    return r, adjoint(q[: len(tangents[0])]) @ tangents[0]
