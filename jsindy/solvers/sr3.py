"""Sparse relaxed regularised regression (Zheng, Askham, Brunton, Kutz and Aravkin, 2019)."""

from collections.abc import Callable
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy._numerics import adjoint, batch_max, hyperparameter, lapack, squared
from jsindy.core import Reduced, Status, flag
from jsindy.solvers.base import Numbers, Solution
from jsindy.solvers.refit import rank_status, refit, unbiased
from jsindy.solvers.thresholding import Thresholding

State = tuple[Array, Array]  # u, and whether it is still moving


def _soft(w: Array, threshold: Array) -> Array:
    return jnp.where(jnp.abs(w) > threshold, w - threshold * jnp.sign(w), 0)


_PROXIMAL: dict[str, Callable[[Array, Array, Array], Array]] = {
    "l0": lambda w, threshold, nu: jnp.where(jnp.abs(w) > threshold, w, 0),
    "l1": lambda w, threshold, nu: _soft(w, threshold),
    "l2": lambda w, threshold, nu: w / (1 + 2 * threshold * nu),
    "cad": lambda w, threshold, nu: jnp.where(jnp.abs(w) < 5 * threshold, _soft(w, threshold), w),
}


class SR3(Thresholding):
    """Minimise ½‖y − Θw‖² + λR(u) + ‖w − u‖²/2ν by turns in w and u, and return u.

    Args:
        threshold: The size below which u is zero, so that λ is threshold²/2ν for L0 and
            threshold/ν for L1. For L2, which zeroes nothing, it is λ. A number, or an array over
            (equations, terms).
        penalty: R. "cad" is L1 up to five thresholds, and no penalty above.
        nu: ν, how far w may stray from u.
        unbias: Whether to finish with plain least squares on the chosen terms. By default it
            does, except under L2.
        relative: Whether to work on columns and targets of length 1, as in `STLSQ`.
        tol: It stops when u moves by less than tol × ν.
        max_iter: The most turns.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.fit(js.ode(np.exp(-t), t), js.SR3(0.1, nu=100.0)))
        x0' = -1.000 x0
    """

    nu: Array
    tol: Array
    penalty: str = eqx.field(static=True)

    def __init__(
        self,
        threshold: Numbers,
        penalty: Literal["l0", "l1", "l2", "cad"] = "l0",
        *,
        nu: ArrayLike = 1.0,
        unbias: bool | None = None,
        relative: bool = False,
        tol: ArrayLike = 1e-5,
        max_iter: int = 1000,
    ) -> None:
        if penalty.lower() not in _PROXIMAL:
            raise ValueError(f"penalty must be one of {tuple(_PROXIMAL)}, not {penalty!r}.")
        self.threshold = hyperparameter("threshold", threshold)
        self.nu = hyperparameter("nu", nu, low=1e-30)
        self.tol = hyperparameter("tol", tol)
        self.penalty = penalty.lower()
        self.unbias = self.penalty != "l2" if unbias is None else unbias
        self.relative, self.max_iter = relative, max_iter

    def solve_in_units(self, reduced: Reduced) -> Solution:
        if not self.unbias:
            return self._relaxed(reduced)
        return unbiased(reduced, SR3._relaxed(*lax.stop_gradient((self, reduced))))

    def _relaxed(self, reduced: Reduced) -> Solution:
        nu, (rows, columns) = reduced.cast(self.nu), reduced.features.shape
        threshold = jnp.where(reduced.required, 0, reduced.per_coefficient(self.threshold))

        # With [Θ; I/√ν] = [Q₁; Q₂]R, the w step is w = √ν Q₂Q₁ᴴy + Q₂Q₂ᴴu.
        def basis(mask: Array) -> Array:
            masked = reduced.replace(features=reduced.features * mask)
            return lapack.qr(masked.with_ridge(1 / nu).features)[0]

        q = jax.vmap(basis)(reduced.allowed)
        upper, lower = q[:, :rows], q[:, rows:]
        pull = jnp.sqrt(nu) * lower @ (adjoint(upper) @ reduced.targets.T[..., None])
        mixing = lower @ adjoint(lower)

        def turn(state: State) -> State:
            u, moving = state
            w = pull[..., 0] + (mixing * u[:, None]).sum(axis=-1)
            new = _PROXIMAL[self.penalty](w, threshold, nu) * reduced.allowed
            floor = (columns * jnp.finfo(nu.dtype).eps) ** 2 * squared(new).sum()
            far = squared(new - u).sum() > jnp.maximum((reduced.cast(self.tol) * nu) ** 2, floor)
            return jnp.where(moving, new, u), moving & far

        first = refit(reduced)
        state = first.coefficients, jnp.array(True)
        u, moving = _until_still(turn, state, self.max_iter, differentiable=not self.unbias)
        return Solution(u, rank_status(first.status)).flagged(flag(moving, Status.NOT_CONVERGED))


def _until_still(
    turn: Callable[[State], State], state: State, most: int, differentiable: bool
) -> State:
    """Take turns while the state's flag is up. Reverse mode needs a loop of fixed length."""
    if differentiable:
        return lax.fori_loop(
            0, most, lambda _, s: lax.cond(batch_max(s[1]), turn, lambda s: s, s), state
        )
    return lax.while_loop(
        lambda s: s[0][1] & (s[1] < most), lambda s: (turn(s[0]), s[1] + 1), (state, 0)
    )[0]
