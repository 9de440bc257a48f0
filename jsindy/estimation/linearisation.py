"""Weak rows to first order in the noise, and their block-tridiagonal Cholesky factor.

Around a smooth path x̂, the residual of the rows is r = Lε, where ε is the samples' noise and
L = Σₖ Wₖ Gₖ: the left side's weights, less the right side's times ∂f/∂x and ∂f/∂u.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Inexact

from jsindy._numerics import adjoint, lapack
from jsindy.core import System
from jsindy.forms.observations import Observations
from jsindy.forms.operators import Windows

_NUGGET = 1e-5  # The covariance can be singular, and float32 must still factor it.

Gains = Inexact[Array, "samples derivatives equations sensors"]  # the states, then the inputs


def gains(seen: Observations, system: System, variables: Array, coefficients: Array) -> Gains:
    """The Gₖ. A term in x⁽ᵏ⁾ is integrated by parts, which differentiates its Jacobian."""
    states, order = len(system.states), system.order
    slopes = jax.vmap(lambda at: system.terms.slopes(coefficients, at, len(at)))(variables)
    slopes, by_input = jnp.split(slopes, [states * order], axis=2)
    slopes = slopes.reshape(-1, states, order, states)
    result = [jnp.zeros_like(slopes[:, :, 0])] * order
    for k in range(order):
        slope = slopes[:, :, k]
        for i in range(k, -1, -1):
            result[i] = result[i] - math.comb(k, i) * slope
            slope = (jnp.roll(slope, 1, 0) - jnp.roll(slope, -1, 0)) * seen.rates[:, None, None]
    identity = jnp.broadcast_to(jnp.eye(states, dtype=slopes.dtype), result[0].shape)
    of_inputs = jnp.pad(-by_input[:, None], ((0, 0), (0, order), (0, 0), (0, 0)))
    return jnp.concatenate([jnp.stack([*result, identity], axis=1), of_inputs], axis=3)


def propagate(windows: Windows, gains: Gains, noise: Inexact[Array, "samples sensors n"]) -> Array:
    """Lε, as (rows, equations, n)."""
    return sum(
        (windows.apply(k, gains[:, k] @ noise) for k in range(gains.shape[1] - 1)),
        start=windows.apply(-1, gains[:, -1] @ noise),
    )


class Factor(NamedTuple):
    """The Cholesky factor of the rows' covariance, by blocks."""

    inverse: Inexact[Array, "blocks m m"]  # of each diagonal block
    below: Inexact[Array, "blocks m m"]


def factorise(
    windows: Windows,
    gains: Gains,
    deviations: Float[Array, "samples sensors"],
    slack: Float[Array, "rows equations"],
) -> Factor:
    """Factor L diag(deviations²) Lᴴ + diag(slack), in time linear in the samples."""
    size = windows.size * gains.shape[2]
    scaled = gains * deviations[:, None, None, :]

    def block(previous: Array, part: tuple[Array, Array, Array]) -> tuple[Array, Factor]:
        span, weights, slack = part
        terms = [weights[k, :, None, :, None] * span[k] for k in range(len(weights))]
        rows = sum(terms[1:], terms[0]).reshape(2 * size, -1)
        covariance = rows[size:] @ adjoint(rows)
        variances = jnp.diagonal(covariance[:, size:]).real
        below = covariance[:, :size] @ adjoint(previous)
        own = covariance[:, size:] + jnp.diag(_NUGGET * variances + slack + (variances == 0))
        lower = lapack.cholesky(own - below @ adjoint(below))
        inverse = lapack.solve_lower(lower, jnp.eye(size, dtype=lower.dtype))
        return inverse, Factor(inverse, below)

    spans = jnp.moveaxis(windows.spans(scaled), 1, 3)
    parts = spans, windows.weights.swapaxes(0, 1), slack.reshape(-1, size)
    return lax.scan(block, jnp.zeros((size, size), scaled.dtype), parts)[1]


def _sweep(inverse: Array, coupling: Array, values: Array, reverse: bool) -> Array:
    def step(previous: Array, part: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        solved = part[0] @ (part[2] - part[1] @ previous)
        return solved, solved

    blocks = values.reshape(*inverse.shape[:2], -1)
    solved = lax.scan(step, jnp.zeros_like(blocks[0]), (inverse, coupling, blocks), reverse=reverse)
    return solved[1].reshape(values.shape)


def forward(factor: Factor, values: Inexact[Array, "rows equations n"]) -> Array:
    """Whiten: solve with the factor."""
    return _sweep(factor.inverse, factor.below, values, reverse=False)


def backward(factor: Factor, values: Inexact[Array, "rows equations n"]) -> Array:
    """Solve with the factor's adjoint."""
    above = adjoint(jnp.roll(factor.below, -1, axis=0))
    return _sweep(adjoint(factor.inverse), above, values, reverse=True)
