"""Greedy paths through the terms: forward (FROLS) and backward (SSR)."""

import abc
from typing import ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int

from jsindy._numerics import (
    adjoint,
    hyperparameter,
    masked_lstsq,
    rank_tolerance,
    squared,
    triangular_factor,
    unless_zero,
)
from jsindy.core import Reduced
from jsindy.solvers.base import Numbers, Solution, Solver
from jsindy.solvers.refit import finish
from jsindy.solvers.subset import prices


def forward_order(
    a: Array, b: Array, allowed: Bool[Array, " columns"], first: Bool[Array, " columns"], steps: int
) -> Int[Array, " steps"]:
    """Columns of length 1, in the order in which each takes most off the residual.

    Those in `first` lead, and those that depend on earlier ones or are not allowed come last.
    """

    def pick(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        rest, taken = state
        length = squared(rest[:, :-1]).sum(axis=0)
        useful = allowed & (length > 4 * rank_tolerance(a.dtype) ** 2)
        gain = squared(adjoint(rest[:, :-1]) @ rest[:, -1]) / length
        gain = jnp.where(first, jnp.inf, jnp.where(useful, gain, -1))
        best = jnp.where(taken, -2, gain).argmax()
        direction = jnp.where(useful[best], rest[:, best] * lax.rsqrt(length[best]), 0)
        rest -= jnp.outer(direction, direction.conj() @ rest)
        return (rest, taken.at[best].set(True)), best

    return lax.scan(pick, (jnp.column_stack([a, b]), jnp.zeros_like(allowed)), length=steps)[1]


def backward_order(
    a: Array, b: Array, allowed: Array, required: Array, scale: Array | None = None
) -> Int[Array, " columns"]:
    """Columns of length 1, from the last to be dropped to the first.

    Each drop is the one that raises the residual least or, given `scale`, the smallest coefficient.
    """

    def drop(present: Array, _: None) -> tuple[Array, Array]:
        fit = masked_lstsq(a, b[:, None], present & allowed, None, False)
        worth = jnp.abs(fit.coefficients[0]) / (fit.spread if scale is None else scale)
        worth = jnp.where(required, jnp.finfo(worth.dtype).max, jnp.where(fit.kept, worth, -1))
        worst = jnp.where(present, worth, jnp.inf).argmin()
        return present.at[worst].set(False), worst

    return lax.scan(drop, jnp.ones_like(allowed), length=len(allowed))[1][::-1]


class _Greedy(Solver):
    terms: Array | None
    ridge: Array | None
    unbias: bool = eqx.field(static=True)
    needs_more_rows_than_terms: ClassVar[bool] = True

    def __init__(
        self, terms: Numbers | None = None, ridge: ArrayLike = 0.0, *, unbias: bool = True
    ) -> None:
        self.terms = None if terms is None else hyperparameter("terms", terms)
        self.ridge, self.unbias = unless_zero("ridge", ridge), unbias

    @property
    def uses_prices(self) -> bool:
        return self.terms is None

    @abc.abstractmethod
    def order(self, a: Array, b: Array, allowed: Array, required: Array, scale: Array) -> Array:
        """One target's columns, from the last to go to the first."""

    def solve(self, reduced: Reduced) -> Solution:
        penalised = reduced if self.ridge is None else reduced.with_ridge(self.ridge)
        frozen = lax.stop_gradient(penalised)
        a, allowed = frozen.features / frozen.scale, frozen.allowed & jnp.ones_like(frozen.required)
        order = jax.vmap(self.order, (None, 0, 0, 0, None))
        orders = order(a, frozen.targets.T, allowed, frozen.required & allowed, frozen.scale)
        if self.terms is None:
            cheapest = jax.vmap(lambda *each: self.cheapest(a, *each))
            support = cheapest(frozen.targets.T, orders, prices(frozen), allowed, frozen.required)
        else:
            ranks = jnp.argsort(orders, axis=1)
            # Coupled equations share one path, but each has its own count.
            merit = reduced.per_term(ranks.shape[1] - ranks)
            ahead = (merit[:, None, :] > merit[:, :, None]).sum(axis=2)
            support = reduced.per_coefficient(ahead < jnp.reshape(self.terms, (-1, 1))) != 0
        return finish(reduced, penalised, support, self.unbias)

    def cheapest(
        self, a: Array, b: Array, order: Array, price: Array, allowed: Array, required: Array
    ) -> Array:
        """The leading columns that give the least residual plus prices."""
        gains = squared(triangular_factor(jnp.column_stack([a[:, order], b]))[:-1, -1])
        # Summed from the far end, so that the first terms' large gains cost no digits.
        losses = jnp.cumsum((gains * allowed[order] - price[order])[::-1])[::-1]
        return jnp.argsort(order) < jnp.append(losses, 0).argmin()


class FROLS(_Greedy):
    """Forward regression by orthogonal least squares: add the term that explains most, and repeat.

    Each step adds to the set S the term j that gives the least ‖y − Θξ‖² + ridge‖ξ‖² on S ∪ {j}.
    `js.sweep(problem, js.FROLS, terms=range(1, p + 1))` gives the whole path, for one search.

    Args:
        terms: How many terms to keep: a number, or one for each equation. By default the count is
            chosen at `BestSubset`'s prices, and early picks that later ones made idle are dropped.
        ridge: The L2 penalty while terms are chosen.
        unbias: Whether to finish with plain least squares on the chosen terms.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.fit(js.ode(np.exp(-t), t), js.FROLS(1)))
        x0' = -1.000 x0
    """

    def order(self, a: Array, b: Array, allowed: Array, required: Array, scale: Array) -> Array:
        return forward_order(a, b, allowed, required, len(allowed))

    def cheapest(
        self, a: Array, b: Array, order: Array, price: Array, allowed: Array, required: Array
    ) -> Array:
        chosen = super().cheapest(a, b, order, price, allowed, required) & allowed
        order = backward_order(a, b, chosen, required)
        return super().cheapest(a, b, order, price, chosen, required)


class SSR(_Greedy):
    """Stepwise sparse regression: from all terms, drop the least useful one, refit, and repeat.

    Each step takes from the set S the term j that leaves the least ‖y − Θξ‖² + ridge‖ξ‖² on
    S ∖ {j}. The arguments are those of `FROLS`, and:

    Args:
        criterion: Drop the term whose loss raises the "residual" least, which has no units, or
            the one with the smallest "coefficient".

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.fit(js.ode(np.exp(-t), t), js.SSR(1)))
        x0' = -1.000 x0
    """

    criterion: str = eqx.field(static=True)

    def __init__(
        self,
        terms: Numbers | None = None,
        ridge: ArrayLike = 0.0,
        *,
        unbias: bool = True,
        criterion: Literal["residual", "coefficient"] = "residual",
    ) -> None:
        if criterion not in ("residual", "coefficient"):
            raise ValueError(f'criterion must be "residual" or "coefficient", not {criterion!r}.')
        super().__init__(terms, ridge, unbias=unbias)
        self.criterion = criterion

    def order(self, a: Array, b: Array, allowed: Array, required: Array, scale: Array) -> Array:
        units = scale if self.criterion == "coefficient" else None
        return backward_order(a, b, allowed, required, units)
