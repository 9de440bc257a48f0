"""Runs from a fitted field to the scattered samples, with their rates taken along that field."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jsindy._numerics import compiled
from jsindy.core import HORIZON, QUIET, Verdict
from jsindy.estimation.trials.recurrence import nearest_rows
from jsindy.neural.network import Field
from jsindy.neural.objective import Task

_NODES, _MOST_SAMPLES = 12, 4000


@compiled
def try_samples(task: Task, field: Field, coefficients: Float[Array, "equations terms"]) -> Verdict:
    """Each sample is reached from the middle of its run, where the run meets the field.

    Noise is the part of a sample's error that the nearest other sample does not share, so all the
    rest recurs. The spread is that over time at one place.
    """
    system, unit = task.system, task.unit(field)
    stride = -(-len(task.points) // _MOST_SAMPLES)
    points, values = task.points[::stride], task.values[::stride]
    nodes, weights = (part.astype(unit.dtype) for part in np.polynomial.legendre.leggauss(_NODES))
    later = jnp.zeros_like(points[0]).at[0].set(1)
    fitted, speeds = jax.vmap(lambda point: jax.jvp(field.network, (point,), (later,)))(points)
    # Scaled time runs from −1 to 1, and the values have a spread of 1.
    runs = jnp.maximum(jnp.round(2 * jnp.abs(speeds).mean(axis=0).max() / HORIZON), 1)

    def drift(point: Array) -> Array:
        """The residual's integral, repeated as often as the equation's order."""
        middle = (2 * jnp.clip(jnp.floor((point[0] + 1) / 2 * runs), 0, runs - 1) + 1) / runs - 1
        ago = (point[0] - middle) * (nodes + 1) / 2
        features, sides = jax.vmap(lambda t: field.row(system, point - t * later))(ago)
        kernel = ago ** (system.order - 1) / math.factorial(system.order - 1)
        return (point[0] - middle) / 2 * (weights * kernel) @ (sides - features @ coefficients.T)

    def movement(point: Array) -> Array:
        return jax.vmap(lambda t: field.network(point.at[0].set(t)))(nodes).var(axis=0)

    spread = jnp.sqrt(jax.vmap(movement)(points).mean(axis=0)).clip(QUIET)
    errors = (fitted - jax.vmap(drift)(points) / unit - values) / spread
    rows = jnp.arange(len(points))
    nearest = nearest_rows(points.astype(jnp.float32), rows, rows, jnp.array(1))
    noise = ((errors - errors[nearest]) ** 2).mean(axis=0) / 2
    verdict = Verdict.of((errors**2).mean(axis=0), noise, len(points))
    return verdict.replace(recurring=jnp.ones((), noise.dtype))
