"""How much of the residual is measurement noise, and how much is slack in the equations."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jsindy._numerics import squared
from jsindy.estimation.inputs import sensor_noise
from jsindy.forms.observations import Observations

PROBES = 3
_STRIDE = 30.0  # the most that a variance falls by in one step
_CHANCE = 3.0  # standard deviations within which a variance is left as it is
_WILD = 5.0  # standard deviations past which a single row is given more slack
_DRIVING = 0.2  # of the residual due to an input's noise: below it, most of that moved the states


class Variances(NamedTuple):
    """In units of the first noise estimate."""

    noise: Float[Array, " states"]
    process: Float[Array, " equations"]  # error in the equation itself, on every row
    local: Float[Array, "rows equations"]  # more of it, where a few rows fit badly
    input_unit: Float[Array, " inputs"]  # their noise, in the user's units; 0 where they are exact

    @property
    def slack(self) -> Float[Array, "rows equations"]:
        return self.process + self.local


def _least_slack(seen: Observations) -> float:
    """A knot at every sample makes the covariance singular, which magnifies quadrature error."""
    return 0.1 if seen.cell == 1 and seen.smoother is not None else 1e-5


def real_share(seen: Observations, probes: Array) -> Float[Array, ""]:
    """Of a whitened row's variance: all but the least slack, which the samples do not have."""
    kicks = squared(probes[..., PROBES:]).mean(axis=(1, 2)).sum() / seen.rows.astype(
        seen.noise.dtype
    )
    return 1 - _least_slack(seen) * kicks


def initial(seen: Observations) -> Variances:
    ones, rows = jnp.ones_like(seen.noise), len(seen.windows.first) * seen.windows.size
    local = jnp.zeros((rows, len(ones)), ones.dtype)
    return Variances(ones, _least_slack(seen) * ones, local, sensor_noise(seen))


def update(
    observed: Observations, old: Variances, push: Array, pull: Array, spare: Array
) -> tuple[Variances, Array]:
    """A step of Fisher scoring: the variances under which the residual's two parts are normal.

    It returns them, changed only beyond chance, and the process variance however slight its change.
    The last axis of `push` and `pull` holds the residual, `PROBES` simulated from the present
    noise, and as many simulated from process error of variance 1.

    Args:
        observed: The samples.
        old: The variances that the rows were whitened by.
        push: LᴴC⁻¹r at each sample, for the states and then the inputs.
        pull: C⁻¹r at each row.
        spare: The share of the residual's freedom that the fit left.
    """
    rows = observed.rows.astype(spare.dtype)
    on_states, on_inputs = jnp.split(squared(push).sum(axis=0), [len(old.noise)])
    sums = jnp.stack([on_states, squared(pull).sum(axis=0)])
    by_noise = sums[..., 1 : PROBES + 1].mean(axis=2)
    by_process = sums[..., PROBES + 1 :].mean(axis=2)
    expected = by_noise + old.process * by_process
    seen, noise, process = (
        part / expected for part in (sums[..., 0] / spare, by_noise, by_process)
    )
    normal = (jnp.abs(jnp.log(seen)) < _CHANCE * (2 / rows) ** 0.5).all(axis=0)

    joint = (seen[1] * noise[0] - seen[0] * noise[1]) / (
        process[1] * noise[0] - process[0] * noise[1]
    )
    least = jnp.maximum(_least_slack(observed), old.process / _STRIDE)
    joint = jnp.clip(jnp.nan_to_num(joint), least, jnp.maximum(least, seen[1] / process[1]))
    growth = jnp.maximum((seen[0] - joint * process[0]) / noise[0], 1 / _STRIDE)

    floor = (observed.floor / jnp.maximum(observed.floor, observed.noise)) ** 2
    typical = expected[1] / rows
    wild = squared(pull[..., 0]) / (_WILD**2 * typical * jnp.maximum(seen[1], 1))
    new = Variances(
        jnp.where(normal, old.noise, jnp.maximum(old.noise * growth, floor)),
        jnp.where(normal, old.process, joint),
        old.local.at[: len(pull)].add(jnp.maximum(wild - 1, 0) / typical),
        old.input_unit,
    )
    # Dither looks like noise, but leaves no residual. The other variances then wait a round.
    driving = on_inputs[:, 0] / spare < _DRIVING * on_inputs[:, 1 : PROBES + 1].mean(axis=1)
    exact = old._replace(input_unit=jnp.where(driving, 0, old.input_unit))
    return jax.tree.map(lambda a, b: jnp.where(driving.any(), a, b), exact, new), joint


def close(new: Variances, old: Variances) -> Array:
    before, after = (jnp.concatenate([v.noise, v.process + 1e-3 * v.noise]) for v in (old, new))
    return (jnp.abs(jnp.log(after / before)) < 0.3).all() & (new.input_unit == old.input_unit).all()
