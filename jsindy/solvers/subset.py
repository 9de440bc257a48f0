"""Subset search by an information criterion: no threshold, and no units."""

import functools
import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from jsindy._numerics import (
    adjoint,
    chunk_size,
    chunked_map,
    hyperparameter,
    lapack,
    rank_tolerance,
    squared,
    triangular_factor,
)
from jsindy.core import Reduced, Status, flag
from jsindy.solvers.base import Solution, Solver
from jsindy.solvers.refit import refit


class Moves(NamedTuple):
    """What each single move would do to the squared residual. An impossible one costs infinity."""

    residual: Float[Array, ""]
    drop: Float[Array, " columns"]  # −∞ for a term that depends on the others
    add: Float[Array, " columns"]
    swap: Float[Array, "leaving entering"]
    rising: Bool[Array, "leaving+1 entering"]  # whether a coefficient is positive; last, as it is


def moves(
    a: Array, b: Array, support: Bool[Array, " columns"], allowed: Array, reach: Array | None = None
) -> Moves:
    """Price every drop, add and swap from one QR with the support first. Columns have length 1.

    Where the rows include a Gaussian prior of deviation `reach`, its Occam factor is counted too.
    """
    size, tolerance = len(support), rank_tolerance(a.dtype)
    place = jnp.where(support, jnp.cumsum(support), support.sum() + jnp.cumsum(~support)) - 1
    order = jnp.zeros(size, int).at[place].set(jnp.arange(size))
    r = triangular_factor(jnp.column_stack([a[:, order], b]))
    inside = jnp.arange(size + 1) < support.sum()
    rest, inside = jnp.where(inside[:, None], 0, r), inside[:-1]
    weak = inside & (jnp.abs(jnp.diagonal(r)[:-1]) < tolerance)
    sound = inside & ~weak
    upper = jnp.where(sound[:, None] & sound, r[:-1, :-1], jnp.eye(size, dtype=a.dtype))
    inverse = lapack.invert_upper(upper)
    solved = inverse @ (r[:-1] * sound[:, None])
    # Dropping a term frees one direction. These are the columns' and b's parts along it.
    variances = squared(inverse).sum(axis=1)
    freed = solved / jnp.sqrt(variances[:, None])
    freed, score = freed[:, :-1], freed[:, -1:]
    left, pull = squared(rest).sum(axis=0), adjoint(rest[:, :-1]) @ rest[:, -1]

    def occam(length: Array) -> Array:
        return jnp.zeros((), length.dtype) if reach is None else jnp.log(length * reach[order] ** 2)

    def gain(pull: Array, length: Array) -> Array:
        possible = ~inside & allowed[order] & (length > 4 * tolerance**2)
        return jnp.where(possible, occam(length) - squared(pull) / length, jnp.inf)

    drop = jnp.where(inside, squared(score[:, 0]) - occam(1 / variances), jnp.inf)
    swapped = pull + freed.conj() * score
    swap = drop[:, None] + gain(swapped, left[:-1] + squared(freed))
    drop = jnp.where(weak & (jnp.cumsum(weak) == 1), -jnp.inf, drop)
    total = left[-1] + jnp.where(sound, occam(squared(jnp.diagonal(upper))), 0).sum()
    rising = jnp.vstack([swapped[place], jnp.where(inside, solved[:, -1], pull)]).real[:, place] > 0
    return Moves(total, drop[place], gain(pull, left[:-1])[place], swap[place].T[place].T, rising)


def net(table: Moves, support: Array, price: Float[Array, "#leaving+1 columns"]) -> Moves:
    """What each move would do to the cost: the squared residual plus the terms' prices.

    A price may depend on the move, as `rising` does.
    """
    entering, own = (price, price) if price.ndim == 1 else (price[:-1], price[-1])
    return table._replace(
        residual=table.residual + (own * support).sum(),
        drop=table.drop - own,
        add=table.add + own,
        swap=table.swap + entering - own[:, None],
    )


class Search(NamedTuple):
    support: Array
    cost: Array
    dependent: Array  # whether a term was found to depend on others
    moving: Array
    steps: Array


def local_search(
    costs: Callable[[Array], Moves], required: Array, slack: Array, start: Array, wanted: Array
) -> Search:
    """Move until no single move lowers the cost by `slack`. One not `wanted` costs infinity."""
    places, slack = jnp.arange(len(start)), -slack

    def step(state: Search) -> Search:
        support = state.support
        table = costs(support)
        dependent = table.drop.min() == -jnp.inf
        drop = jnp.where(required & ~dependent, jnp.inf, table.drop)
        swap = jnp.where(required[:, None], jnp.inf, table.swap)
        leaving = swap.min(axis=1).argmin()
        entering = swap[leaving].argmin()
        # Where many terms are idle, the idlest eighth go at once.
        rank = (drop[:, None] > drop).sum(axis=1)
        batch = (rank < (drop < 0).sum() // 8) & ~dependent & (state.steps < len(places))
        new = jnp.select(
            [drop.min() <= 0, table.add.min() < slack, swap[leaving, entering] < slack],
            [
                support & (places != drop.argmin()) & ~batch,
                support | (places == table.add.argmin()),
                (support & (places != leaving)) | (places == entering),
            ],
            support,
        )
        moving = (new != support).any()
        return Search(new, table.residual, state.dependent | dependent, moving, state.steps + 1)

    first = Search(start, slack + jnp.inf, jnp.array(False), wanted, jnp.array(0))
    return lax.while_loop(lambda s: s.moving & (s.steps < 3 * len(places) + 30), step, first)


def noise_variance(reduced: Reduced, full: Solution) -> Float[Array, " targets"]:
    """Of a row: what the fit on all terms leaves, but no less than round-off could explain."""
    spare = jnp.maximum(reduced.rows - reduced.cast((full.coefficients != 0).sum(axis=1)), 1)
    rounding = rank_tolerance(spare.dtype) ** 2 / 16 * squared(reduced.targets).sum(axis=0)
    return jnp.maximum(reduced.squared_residuals(full.coefficients) / spare, rounding)


def default_penalty(reduced: Reduced) -> Float[Array, ""]:
    """The extended BIC's price of a term in χ², log rows + 2 log candidates, doubled.

    Doubled, because noise in the terms themselves gives χ² a heavier tail than the BIC assumes.
    """
    return 2 * (jnp.log(reduced.rows) + 2 * math.log(reduced.features.shape[1]))


def prices(reduced: Reduced, penalty: Array | None = None) -> Float[Array, "targets columns"]:
    """What each term must take off the squared residual, if it costs `penalty` in χ²."""
    if penalty is None and reduced.prices is not None:
        return reduced.prices
    full = refit(reduced.replace(signs=None, equalities=None))
    penalty = default_penalty(reduced) if penalty is None else reduced.cast(penalty)
    price = penalty * noise_variance(reduced, full)
    return jnp.broadcast_to(price[:, None], reduced.required.shape)


class BestSubset(Solver):
    """Minimise ‖y − Θξ‖²/σ² + penalty × terms, by dropping, adding and swapping terms.

    The first part is χ², with σ² the noise's variance. It is the solver of `fit` and `ensemble`
    when they are given none. It searches from all terms and from none, and keeps the better end.

    Args:
        penalty: The price of a term in χ². By default it comes from the data: see `whiten`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> y = 3 * t + 0.01 * np.random.default_rng(0).standard_normal(100)
        >>> result = js.lstsq(np.column_stack([t**0, t, t**2]), y, js.BestSubset())
        >>> print(np.array(result.coefficients).round(2))
        [[0. 3. 0.]]
    """

    penalty: Array | None
    needs_more_rows_than_terms: ClassVar[bool] = True

    def __init__(self, penalty: ArrayLike | None = None) -> None:
        self.penalty = None if penalty is None else hyperparameter("penalty", penalty)

    @property
    def uses_prices(self) -> bool:
        return True

    def solve(self, reduced: Reduced) -> Solution:
        frozen, penalty = lax.stop_gradient((reduced, self.penalty))
        a = frozen.features / frozen.scale
        allowed = jnp.broadcast_to(frozen.allowed, frozen.required.shape)
        starts = jnp.stack([allowed, frozen.required]) if frozen.starts is None else frozen.starts

        def best(
            b: Array, starts: Array, allowed: Array, required: Array, price: Array
        ) -> tuple[Array, Array]:
            starts = (starts | required) & allowed
            first = ~jnp.tril((starts[:, None] == starts).all(axis=2), -1).any(axis=1)
            # One by one, no search waits for a longer one.
            search = functools.partial(
                local_search,
                lambda support: net(moves(a, b, support, allowed), support, price),
                required,
                1e-3 * price.min(),
            )
            ends = chunked_map(lambda each: search(*each), (starts, first), chunk_size(1, 1))
            return ends.support[ends.cost.argmin()], ends.dependent.any()

        support, dependent = jax.vmap(best, (1, 1, 0, 0, 0))(
            frozen.targets, starts, allowed, frozen.required, prices(frozen, penalty)
        )
        return refit(reduced, support).flagged(flag(dependent, Status.NOT_UNIQUE))
