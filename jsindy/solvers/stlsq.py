"""Sequentially thresholded least squares (Brunton, Proctor and Kutz, 2016)."""

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy.reduced import Reduced
from jsindy.solvers.base import Solution
from jsindy.solvers.refit import finish, first_guess, refit
from jsindy.solvers.thresholding import Thresholding
from jsindy.status import Status, flag
from jsindy.tracing import hyperparameter, unless_differentiated, unless_zero


class STLSQ(Thresholding):
    """Minimise ‖y − Θξ‖² + ridge‖ξ‖², drop the terms with |ξ| < threshold, and repeat.

    Args:
        threshold: In the user's units. A number, or an array over (equations, terms).
        ridge: The L2 penalty while terms are chosen.
        unbias: Whether to finish with plain least squares on the chosen terms.
        relative: Whether to work on columns and targets of length 1. The threshold then applies to
            |ξⱼ|‖Θⱼ‖/‖y‖, a term's share of its equation, which has no units.
        max_iter: The most rounds of thresholding.
    """

    threshold: Array
    ridge: Array | None
    unbias: bool = eqx.field(static=True)
    relative: bool = eqx.field(static=True)
    max_iter: int = eqx.field(static=True)

    def __init__(
        self,
        threshold: ArrayLike,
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

        def step(
            state: tuple[Solution, Array, Array, Array],
        ) -> tuple[Solution, Array, Array, Array]:
            found, support, _, count = state
            support &= large(found)
            found = refit(frozen, support, narrow=True)
            return found, support, (support & ~large(found)).any(), count + 1

        first = first_guess(frozen)
        start = Solution(first.coefficients, first.status, jnp.zeros_like(threshold), True)
        found, support, moving, _ = lax.while_loop(
            lambda state: state[2] & (state[3] < self.max_iter),
            step,
            (start, jnp.ones_like(reduced.required), jnp.array(True), jnp.array(0)),
        )
        if self.ridge is None:
            found = unless_differentiated(found, refit, reduced, support)
        else:
            found = finish(reduced, penalised, support, self.unbias)
        status = jnp.maximum(first.status, flag(moving, Status.NOT_CONVERGED))
        return Solution(found.coefficients, jnp.maximum(status, found.status), found.spread, True)
