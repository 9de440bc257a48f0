"""The sensors' noise and the equations' error, and their steps up the marginal likelihood."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jsindy._numerics import squared
from jsindy.core import SLIGHT
from jsindy.estimation.paths.law import Law
from jsindy.forms.track import Track

FLOOR = 1e-4  # of a state's spread: the least noise assumed, which float32 can still integrate to
_UNKNOWN = 100.0  # spreads: how far from the centre a start may be
_WILD = 3.0  # deviations, past which a value's cost grows as a logarithm and not as a square
_GROWS = float(__import__('os').environ.get('G',6))
_FALL = 4.0  # the most that a variance falls by in a round, so that the path keeps up with it
_DRIFT = 0.03  # of the noise: exact equations may drift by this much over a run


class Noises(NamedTuple):
    """Variances, in units of the states' spreads."""

    sensor: Float[Array, " measured"]
    growth: Float[Array, " measured"]  # more of it, times the state's square over its mean square
    process: Float[Array, " states"]  # in the time that the fastest state takes to move by 1
    between: Float[Array, " varying"]  # of a constant from run to run
    wild: Float[Array, "rows measured"]  # an outlier's variance over the sensor's; else 1

    def by_value(self, track: Track, z: Array) -> tuple[Array, Array]:
        """Each value's variance if it is no outlier, and the share of that which has grown."""
        offset = track.centre / track.spread
        grown = self.growth * squared(z[:, : len(offset)] + offset) / (1 + offset**2)
        return self.sensor + grown, grown / (self.sensor + grown)


def initial(law: Law, track: Track) -> Noises:
    """With equations so loose that the path follows the samples, whatever w is."""
    ones = jnp.ones(law.size, track.values.dtype)
    return Noises(
        0.05**2 * ones[: len(track.centre)],
        0.02**2 * ones[: len(track.centre)],
        0.3**2 * ones[: len(law.centre)],
        ones[len(law.centre) :],
        jnp.ones_like(track.values),
    )


def _resolution(law: Law) -> Float[Array, " states"]:
    return 8 * jnp.finfo(law.centre.dtype).eps * (1 + jnp.abs(law.centre) / law.spread)


def tolerance(law: Law, track: Track, noises: Noises) -> Float[Array, ""]:
    """For an integrator's step. Its error is alike from row to row, so the rows average it up."""
    count = track.seen.sum().astype(noises.sensor.dtype)
    return jnp.clip(jnp.sqrt(noises.sensor.min() / count), _resolution(law).max(), 1e-2)


def least_process(law: Law, track: Track, noises: Noises) -> Float[Array, " states"]:
    """What stands for no error in the equations. Some must stay, or chaos would defeat the fit."""
    length = law.pace * track.steps.sum() / (track.first & track.real).sum()
    sensor = noises.sensor.min() * jnp.ones_like(noises.process)
    return _DRIFT**2 * sensor.at[: len(noises.sensor)].set(noises.sensor) / length


def weights(law: Law, track: Track, noises: Noises, z: Array) -> Float[Array, "rows z+measured"]:
    """1 over the deviation of each row's transition, and of its values."""
    fresh, least = (track.first | track.ahead)[:, None], _resolution(law)
    start = jnp.where(jnp.isnan(law.starts), _UNKNOWN**2, 0)
    states = jnp.where(fresh, start, noises.process * law.pace * track.steps[:, None]) + least**2
    constants = jnp.where(fresh, noises.between, 0) + (FLOOR / 10) ** 2
    flow = jnp.hstack([states, constants]) ** -0.5
    return jnp.hstack([flow, track.seen * (noises.by_value(track, z)[0] * noises.wild) ** -0.5])


def allowance(noises: Noises) -> Float[Array, ""]:
    """What the equations' error costs, in χ². Its prior is exponential, with the mean `SLIGHT`.

    Without it a short record is best explained by no terms at all, as a random walk.
    """
    grown = noises.growth / (noises.sensor + noises.growth)
    return 2 * jnp.sqrt(noises.process).sum() / SLIGHT + _GROWS * grown.sum()


def update(
    law: Law, track: Track, old: Noises, z: Array, residuals: Array, freedom: Array, exact: Array
) -> Noises:
    """Scale each variance by its squared residuals over what they should be (MacKay's rule).

    `exact` makes the equations' error fall whatever the residuals say.
    """
    fresh, states, size = (track.first | track.ahead)[:, None], len(law.centre), law.size
    squares = squared(residuals)

    def scaled(variance: Array, columns: slice, rows: Array, pull: ArrayLike = 0) -> Array:
        found, due = ((part[:, columns] * rows).sum(axis=0) for part in (squares, freedom))
        return variance * jnp.clip(jnp.nan_to_num(found / (due + pull), nan=1), 1 / _FALL, _FALL**2)

    floor = jnp.maximum(FLOOR, _resolution(law)[: len(old.sensor)]) ** 2
    grown, share = old.by_value(track, z)[1], old.growth / (old.sensor + old.growth)
    growth = scaled(old.growth, slice(size, None), grown, _GROWS * share * (1 - share))
    sensor = jnp.clip(scaled(old.sensor, slice(size, None), 1 - grown), jnp.maximum(floor, growth * 1e-4), 1)
    measured = track.seen.any(axis=0)
    sensor = jnp.where(measured, sensor, sensor.max(where=measured, initial=0))
    growth = jnp.clip(growth * measured, 1e-3 * sensor, 1)
    process = scaled(old.process, slice(states), ~fresh, jnp.sqrt(old.process) / SLIGHT)
    process = jnp.where(exact, old.process / _FALL, process)
    between = scaled(old.between, slice(states, size), (track.first & track.real)[:, None])
    # Without a value, the rest would predict it with the variance wild / freedom, its own included.
    own = jnp.maximum(freedom[:, size:], FLOOR)
    wild = old.wild * (1 + (squares[:, size:] / own / _WILD**2 - 1) / own)
    new = Noises(sensor, growth, process, jnp.maximum(between, FLOOR), jnp.maximum(wild, 1))
    return new._replace(process=jnp.maximum(process, least_process(law, track, new)))
