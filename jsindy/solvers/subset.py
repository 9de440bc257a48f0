"""Subset search by an information criterion: no threshold, and no units."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, ArrayLike, Bool, Float

from jsindy.linalg import adjoint, rank_tolerance, squared, triangular_factor
from jsindy.reduced import Reduced
from jsindy.solvers.base import Solution, Solver
from jsindy.solvers.refit import carried, refit
from jsindy.tracing import hyperparameter


class Moves(NamedTuple):
    """What each single move would do to the squared residual. An impossible one costs infinity."""

    residual: Float[Array, ""]
    drop: Float[Array, " columns"]  # −∞ for a term that depends on the others
    add: Float[Array, " columns"]
    swap: Float[Array, "leaving entering"]
    coefficients: Array


def moves(a: Array, b: Array, support: Bool[Array, " columns"], allowed: Array) -> Moves:
    """Price every drop, add and swap from one QR with the support first. Columns have length 1."""
    size, tolerance = len(support), rank_tolerance(a.dtype)
    place = jnp.where(support, jnp.cumsum(support), support.sum() + jnp.cumsum(~support)) - 1
    order = jnp.zeros(size, int).at[place].set(jnp.arange(size))
    r = triangular_factor(jnp.column_stack([a[:, order], b]))
    inside = jnp.arange(size + 1) < support.sum()
    rest, inside = jnp.where(inside[:, None], 0, r), inside[:-1]
    weak = inside & (jnp.abs(jnp.diagonal(r)[:-1]) < tolerance)
    sound = inside & ~weak
    upper = jnp.where(sound[:, None] & sound, r[:-1, :-1], jnp.eye(size, dtype=a.dtype))
    inverse = solve_triangular(upper, jnp.eye(size, dtype=a.dtype))
    solved = inverse @ (r[:-1] * sound[:, None])
    # Dropping a term frees one direction. These are the columns' and b's parts along it.
    freed = solved / jnp.sqrt(squared(inverse).sum(axis=1, keepdims=True))
    freed, score = freed[:, :-1], freed[:, -1:]
    left, pull = squared(rest).sum(axis=0), adjoint(rest[:, :-1]) @ rest[:, -1]

    def gain(pull: Array, length: Array, possible: Array) -> Array:
        return jnp.where(possible & (length > 4 * tolerance**2), -squared(pull) / length, jnp.inf)

    outside = ~inside & allowed[order]
    drop = jnp.where(inside, squared(score[:, 0]), jnp.inf)
    swap = drop[:, None] + gain(pull + freed.conj() * score, left[:-1] + squared(freed), outside)
    drop = jnp.where(weak & (jnp.cumsum(weak) == 1), -jnp.inf, drop)
    add = gain(pull, left[:-1], outside)
    return Moves(left[-1], drop[place], add[place], swap[place][:, place], solved[place, -1])


def _descend(
    a: Array, b: Array, start: Array, allowed: Array, required: Array, price: Array
) -> tuple[Array, Array]:
    """A support that no single move improves, and its cost: residual + price × terms."""
    places = jnp.arange(len(start))

    def step(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        support, _, _, count = state
        table = moves(a, b, support, allowed)
        drop = jnp.where(required & (table.drop > -jnp.inf), jnp.inf, table.drop)
        swap = jnp.where(required[:, None], jnp.inf, table.swap)
        leaving, entering = jnp.divmod(swap.argmin(), len(places))
        # Where many terms are idle, the idlest eighth go at once.
        rank = (drop[:, None] > drop).sum(axis=1)
        batch = (rank < (drop < price).sum() // 8) & (drop.min() > -jnp.inf) & (count < len(places))
        new = jnp.select(
            [drop.min() < price, table.add.min() < -1.001 * price, swap.min() < -1e-3 * price],
            [
                support & (places != drop.argmin()) & ~batch,
                support | (places == table.add.argmin()),
                (support & (places != leaving)) | (places == entering),
            ],
            support,
        )
        return new, table.residual + price * support.sum(), (new != support).any(), count + 1

    state = (start | required) & allowed, price, jnp.array(True), jnp.array(0)
    return lax.while_loop(lambda s: s[2] & (s[3] < 3 * len(places) + 30), step, state)[:2]


def noise_variance(reduced: Reduced, full: Solution) -> Float[Array, " targets"]:
    """Of a row: what the fit on all terms leaves, but no less than is known or round-off gives."""
    spare = jnp.maximum(reduced.rows - (full.coefficients != 0).sum(axis=1), 1)
    variance = reduced.squared_residuals(full.coefficients) / spare.astype(reduced.rows.dtype)
    rounding = rank_tolerance(variance.dtype) ** 2 / 16 * squared(reduced.targets).sum(axis=0)
    variance = jnp.maximum(variance, rounding)
    return variance if reduced.variance is None else jnp.maximum(variance, reduced.variance)


def default_penalty(reduced: Reduced) -> Float[Array, ""]:
    """The extended BIC's price of a term, log rows + 2 log candidates, doubled.

    Doubled, because noise in the terms themselves gives χ² a heavier tail than the BIC assumes.
    """
    candidates = reduced.cast(jnp.maximum(reduced.allowed.sum(axis=1).max(), 1))
    return 2 * (jnp.log(reduced.rows) + 2 * jnp.log(candidates))


class BestSubset(Solver):
    """Minimise χ² + penalty × terms, by dropping, adding and swapping terms.

    It is the solver of `fit` and `ensemble` when they are given none. It searches from all terms
    and from none, and keeps the better end.

    Args:
        penalty: The price of a term in χ². By default 2(log rows + 2 log candidates).
    """

    penalty: Array | None
    needs_more_rows_than_terms: ClassVar[bool] = True

    def __init__(self, penalty: ArrayLike | None = None) -> None:
        self.penalty = None if penalty is None else hyperparameter("penalty", penalty)

    def price(self, reduced: Reduced, full: Solution) -> Float[Array, " targets"]:
        """What a term must take off each target's squared residual."""
        penalty = default_penalty(reduced) if self.penalty is None else reduced.cast(self.penalty)
        return penalty * noise_variance(reduced, full)

    def solve(self, reduced: Reduced) -> Solution:
        frozen = lax.stop_gradient(reduced)
        full = refit(frozen.replace(signs=None, equalities=None))
        starts = [full.coefficients != 0, frozen.required]
        support = search(
            frozen,
            lax.stop_gradient(self.price(frozen, full)),
            jnp.stack(starts if frozen.guess is None else [frozen.guess]),
        )
        found = refit(reduced, support)
        status = jnp.maximum(found.status, carried(full.status))
        return Solution(found.coefficients, status, found.spread, True)


def search(reduced: Reduced, price: Array, starts: Array) -> Bool[Array, "targets columns"]:
    """For each target, the best support reached from any of the starts."""
    a = reduced.features / reduced.scale

    def one_target(b: Array, starts: Array, allowed: Array, required: Array, price: Array) -> Array:
        supports, costs = jax.vmap(lambda start: _descend(a, b, start, allowed, required, price))(
            starts
        )
        return supports[costs.argmin()]

    allowed = jnp.broadcast_to(reduced.allowed, reduced.required.shape)
    return jax.vmap(one_target, (1, 1, 0, 0, 0))(
        reduced.targets, starts, allowed, reduced.required, price
    )
