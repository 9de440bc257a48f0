"""Sequentially thresholded least squares (Brunton, Proctor and Kutz, 2016)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy._numerics import hyperparameter, unless_differentiated, unless_zero
from jsindy.core import Reduced, Status, flag
from jsindy.solvers.base import Numbers, Solution
from jsindy.solvers.refit import direct, finish, rank_status, refit
from jsindy.solvers.thresholding import Thresholding


class _Round(NamedTuple):
    found: Solution
    support: Array
    rank: Array  # NOT_UNIQUE once any solve has met dependent terms
    moving: Array
    steps: Array


class STLSQ(Thresholding):
    """Minimise ‖y − Θξ‖² + ridge‖ξ‖², drop the terms with |ξ| < threshold, and repeat.

    Args:
        threshold: In the user's units. A number, or an array over (equations, terms).
        ridge: The L2 penalty while terms are chosen.
        unbias: Whether to finish with plain least squares on the chosen terms.
        relative: Whether to work on columns and targets of length 1. The threshold then applies to
            |ξⱼ|‖Θⱼ‖/‖y‖, a term's share of its equation, which has no units.
        max_iter: The most rounds of thresholding.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.fit(js.ode(np.exp(-t), t), js.STLSQ(0.1)))
        x0' = -1.000 x0
    """

    ridge: Array | None

    def __init__(
        self,
        threshold: Numbers,
        ridge: ArrayLike = 0.0,
        *,
        unbias: bool = True,
        relative: bool = False,
        max_iter: int = 100,
    ) -> None:
        self.threshold = hyperparameter("threshold", threshold)
        self.ridge = unless_zero("ridge", ridge)
        self.unbias, self.relative, self.max_iter = unbias, relative, max_iter

    def solve_in_units(self, reduced: Reduced) -> Solution:
        penalised = reduced if self.ridge is None else reduced.with_ridge(self.ridge)
        frozen, threshold = lax.stop_gradient((penalised, reduced.per_coefficient(self.threshold)))

        def large(found: Solution) -> Array:
            return (jnp.abs(found.coefficients) >= threshold) & (found.coefficients != 0)

        def step(state: _Round) -> _Round:
            support = state.support & large(state.found)
            found = refit(frozen, support, narrow=True)
            rank = jnp.maximum(state.rank, rank_status(found.status))
            return _Round(found, support, rank, (support & ~large(found)).any(), state.steps + 1)

        # An infinite first guess drops nothing, which leaves the first solve to the loop.
        guess, fine = direct(frozen), jnp.zeros((), jnp.int32)
        if guess is None:
            guess = jnp.full(threshold.shape, jnp.inf, frozen.features.dtype)
        found = Solution(guess, fine, jnp.zeros_like(threshold), True)
        steps = fine - jnp.isinf(guess).any()
        first = _Round(found, jnp.ones_like(reduced.required), fine, jnp.array(True), steps)
        found, support, rank, moving, _ = lax.while_loop(
            lambda state: state.moving & (state.steps < self.max_iter), step, first
        )
        if self.ridge is None:
            found = unless_differentiated(found, refit, reduced, support)
        else:
            found = finish(reduced, penalised, support, self.unbias)
        return found.flagged(rank).flagged(flag(moving, Status.NOT_CONVERGED))
