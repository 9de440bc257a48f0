"""Runs of a PDE, with their rates taken along the measured field.

A free run would need the boundary conditions, which the data do not state. So a run's error is the
integral in time of the equation's residual, since the run's start.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from jsindy.linalg import peaks, squared
from jsindy.verdict import Verdict, restarts


def try_field(
    rates: Inexact[Array, "times places fields"],
    residuals: Inexact[Array, "times places fields"],
    probes: Inexact[Array, "probes times places fields"],
    times: Float[Array, " times"],
) -> Verdict:
    """Judge the residuals against the left sides, `rates`, and those of simulated noise."""
    steps = (jnp.gradient(times) / (times[-1] - times[0]))[:, None, None]  # pyright: ignore
    unit = peaks(rates.reshape(-1, rates.shape[-1]))

    def integral(values: Array, run: Array) -> Array:
        """Each run starts where it fits best, so its mean error is zero."""
        sums = jnp.cumsum(values / unit * steps, axis=0)
        means = (
            jax.ops.segment_sum(sums, run, len(run))
            / jnp.bincount(run, length=len(run))[:, None, None]
        )
        return sums - means[run].astype(sums.dtype)

    def power(values: Array) -> Float[Array, " fields"]:
        return squared(values).mean(axis=range(values.ndim - 1))

    whole = jnp.zeros(len(times), int)
    spread = power(integral(rates, whole)) + jnp.finfo(steps.dtype).tiny
    travel = jnp.sqrt((squared(rates / unit * steps).mean(axis=1) / spread).max(axis=1))
    run = jnp.cumsum(restarts(travel, whole, 1)) - 1
    errors = jax.vmap(integral, (0, None))(jnp.concatenate([residuals[None], probes]), run)
    # Neighbouring test functions overlap, and a run's errors are alike at all its times.
    count = rates.shape[1] * (run[-1] + 1) / 2
    return Verdict.of(power(errors[0]) / spread, power(errors[1:]) / spread, count)
