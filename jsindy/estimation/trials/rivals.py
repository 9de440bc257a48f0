"""The models next to a fitted one: with another term, or with coefficients within their errors."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Inexact, Int

from jsindy._numerics import lapack
from jsindy.core import Model, Reduced, lay_out
from jsindy.solvers.subset import Moves, moves, net, prices

RIVALS, _CHANGES = 3, 16
TIE = 5.0  # in χ²: odds of about twelve to one
# Of a term's χ². Two terms that close differ by 0.03%, as quadrature error can make them.
_ALIKE = 1e-7


class Rivals(NamedTuple):
    """See `Report` and `Verdict`."""

    evidence: Float[Array, "equations terms"]
    moves: Int[Array, "rivals 2"]
    costs: Float[Array, " rivals"]
    tie: Int[Array, "2"]


def best_moves(table: Moves, required: Array, count: int) -> tuple[Int[Array, "count 2"], Array]:
    """The cheapest moves, as the column dropped and the column added, or −1; and their costs."""
    costs = jnp.block([[table.swap, table.drop[:, None]], [table.add, jnp.array([jnp.inf])]])
    costs = jnp.where(jnp.isnan(costs) | jnp.append(required, False)[:, None], jnp.inf, costs)
    gains, picks = lax.top_k(-jnp.pad(costs.ravel(), (0, count), constant_values=jnp.inf), count)
    picks = jnp.stack(jnp.divmod(picks, len(costs)), axis=1)
    return jnp.where(picks < len(required), picks, -1), -gains


def rivals(reduced: Reduced, model: Model, unit: Float[Array, ""], alike: float = _ALIKE) -> Rivals:
    """For coupled, priced rows on which `unit` of squared residual is 1 in χ².

    A swap that costs less than the share `alike` of a term's evidence counts as free.
    """
    # A term of fixed value is off the targets already, and is not allowed.
    support = lay_out(model.support, reduced.targets, reduced.places)[0] & reduced.allowed[0]
    table = moves(
        reduced.features / reduced.scale, reduced.targets[:, 0], support, reduced.allowed[0]
    )
    evidence = jnp.nan_to_num(jnp.where(support, table.drop, -table.add), neginf=0)
    changes = net(table, support, prices(reduced)[0])
    places = jnp.arange(len(support)) if reduced.places is None else reduced.places

    def best(table: Moves, count: int) -> tuple[Array, Array]:
        picks, costs = best_moves(table, reduced.required[0], count)
        return jnp.append(places, -1)[picks], costs

    swaps = changes.swap - jnp.clip(table.swap, 0, alike * evidence[:, None])
    equation = places // len(model.terms)
    swaps = jnp.where(equation[:, None] == equation, swaps, jnp.inf)
    never = jnp.full_like(changes.add, jnp.inf)
    pair, cost = best(changes._replace(drop=never, add=never, swap=swaps), 1)
    tie = jnp.where(cost[0] < TIE * unit, pair[0], -1)
    return Rivals(reduced.per_term(evidence[None]), *best(changes, RIVALS), tie)


def changes(reduced: Reduced, model: Model) -> Inexact[Array, "changes equations terms"]:
    """Changes to the coefficients whose outer products add up to their covariance.

    That is exact for up to `_CHANGES` terms. Further ones share a change, with random signs.
    """
    errors = lay_out(jnp.asarray(model.standard_errors), reduced.targets, reduced.places)[0]
    free, a = errors > 0, reduced.features / reduced.scale
    root = lapack.invert_upper(lapack.qr_upper(jnp.vstack([a * free, jnp.diag(~free)])))
    root *= (errors / jnp.linalg.norm(root, axis=1))[:, None]
    signs = np.random.default_rng(0).choice([-1, 1], len(free))
    mixing = (jnp.cumsum(free) % _CHANGES == jnp.arange(_CHANGES)[:, None]) * free * signs
    return jax.vmap(reduced.per_term)((mixing.astype(root.dtype) @ root.T)[:, None])
