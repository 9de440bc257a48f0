"""The one rule by which every front door judges a model: by what its runs predict.

`estimation.trials` makes the runs. Errors are root mean squares, as shares of a state's spread.
"""

from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jsindy._numerics import Data
from jsindy.core.status import Status, flag

# How far the states travel in a run, in spreads: two periods of a sine wave. That lets a wrong
# rate or phase show, and chaos grows an error only about tenfold in it.
HORIZON = 12.0
LEAST_SAMPLES = 8  # in a run, however coarse the sampling: one of two can fit any start
QUIET = 0.2  # A part of a record is judged by its own spread, but by no less of the whole's.
# Under the first an error hardly shows in a plot, and sound models of real apparatus leave as
# much. Over the second a run plainly misses, however noisy the samples.
SLIGHT, _GROSS = 0.05, 0.2
# Noise that is correlated over about five samples, as a sensor's filter makes it, looks like an
# error of up to this many times the part that is not. But noise does not recur with the state.
_TIMES_THE_NOISE, _RECURRING = 3.0, 0.1
SWAMPED = 0.5  # of the spread: a model that calls more than this noise predicts nothing
_CHANCE = 3.0  # standard errors
_DOUBT = 2.0  # The doubt is only an estimate to first order, so it may be this many times more.


class Verdict(Data):
    """How well a model's runs follow its record, and clues to the cause if they do not.

    Attributes:
        error: The runs' error beyond noise and chance, as a share of each state's spread.
        noise: The rest of their error, in the same unit.
        doubt: How far the coefficients' standard errors move a run, in the same unit.
        tie: A kept term, and another that fits its equation as well, as places in the flattened
            coefficients; −1 if there is none.
        dependency: w and c of a relation w·x + c = 0 among the states; zeros if there is none.
        crowded: Which equations need terms beyond the candidates that they were allowed.
        recurring: The share of the squared error that recurs when the state does.
        pace: How much neighbouring samples differ, as a share of each state's spread.
        rounding: The floating-point resolution of each state, as a share of its spread.
        pinned: How many samples of each state are stuck at `rail`, if that is unusually many.
        rail: That state's largest or smallest value.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> verdict = js.discover(np.exp(-t), t).report.verdict
        >>> print(verdict.error < verdict.allowed)
        [ True]
    """

    error: Float[Array, " states"]
    noise: Float[Array, " states"]
    doubt: Float[Array, " states"] | None = None
    tie: Int[Array, "2"] | None = None
    dependency: Inexact[Array, " states+1"] | None = None
    crowded: Bool[Array, " states"] | None = None
    recurring: Float[Array, ""] | None = None
    pace: Float[Array, " states"] | None = None
    rounding: Float[Array, " states"] | None = None
    pinned: Int[Array, " states"] | None = None
    rail: Float[Array, " states"] | None = None

    @classmethod
    def of(cls, total: Array, noise: Array, count: ArrayLike) -> Self:
        """From the mean square of `count` independent errors, and the part of it that is noise."""
        noise = jnp.clip(noise, 0, total)
        chance = _CHANCE * noise / jnp.sqrt(jnp.asarray(count, noise.dtype))
        return cls(jnp.sqrt(jnp.maximum(total - noise - chance, 0)), jnp.sqrt(noise))

    @property
    def recurs(self) -> Bool[Array, ""] | bool:
        """Whether the error is in good part a function of the state, as a missing term makes it."""
        return self.recurring is not None and self.recurring > _RECURRING

    @property
    def allowed(self) -> Float[Array, " states"]:
        """The largest `error` that passes."""
        return (_TIMES_THE_NOISE * self.noise * (1 - self.recurs)).clip(SLIGHT, _GROSS)

    @property
    def missed(self) -> Bool[Array, " states"]:
        """Which states the runs do not follow."""
        return ~(self.error <= self.allowed)

    @property
    def loose(self) -> Bool[Array, " states"]:
        """Which states' runs the data leave undetermined."""
        return ~((0 if self.doubt is None else self.doubt) <= _DOUBT * self.allowed)

    @property
    def status(self) -> Int[Array, ""]:
        """MISFIT, NOT_UNIQUE or OK."""
        misfit, ambiguous = self.missed.any(), self.loose.any()
        if self.crowded is not None:
            misfit |= self.crowded.any()
        if self.tie is not None:
            ambiguous |= self.tie[0] >= 0
        if self.dependency is not None:
            ambiguous |= self.dependency.any()
        return jnp.maximum(flag(misfit, Status.MISFIT), flag(ambiguous, Status.NOT_UNIQUE))


def restarts(
    travel: Float[Array, " samples"], segment: Int[Array, " samples"], segments: int
) -> Bool[Array, " samples"]:
    """Where runs start: they cut each segment into equal parts of about the horizon.

    `travel` is how far the states have moved since the sample before, in spreads. There are at
    most `samples // LEAST_SAMPLES + segments` runs.
    """
    fresh = jnp.diff(segment, prepend=-1) > 0
    travel = jnp.where(fresh, 0, jnp.fmin(travel, HORIZON / LEAST_SAMPLES))
    totals = jax.ops.segment_sum(travel, segment, segments)
    parts = jnp.maximum(jnp.round(totals / HORIZON), 1)[segment]
    share = (travel.cumsum() - (totals.cumsum() - totals)[segment]) / totals[segment]
    part = jnp.clip(jnp.floor(jnp.nan_to_num(share, posinf=0) * parts), 0, parts - 1)
    return fresh | (jnp.diff(part, prepend=0) > 0)
