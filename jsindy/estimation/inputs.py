"""Which inputs were measured with noise of their own."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from jsindy._numerics import column_norms
from jsindy.estimation.trials.course import spread_of
from jsindy.forms.observations import Observations

# Of the differences' variance. A random walk, the roughest continuous signal, leaves twice as much.
_WHITE = 1.5


def _spline(seen: Observations, u: Array) -> Array:
    return (
        u if seen.smoother is None or not u.size else seen.smoother(u, seen.real)[:, : u.shape[1]]
    )


def sensor_noise(seen: Observations) -> Float[Array, " inputs"]:
    """The noise of each input that is a resolved signal plus white noise; 0 for any other.

    Such an input strays from its spline no further than its high differences explain, and less
    far than the spline itself moves. Steps, constants and random excitation fail that.
    """
    if seen.smoother is None or not seen.u.size:
        return jnp.zeros_like(seen.input_noise)
    gram = seen.smoother.gram
    free = (seen.samples - (gram[:, gram.shape[1] // 2] > 0).sum()).astype(gram.dtype)
    noise = column_norms((seen.u - _spline(seen, seen.u)) * seen.real) / jnp.sqrt(free)
    white = noise < _WHITE**0.5 * seen.input_noise
    return jnp.where(white & (2**0.5 * noise < spread_of(seen.u, seen.real)[1]), noise, 0)


def path(
    seen: Observations, x: Array, u: Array, noise: Float[Array, " inputs"]
) -> Inexact[Array, "samples variables"]:
    """The library's variables along splines through the states and the noisy inputs."""
    return seen.replace(u=jnp.where(noise > 0, _spline(seen, u), u)).variables(x)
