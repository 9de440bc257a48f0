"""Steps of an ODE from sample to sample, with their sensitivity.

A trial must compile in a moment, and must not take a stiff model for one that blows up. So the
steps are fixed and linearly implicit: Kaps and Rentrop's Rosenbrock method of order 4, with
Shampine's constants (ACM TOMS 8, 1982).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Inexact

from jsindy.core import System

_FEW_STATES = 6  # Up to here elimination is written out, and runs as one fused loop.


class Flow(NamedTuple):
    """A model in scaled variables: the states, their lower derivatives, and then the inputs."""

    system: System
    coefficients: Inexact[Array, "1+changes equations terms"]  # and then changes to them
    centre: Inexact[Array, " variables"]
    spread: Float[Array, " variables"]

    def rates(self, point: Array, tables: int = 1) -> Inexact[Array, "states tables"]:
        """The rates at a point, and then what the changes add to them."""
        values, (equations, terms) = self.centre + self.spread * point, self.system.shape
        size = equations * self.system.order
        last = self.system.terms.combine(self.coefficients[:tables].reshape(-1, terms), values)
        lower = jnp.pad(values[equations:size, None], ((0, 0), (0, tables - 1)))
        return jnp.vstack([lower, last.reshape(tables, -1).T]) / self.spread[:size, None]

    def slopes(self, point: Array) -> Inexact[Array, "states variables"]:
        values, equations = self.centre + self.spread * point, len(self.system.states)
        size = equations * self.system.order
        last = self.system.terms.slopes(self.coefficients[0], values, len(point))
        lower = jnp.eye(size - equations, len(point), equations, dtype=last.dtype)
        return jnp.vstack([lower, last]) * (self.spread / self.spread[:size, None])


def inverse(matrix: Inexact[Array, "n n"]) -> Inexact[Array, "n n"]:
    """By Gauss–Jordan with no pivoting, for a matrix that is definite or near the identity."""
    size = len(matrix)

    def eliminate(k: Array, table: Array) -> Array:
        row = table[k] / table[k, k]
        return jnp.where(jnp.arange(size)[:, None] == k, row, table - table[:, k, None] * row)

    table = jnp.hstack([matrix, jnp.eye(size, dtype=matrix.dtype)])
    return lax.fori_loop(0, size, eliminate, table, unroll=size <= _FEW_STATES)[:, size:]


def step(
    flow: Flow, state: Array, inputs: Array, h: Array, halfway: Array, fresh: Array
) -> tuple[Array, Array, Array]:
    """The next state, this one's sensitivity, and the next `halfway`.

    The sensitivity is to the run's start and to the changes of the coefficients. It follows the
    trapezoidal rule, and is carried from half a step before.

    Args:
        flow: The model.
        state: Where the step starts.
        inputs: The inputs at the step's two ends, between which they are straight lines.
        h: The step.
        halfway: As the last step returned it.
        fresh: Whether a run starts here.
    """
    size, change = len(state), inputs[1] - inputs[0]
    point = jnp.concatenate([state, inputs[0]])
    rates, slopes = h * flow.rates(point, len(flow.coefficients)), h * flow.slopes(point)
    slopes, drift = slopes[:, :size], slopes[:, size:] @ change
    solve = inverse(jnp.eye(size, dtype=state.dtype) - slopes / 2) / 2

    def rate(move: Array, share: float) -> Array:
        return h * flow.rates(point + jnp.concatenate([move, share * change]))[:, 0]

    def stage(right: Array) -> Array:
        return (solve * right).sum(axis=1)

    one = stage(rates[:, 0] + drift / 2)
    two = stage(rate(2 * one, 1) - 3 / 2 * drift - 8 * one)
    late = rate(48 / 25 * one + 6 / 25 * two, 3 / 5)
    three = stage(late + 121 / 50 * drift + 372 / 25 * one + 12 / 5 * two)
    four = stage(late + 29 / 250 * drift - 112 / 125 * one - 54 / 125 * two - 2 / 5 * three)
    after = state + 19 / 9 * one + two / 2 + 25 / 108 * three + 125 / 108 * four

    push = jnp.pad(rates[:, 1:], ((0, 0), (size, 0))) / 2
    start = jnp.eye(*halfway.shape, dtype=state.dtype)
    sensitivity = jnp.where(fresh, start, 2 * solve @ (halfway + push))
    return after, sensitivity, sensitivity + slopes @ sensitivity / 2 + push
