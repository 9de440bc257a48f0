"""The L1 penalty, solved exactly by an active-set method."""

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy._numerics import hyperparameter
from jsindy.core import Reduced
from jsindy.solvers.base import Solution, Solver
from jsindy.solvers.refit import refit, unbiased


class ElasticNet(Solver):
    """Minimise ‖y − Θξ‖²/2n + αρ‖ξ‖₁ + α(1 − ρ)‖ξ‖²/2, as scikit-learn does, with no intercept.

    Args:
        alpha: α, in the user's units.
        l1_ratio: ρ.
        unbias: Whether to finish with plain least squares on the chosen terms.

    Examples:
        With Θ = I, each ξ is y moved toward zero by nαρ, over 1 + nα(1 − ρ).

        >>> result = js.lstsq(np.eye(2), [5.0, 0.5], js.ElasticNet(1.0, 0.5))
        >>> print(np.array(result.coefficients).round(3))
        [[2. 0.]]
    """

    alpha: Array
    l1_ratio: Array | None
    unbias: bool = eqx.field(static=True)

    def __init__(
        self, alpha: ArrayLike, l1_ratio: ArrayLike | None = 0.5, *, unbias: bool = False
    ) -> None:
        self.alpha = hyperparameter("alpha", alpha)
        self.l1_ratio = None if l1_ratio is None else hyperparameter("l1_ratio", l1_ratio, high=1)
        self.unbias = unbias

    def _shrunk(self, reduced: Reduced) -> Solution:
        l1 = reduced.rows * reduced.cast(self.alpha)
        if self.l1_ratio is not None:
            share = reduced.cast(self.l1_ratio)
            reduced, l1 = reduced.with_ridge(l1 * (1 - share)), l1 * share
        found = refit(reduced, l1=jnp.where(reduced.required, 0, l1), narrow=True)
        return found.replace(spread=None)

    def solve(self, reduced: Reduced) -> Solution:
        if self.unbias:
            return unbiased(reduced, ElasticNet._shrunk(*lax.stop_gradient((self, reduced))))
        return self._shrunk(reduced)


class Lasso(ElasticNet):
    """Minimise ‖y − Θξ‖²/2n + α‖ξ‖₁: the elastic net with ρ = 1.

    Examples:
        With Θ = I, each ξ is y moved toward zero by nα.

        >>> result = js.lstsq(np.eye(2), [5.0, 0.5], js.Lasso(0.5))
        >>> print(np.array(result.coefficients).round(3))
        [[4. 0.]]
    """

    def __init__(self, alpha: ArrayLike, *, unbias: bool = False) -> None:
        super().__init__(alpha, None, unbias=unbias)
