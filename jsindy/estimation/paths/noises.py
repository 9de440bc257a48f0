"""The sensors' noise and the equations' error, and their steps up the marginal likelihood."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jsindy._numerics import squared
from jsindy.core import SLIGHT
from jsindy.estimation.paths.flow import long_intervals
from jsindy.estimation.paths.law import Law
from jsindy.forms.track import Track

FLOOR = 1e-4  # of a state's spread: the least noise assumed, which float32 can still integrate to
UNKNOWN = 100.0  # spreads: how far from the centre a start may be
_WILD = 3.0  # deviations, past which a value's cost grows as a logarithm and not as a square
OUTLIER = 4.0  # times the sensor's variance, which a value six deviations off is given
_FURTHER = 6.0  # in χ²: what a sensor's own variance must explain, about as much as a term must
_FIRST_NOISE, _FIRST_ERROR = 0.05, 0.3  # a usual sensor, and equations far looser than it
_FALL = 4.0  # the most that a variance falls by in a round, so that the path keeps up with it
_DRIFT = 0.03  # of the noise: exact equations may drift by this much over a run


class Noises(NamedTuple):
    """Variances, in units of the states' spreads."""

    sensor: Float[Array, " measured"]
    process: Float[Array, " states"]  # in the time that the fastest state takes to move by 1
    extent: Float[Array, " states"]  # scales it: a hidden state's own variance, and else 1
    between: Float[Array, " varying"]  # of a constant from run to run
    wild: Float[Array, "rows measured"]  # an outlier's variance over the sensor's; else 1


def initial(law: Law, track: Track) -> Noises:
    """With equations so loose that the path follows the samples, whatever w is."""
    ones = jnp.ones(law.size, track.values.dtype)
    return Noises(
        _FIRST_NOISE**2 * ones[: len(track.centre)],
        _FIRST_ERROR**2 * ones[: len(law.centre)],
        ones[: len(law.centre)],
        ones[len(law.centre) :],
        jnp.where(track.suspect, squared(track.values / _FIRST_NOISE), 1),
    )


def _resolution(law: Law) -> Float[Array, " states"]:
    return 8 * jnp.finfo(law.centre.dtype).eps * (1 + jnp.abs(law.centre) / law.spread)


def tolerance(law: Law, track: Track, noises: Noises, exact: ArrayLike = True) -> Float[Array, ""]:
    """For an integrator's step. Its error is alike from row to row, so the rows average it up.

    It may then be about a standard error of w, or with `exact` a tenth of one.
    """
    count = track.seen.sum().astype(noises.sensor.dtype)
    error = jnp.sqrt(noises.sensor.min() / count) / jnp.where(exact, 10, 1)
    return jnp.clip(error, _resolution(law).max(), 1e-2)


def clock(law: Law, track: Track) -> Float[Array, " rows"]:
    """Each interval in the record's pace, but at most 1.

    A longer one lies where the states move slowly, and there the equations' error is as small.
    """
    return jnp.minimum(law.pace * track.steps, 1)


def least_process(law: Law, track: Track, noises: Noises) -> Float[Array, " states"]:
    """What stands for no error in the equations. Some must stay, or chaos would defeat the fit."""
    length = clock(law, track).sum() / (track.first & track.real).sum()
    return _DRIFT**2 * jnp.tile(noises.sensor, law.system.order) / length


def _measurements(law: Law, track: Track) -> Bool[Array, "rows measured"]:
    """A first value that was also given as the start is no measurement of it."""
    count = len(track.centre)
    return track.seen & ~(jnp.abs(track.values - law.starts[:, :count]) <= _resolution(law)[:count])


def weights(
    law: Law, track: Track, noises: Noises, rough: ArrayLike = False
) -> Float[Array, "rows z+measured"]:
    """1 over the deviation of each row's transition, and of its values.

    With `rough`, a long interval takes the trapezoidal rule, whose error is the states' noise
    times its length.
    """
    fresh, least = (track.first | track.ahead)[:, None], _resolution(law)
    flow = noises.extent * (noises.process * clock(law, track)[:, None] + least**2)
    lengths = law.pace * track.steps * (long_intervals(law, track) & rough)
    flow += squared(lengths)[:, None] * jnp.tile(noises.sensor, law.system.order)
    states = jnp.where(fresh & jnp.isnan(law.starts), UNKNOWN**2, flow)
    constants = jnp.where(fresh, noises.between, 0) + (FLOOR / 10) ** 2
    flow = jnp.hstack([states, constants]) ** -0.5
    return jnp.hstack([flow, _measurements(law, track) * (noises.sensor * noises.wild) ** -0.5])


def prior_cost(track: Track, noises: Noises) -> Float[Array, ""]:
    """−2 ln of the noises' prior.

    The equations' error is exponential, with the mean `SLIGHT`: the one allowance for model error.
    Without it a short record is best explained by no terms at all, as a random walk. A sensor's
    noise is uniform in its deviation, so that it is not put at zero where the data cannot tell.
    """
    sensors = jnp.log(noises.sensor).sum(where=track.seen.any(axis=0))
    return 2 * jnp.sqrt(noises.process).sum() / SLIGHT - sensors


def _pooled(track: Track, sensor: Array, freedom: Array) -> Array:
    """One variance for the sensors that share a unit, unless Bartlett's test refuses it."""
    freedom *= track.alike
    units = jnp.where(freedom > 0, squared(track.spread / track.spread.max()), 1)
    common = (freedom * sensor * units).sum() / freedom.sum() / units
    apart = (freedom * jnp.log(common / sensor)).sum(where=freedom > 0)
    return jnp.where(track.alike & (apart < _FURTHER * ((freedom > 0).sum() - 1)), common, sensor)


def update(
    law: Law, track: Track, old: Noises, z: Array, residuals: Array, freedom: Array, exact: Array
) -> Noises:
    """Scale each variance by its squared residuals over what they should be (MacKay's rule).

    With `exact`, the equations' error is a falling share of the sensors' noise instead, and what
    is left in the transitions counts toward that noise.
    """
    fresh, states, size = (track.first | track.ahead)[:, None], len(law.centre), law.size
    sums = jnp.stack([squared(residuals), freedom])
    flows, values = (
        (sums[..., :states] * ~fresh).sum(axis=1),
        sums[..., size:] * _measurements(law, track),
    )
    starts = (sums[..., states:size] * (track.first & track.real)[:, None]).sum(axis=1)

    def scaled(variance: Array, sums: Array, pull: ArrayLike = 0, haste: int = 1) -> Array:
        ratio = jnp.nan_to_num(sums[0] / (sums[1] + pull), nan=1)
        ratio = jnp.minimum(ratio, ratio**haste)
        return variance * jnp.clip(ratio, 1 / _FALL, _FALL**2)

    measured = track.seen.any(axis=0)
    level = values.sum(axis=1) + exact * flows[:, : len(measured)] * measured
    sensor = scaled(old.sensor, level.at[0].add(~exact))
    sensor = jnp.where(exact, _pooled(track, sensor, level[1]), sensor)
    floor = jnp.maximum(FLOOR, _resolution(law)[: len(measured)]) ** 2
    sensor = jnp.clip(sensor, floor, 1)
    sensor = jnp.where(measured, sensor, sensor.max(where=measured, initial=0))
    # A hidden state that shrank could otherwise turn its equation's error into any signal at all.
    path, counted = z[:, :states], (track.real & ~track.ahead)[:, None]
    extent = path.var(axis=0, where=counted) + FLOOR * squared(path.mean(axis=0, where=counted))
    # Without a value, the rest would predict it with the variance wild / freedom, its own included.
    own = jnp.maximum(values[1], FLOOR)
    # The rule only creeps toward a variance of zero, so the equations' error falls by double steps.
    new = Noises(
        sensor,
        scaled(old.process, flows, jnp.sqrt(old.process) / SLIGHT, haste=2),
        jnp.where(jnp.tile(measured, law.system.order), 1, jnp.maximum(extent, FLOOR**6)),
        jnp.maximum(scaled(old.between, starts), FLOOR),
        jnp.maximum(old.wild * (1 + (values[0] / own / _WILD**2 - 1) / own), 1),
    )
    least = least_process(law, track, new)
    annealed = old.process / least_process(law, track, old) / _FALL * least
    return new._replace(process=jnp.maximum(jnp.where(exact, annealed, new.process), least))
