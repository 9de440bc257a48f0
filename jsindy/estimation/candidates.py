"""For a wide problem, the terms that are worth whitening."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jsindy._numerics import column_norms, squared, triangular_factor
from jsindy.core import Problem
from jsindy.solvers.greedy import forward_order
from jsindy.solvers.solve import reduce_rows

_MOST_COLUMNS, _LEAST_PER_EQUATION = 320, 16
_DEPTH = 4  # One equation may take this many times its even share.
_MORE_THAN_NOISE = 4.0  # an F ratio; it is under 1 for the leavings of a greedy search
_NEGLIGIBLE = 1e-6  # of a left side's square: quadrature error on clean data reaches that


class Candidates(NamedTuple):
    places: Int[Array, " columns"] | None  # among the flattened coefficients; None for all
    crowded: Bool[Array, " equations"] | None  # whether terms left out explain more than noise


def candidates(problem: Problem) -> Candidates:
    """Each equation's most promising terms on the plain rows, by a forward search.

    Half of the columns are shared evenly. The rest go to the equations with most left to explain.
    """
    system = problem.system
    equations, terms = system.shape
    even = max(_MOST_COLUMNS // equations, _LEAST_PER_EQUATION)
    if terms <= 2 * even:
        return Candidates(None, None)
    reduced = reduce_rows(problem.replace(system=system.without_prior()))
    a, depth = reduced.features / reduced.scale, min(terms, _DEPTH * even)
    allowed = jnp.broadcast_to(reduced.allowed, system.shape)
    needed = jnp.asarray(system.prior.never_dropped(system.shape))

    def search(b: Array, allowed: Array, first: Array) -> tuple[Array, Array, Array]:
        """The order, the squared residual after each count of terms, and that after all."""
        order = forward_order(a, b, allowed, first, depth)
        gains = squared(triangular_factor(jnp.column_stack([a[:, order], b]))[:, -1])
        return order, jnp.cumsum(gains[::-1])[::-1], squared(b[terms:]).sum()

    targets = reduced.targets / column_norms(reduced.targets)
    order, left, least = jax.vmap(search)(targets.T, allowed, needed)
    merit = left[:, :-1] / (least[:, None] + _NEGLIGIBLE**2)
    merit = jnp.where(jnp.take_along_axis(allowed, order, axis=1), merit, 0)
    assured = jnp.arange(depth) < jnp.maximum(needed.sum(axis=1, keepdims=True), even // 2)
    _, picks = jax.lax.top_k(jnp.where(assured, jnp.inf, merit).ravel(), equations * even)
    counts = jnp.bincount(picks // depth, length=equations)
    spare = reduced.cast(jnp.maximum(allowed.sum(axis=1) - counts, 0))
    chance = _MORE_THAN_NOISE * least * spare / jnp.maximum(reduced.rows - terms, 1)
    crowded = (left[jnp.arange(equations), counts] - least > chance + _NEGLIGIBLE) & (spare > 0)
    places = (order + terms * jnp.arange(equations)[:, None]).ravel()[picks]
    return Candidates(jnp.sort(places), crowded)
