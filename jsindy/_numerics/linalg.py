"""Triangular factors and masked least squares, safe in float32 and at any rank."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Inexact, PyTree

from jsindy._numerics import lapack
from jsindy._numerics.batching import batch_max
from jsindy._numerics.compilation import precise


def adjoint(a: Inexact[Array, "... m n"]) -> Inexact[Array, "... n m"]:
    return a.conj().mT


def squared(a: Inexact[Array, "..."]) -> Float[Array, "..."]:
    """|a|², with a gradient at zero."""
    return (a * a.conj()).real


def peaks(a: Inexact[Array, "m n"]) -> Float[Array, " n"]:
    """Each column's largest magnitude, or 1 for a zero column. No gradient flows through it."""
    peak = lax.stop_gradient(jnp.abs(a).max(axis=0))
    return jnp.where(peak == 0, 1, peak)


def column_norms(a: Inexact[Array, "m n"]) -> Float[Array, " n"]:
    """Each column's length, or 1 for a zero column, without overflow in the squares."""
    peak = peaks(a)
    total = squared(a / peak).sum(axis=0)
    return peak * jnp.sqrt(jnp.where(total == 0, 1, total))


def rank_tolerance(dtype: DTypeLike) -> float:
    """A unit column nearer than this to the span of others is taken to lie in it."""
    return float(jnp.finfo(dtype).eps) * (16 if jnp.finfo(dtype).bits <= 32 else 1024)


def _at_least_square(a: Array) -> Array:
    return jnp.pad(a, ((0, max(0, a.shape[1] - a.shape[0])), (0, 0)))


@jax.custom_jvp
def triangular_factor(a: Inexact[Array, "m n"]) -> Inexact[Array, "n n"]:
    """R with RᴴR = aᴴa.

    Its tangent is Qᴴ da. That moves RᴴR correctly at any rank, whereas the derivative of QR
    itself is infinite on exact data. The tangent is not triangular: use R only through RᴴR.
    """
    return lapack.qr_upper(_at_least_square(a))


@triangular_factor.defjvp
@precise
def _triangular_factor_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    q, r = lapack.qr(_at_least_square(primals[0]))
    return r, adjoint(q) @ _at_least_square(tangents[0])


class Fit(NamedTuple):
    """A least-squares answer on some of the columns."""

    coefficients: Inexact[Array, "targets terms"]
    kept: Bool[Array, " terms"]  # the columns asked for, less those that depend on earlier ones
    spread: Float[Array, " terms"]  # √diag (aᴴa)⁻¹ on the kept columns


def _solve_packed(width: int, a: Array, b: Array, mask: Array, tilt: Array | None) -> Fit:
    """Move the masked columns to the front of a matrix of `width` columns, and solve there."""
    place = jnp.cumsum(mask, dtype=jnp.int32) - 1
    order = (place < jnp.arange(width)[:, None]).sum(axis=1, dtype=jnp.int32)

    def packed(columns: Array) -> Array:
        return columns.take(order, axis=0, mode="fill", fill_value=0)

    r = triangular_factor(jnp.concatenate([packed(a.T), b.T]).T)
    upper, rhs = r[:width, :width], r[:width, width:]
    weak = jnp.abs(jnp.diagonal(upper)) < rank_tolerance(a.dtype)
    inverse = lapack.invert_upper(upper + jnp.diag(weak))
    rhs = jnp.where(weak[:, None], 0, rhs)
    if tilt is not None:
        rhs -= adjoint(inverse) @ packed(tilt[:, None])
    # Past the first weak pivot the diagonal says nothing, so columns leave one at a time.
    first_weak = weak & (jnp.cumsum(weak) == 1)
    spread = jnp.sqrt(squared(inverse).sum(axis=1))
    found = jnp.column_stack([inverse @ rhs, first_weak, spread]).T
    found = jnp.where(mask, found.take(place, axis=1, mode="clip"), 0)
    return Fit(found[:-2], mask & (found[-2] == 0), found[-1].real)


@functools.partial(jax.custom_jvp, nondiff_argnums=(4,))
def masked_lstsq(
    a: Inexact[Array, "m terms"],
    b: Inexact[Array, "m targets"],
    mask: Bool[Array, " terms"],
    tilt: Inexact[Array, " terms"] | None,
    sparse: bool,
) -> Fit:
    """Minimise ½‖aξ − b‖² + tiltᴴξ over the masked columns, which have unit length or less.

    A column that depends on earlier ones gets a zero. With `sparse`, a batch whose masks are all
    small is solved in a narrower matrix, at the price of compiling one solve for each width.
    """
    terms = a.shape[1]
    widths = [-(-terms // 2**k) for k in (3, 2, 1) if sparse and terms >= 5 * 2**k] + [terms]
    solves = [functools.partial(_solve_packed, width) for width in widths]

    def attempt(state: tuple[Fit, Array]) -> tuple[Fit, Array]:
        asked = state[0].kept
        branch = (batch_max(asked.sum()) > jnp.array(widths)).sum()
        fit = lax.switch(branch, solves, a, b, asked, tilt)
        return fit, (fit.kept != asked).any()

    empty = Fit(jnp.zeros((b.shape[1], terms), a.dtype), mask, jnp.zeros(terms, a.real.dtype))
    return lax.while_loop(lambda state: state[1], attempt, (empty, jnp.array(True)))[0]


@masked_lstsq.defjvp
@precise
def _masked_lstsq_jvp(sparse: bool, primals: PyTree, tangents: PyTree) -> tuple[Fit, Fit]:
    kept = masked_lstsq(*lax.stop_gradient(primals), sparse).kept

    def on_kept(a: Array, b: Array, tilt: Array | None) -> Fit:
        q, r = lapack.qr(jnp.concatenate([a * kept, jnp.diag(~kept).astype(a.dtype)]))
        inverse = lapack.invert_upper(r)
        rhs = adjoint(q[: len(a)]) @ b
        if tilt is not None:
            rhs -= adjoint(inverse) @ tilt[:, None]
        return Fit((inverse @ rhs).T * kept, kept, jnp.sqrt(squared(inverse).sum(axis=1)) * kept)

    (a, b, _, tilt), (da, db, _, dtilt) = primals, tangents
    return jax.jvp(on_kept, (a, b, tilt), (da, db, dtilt))


def weighted(table: Inexact[Array, "rows n"], weights: Float[Array, " rows"]) -> Array:
    """Each row times the root of its weight. A row of weight zero may hold anything."""
    used = (weights != 0)[:, None]
    return jnp.where(used, table, 0) * jnp.sqrt(jnp.where(used, weights[:, None], 1))


def or_infinite(error: Array) -> Array:
    """An error that is NaN, as a failed member's is, counts as the worst."""
    return jnp.where(jnp.isnan(error), jnp.inf, error)
