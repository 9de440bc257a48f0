"""Steps of an ODE from sample to sample, with their sensitivity.

A trial must compile in a moment, and must not take a stiff model for one that blows up. So the
steps are fixed and linearly implicit.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from jsindy._numerics.rosenbrock import rosenbrock
from jsindy.core import System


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

    def rate(move: Array, share: float) -> Array:
        return h * flow.rates(point + jnp.concatenate([move, share * change]))[:, 0]

    move, _, solve = rosenbrock(rate, rates[:, 0], slopes, drift)
    push = jnp.pad(rates[:, 1:], ((0, 0), (size, 0))) / 2
    start = jnp.eye(*halfway.shape, dtype=state.dtype)
    sensitivity = jnp.where(fresh, start, solve @ (halfway + push))
    return state + move, sensitivity, sensitivity + slopes @ sensitivity / 2 + push
