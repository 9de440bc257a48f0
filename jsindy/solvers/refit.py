"""Least squares on chosen terms, under whatever is known of the coefficients."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact

from jsindy._numerics import (
    Fit,
    chunk_size,
    chunked_map,
    column_norms,
    lapack,
    masked_lstsq,
    rank_tolerance,
)
from jsindy._numerics import equalities as linear
from jsindy.core import Reduced, Status, flag
from jsindy.solvers.active_set import active_set
from jsindy.solvers.base import Solution

_FEW_COLUMNS = 40
WORST_ROUNDING = 0.02  # the relative error that round-off may put in a coefficient


def refit(
    reduced: Reduced,
    support: Bool[Array, "targets columns"] | None = None,
    l1: Float[Array, "targets columns"] | None = None,
    *,
    narrow: bool = False,
) -> Solution:
    """Minimise ½‖Θξ − y‖² + Σ l1ⱼ|ξⱼ| on `support`, which defaults to all allowed terms.

    Required terms join the support, and known signs and equalities hold. A term that depends on
    earlier ones gets a zero, with the status NOT_UNIQUE. The result is differentiable.
    `narrow` is for inner loops: it solves small supports faster, and compiles more slowly.

    Returns:
        A `Solution`, with coefficients and spread over (targets, columns).

    Examples:
        >>> reduced = js.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5]).reduced
        >>> mean = js.solvers.refit(reduced, jnp.array([[True, False]]))
        >>> print(np.array(mean.coefficients).round(3))
        [[3. 0.]]
    """
    scale, layout = reduced.scale, reduced.required.shape
    a, mask = reduced.features / scale, reduced.allowed
    narrow = narrow and (not reduced.alone or len(scale) > _FEW_COLUMNS)
    if support is not None:
        mask = (support | reduced.required) & mask
    equalities = reduced.equalities and linear.rescale(reduced.equalities, scale)
    if equalities:
        mask |= linear.needed_terms(equalities, mask[0]) & reduced.allowed

    def solve(a: Array, b: Array, mask: Array, tilt: Array | None) -> Fit:
        if equalities:
            return linear.equality_lstsq(a, b, mask, tilt, equalities)
        return masked_lstsq(a, b, mask, tilt, narrow)

    def one_target(b: Array, mask: Array, signs: Array, l1: Array) -> tuple[Fit, Array]:
        if not bounded:
            fit = solve(a, b[:, None], mask, None)
            return fit, flag(fit.kept != mask, Status.NOT_UNIQUE)
        a0, b0, l0 = lax.stop_gradient((a, b, l1))

        def descent(active: Array, tilt: Array, coefficients: Array) -> Array:
            slope = a0.T @ (b0 - a0 @ coefficients) - tilt * active
            return linear.free_gradient(equalities, active, slope) if equalities else slope

        def trial(active: Array, tilt: Array) -> Fit:
            return solve(a0, b0[:, None], active, tilt)

        start = (equalities[0] != 0).any(axis=0) if equalities else None
        found = active_set(trial, descent, mask, start, signs, l0, column_norms(b0[:, None])[0])
        fit = solve(a, b[:, None], found.active, l1 * found.direction)
        return fit, flag(~found.done, Status.NOT_CONVERGED)

    bounded = reduced.signs is not None or l1 is not None
    if bounded and jnp.iscomplexobj(a):
        raise ValueError("Signs and L1 penalties need real data, but these are complex.")
    if len(mask) == 1 and not bounded:
        fit = solve(a, reduced.targets, mask[0], None)
        status = flag(fit.kept != mask[0], Status.NOT_UNIQUE)
    else:
        zeros = jnp.zeros(layout, scale.dtype)
        signs = zeros if reduced.signs is None else reduced.signs
        penalties = zeros if l1 is None else l1 / scale
        each = reduced.targets.T, jnp.broadcast_to(mask, layout), signs, penalties
        # One by one, no target's search waits for a longer one.
        together = chunk_size(1, 1) if bounded else layout[0]
        fit, statuses = chunked_map(lambda own: one_target(*own), each, together)
        status = statuses.max()
    coefficients = fit.coefficients.reshape(layout)
    if equalities:
        coefficients = linear.project(equalities, coefficients[0] != 0, coefficients[0])[None]
        unmet = linear.violated(equalities, coefficients[0])
        status = jnp.maximum(status, flag(unmet, Status.NO_SOLUTION))
    # On unit columns the spread is within a factor √terms of the condition number.
    rounding = fit.spread * jnp.finfo(scale.dtype).eps
    status = jnp.maximum(status, flag(rounding > WORST_ROUNDING, Status.ILL_CONDITIONED))
    spread = jnp.broadcast_to(fit.spread / scale, layout)
    return Solution(coefficients / scale, status, spread, True)


def direct(reduced: Reduced) -> Inexact[Array, "targets columns"] | None:
    """Least squares by one triangular solve, infinite unless all terms are allowed and independent.

    None where the rows are not a bare factor. It has no correct gradient.
    """
    rows, columns = reduced.features.shape
    bare = rows == columns + reduced.targets.shape[1]
    if not bare or reduced.signs is not None or reduced.equalities:
        return None
    upper = reduced.features[:columns]
    sound = jnp.abs(jnp.diagonal(upper)) >= rank_tolerance(upper.dtype) * reduced.scale
    solved = lapack.solve_upper(upper, reduced.targets[:columns]).T
    return jnp.where((sound & reduced.allowed).all(), solved, jnp.inf)


def rank_status(status: ArrayLike) -> Array:
    """What an intermediate solve's status says of the final answer."""
    return flag(status == Status.NOT_UNIQUE.value, Status.NOT_UNIQUE)


def finish(reduced: Reduced, penalised: Reduced, support: Array, unbias: bool) -> Solution:
    """The last fit on the chosen terms. It has standard errors only if it has no penalty."""
    if unbias or penalised is reduced:
        return refit(reduced, support)
    return refit(penalised, support).replace(spread=None)


def unbiased(reduced: Reduced, shrunk: Solution) -> Solution:
    """Plain least squares on the terms that a penalised fit chose."""
    return refit(reduced, shrunk.coefficients != 0).flagged(shrunk.status)
