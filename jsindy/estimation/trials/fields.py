"""Runs of a PDE, with their rates taken along the measured field.

A free run would need the boundary conditions, which the data do not state. So a run's error is the
integral in time of the equation's residual, since the run's start.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from jsindy._numerics import peaks, squared
from jsindy.core import SWAMPED, Verdict, restarts


def try_field(
    rates: Inexact[Array, "1+probes times places fields"],
    residuals: Inexact[Array, "1+probes times places fields"],
    times: Float[Array, " times"],
) -> Verdict:
    """Judge the residuals against the left sides, `rates`. Both go on with simulated noise's.

    Noise in the terms is taken off the error too, but only that in the left sides widens the limit.
    """
    steps = (jnp.asarray(jnp.gradient(times)) / (times[-1] - times[0]))[:, None, None]
    unit = peaks(rates[0].reshape(-1, rates.shape[-1]))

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
    spread = power(integral(rates[0], whole)) + jnp.finfo(steps.dtype).tiny
    travel = jnp.sqrt((squared(rates[0] / unit * steps).mean(axis=1) / spread).max(axis=1))
    run = jnp.cumsum(restarts(travel, whole, 1)) - 1
    errors, left = jax.vmap(jax.vmap(integral, (0, None)), (0, None))(
        jnp.stack([residuals, rates]), run
    )
    total, noise, own = (power(part) / spread for part in (errors[0], errors[1:], left[1:]))
    # Neighbouring test functions overlap, and a run's errors are alike at all its times.
    verdict = Verdict.of(total, jnp.minimum(noise, SWAMPED**2), rates.shape[2] * (run[-1] + 1) / 2)
    return verdict.replace(noise=jnp.sqrt(own))
