"""The verdict on a fit along a track: whether its equations are exact, and how their runs do."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jsindy._numerics import column_norms, compiled, squared
from jsindy.core import HORIZON, LEAST_SAMPLES, SWAMPED, Verdict, restarts
from jsindy.estimation.paths import smoother
from jsindy.estimation.paths.descent import ROUNDS, Belief, Effort, Fit, descend
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.noises import OUTLIER, clock
from jsindy.estimation.trials.clues import pinned
from jsindy.estimation.trials.recurrence import model_error, share
from jsindy.estimation.trials.rivals import TIE
from jsindy.forms.track import Track

_ALIASED = 1.0  # of the spread between samples: a sine wave with six samples a period


class Both(NamedTuple):
    """The same equations, fitted as exact and with an error of their own."""

    exact: Fit
    loose: Fit

    @property
    def errs(self) -> Bool[Array, ""]:
        """Whether the data plainly show that error. Else they cannot tell it from the noise."""
        return ~(self.exact.score - self.loose.score < 2 * TIE)


@compiled
def believed(fits: Both) -> Fit:
    return jax.tree.map(functools.partial(jnp.where, fits.errs), fits.loose, fits.exact)


class Runs(NamedTuple):
    """The equations' runs along the track, in the user's units, and what they show.

    Attributes:
        misfit: Their error over the sensors' noise.
        noise: The sensors'; NaN for a state that has none.
        unexplained: The share of each state's moves that its equation leaves.
    """

    states: Float[Array, "rows measured"]
    first: Bool[Array, " rows"]
    verdict: Verdict
    misfit: Float[Array, ""]
    noise: Float[Array, " measured"]
    unexplained: Float[Array, " measured"]


@compiled
def _restarted(track: Track, belief: Belief, fit: Fit) -> tuple[Track, Belief]:
    z, measured = fit.solved.z[:, : len(track.centre)], track.seen.any(axis=0)
    travel = jnp.abs(jnp.diff(z, axis=0, prepend=z[:1])).max(axis=1, where=measured, initial=0)
    # A run holds several values of each state, however few of them a row has.
    fullness = track.seen.sum() / (len(measured) * (track.real & ~track.ahead).sum())
    travel = jnp.minimum(travel, HORIZON / LEAST_SAMPLES * fullness.astype(z.dtype)) * ~track.ahead
    first = restarts(travel, jnp.cumsum(track.first) - 1, len(z))
    return track.replace(first=first, steps=track.steps * ~first), belief.pinned(fit.solved.w)


def _doubt(track: Track, run: Fit, root: Array) -> Float[Array, " measured"]:
    """How far the doubt about w moves a run. Chaos makes some sensitive, so the best one counts."""
    links, which, seen = run.links, jnp.cumsum(track.first) - 1, track.seen.astype(root.dtype)
    # A run has its own value of a constant that varies, however uncertain their common mean is.
    pushes = links.by_unknown @ root * ~track.first[:, None, None]
    moves = smoother.recursion(links.by_state, pushes, reverse=False)
    doubts = squared(jnp.roll(moves, -1, axis=0)[:, : seen.shape[1]]).sum(axis=2) * seen
    sums, counts = (jax.ops.segment_sum(x, which, len(which)) for x in (doubts, seen))
    doubts = jnp.nan_to_num(sums / jnp.maximum(counts, 1), nan=jnp.inf)
    return jnp.sqrt(doubts[jnp.where(counts.any(axis=1), doubts.max(axis=1), jnp.inf).argmin()])


def jumps(track: Track, fit: Fit) -> Float[Array, "rows measured"]:
    """How far the path is from where the row before would take it."""
    linked = ~(track.first | track.ahead)[:, None]
    return ((fit.guess.z - fit.links.ends) * linked)[:, : len(track.centre)]


def recurring(law: Law, track: Track, fit: Fit) -> tuple[Array, Array]:
    """Of each equation's squared error along the path: what recurs with the state, and all."""
    errors = jumps(track, fit) / jnp.sqrt(jnp.where(track.steps > 0, clock(law, track), 1))[:, None]
    return model_error(errors, fit.guess.z, track.real.sum(), LEAST_SAMPLES), squared(errors).sum(
        axis=0
    )


def _pace(track: Track) -> Float[Array, " measured"]:
    """How much neighbouring values differ; 0 if so little that it is no cause of a bad fit."""
    before = jnp.roll(track.neighbours(track.seen)[0], 1, axis=0)
    changes = squared(track.values - jnp.take_along_axis(track.values, before, 0))
    counted = track.seen & (before >= 0) & ~track.first[:, None]
    pace = jnp.sqrt(changes.mean(axis=0, where=counted))
    return jnp.where(pace > _ALIASED, pace, 0)


@compiled
def _judged(law: Law, track: Track, fits: Both, run: Fit, root: Array) -> Runs:
    size, measured, variances = (
        len(track.centre),
        track.seen.any(axis=0),
        believed(fits).guess.noises,
    )
    counted, z = track.seen & (variances.wild <= OUTLIER), run.solved.z[:, :size]
    count = jnp.maximum(counted.sum(axis=0), 1).astype(z.dtype)
    # Where the descent has found no run, its path still jumps from row to row.
    misses = jnp.where(counted, z - track.values, 0)
    total = (squared(misses) + squared(jumps(track, run))).sum(axis=0) / count * measured
    # Between few samples an error can pass for white noise, but it still recurs with the state.
    repeated = model_error(misses, run.solved.z, track.real.sum(), LEAST_SAMPLES // 2) / count
    noise = jnp.minimum(jnp.where(fits.errs, variances.sensor, total), SWAMPED**2)

    path, left = fits.loose.guess.z, jumps(track, fits.loose)
    moves = (path - jnp.roll(path, 1, axis=0))[:, :size] * (left != 0)
    stuck, rail = pinned(track.values, track.seen)
    verdict = Verdict.of(total, noise, count)
    verdict = verdict.replace(
        error=jnp.maximum(verdict.error, jnp.sqrt(repeated)),
        doubt=_doubt(track, run, root),
        recurring=jnp.where(
            fits.errs, share(*recurring(law, track, fits.loose)), share(repeated, total)
        ),
        pace=_pace(track),
        rounding=jnp.finfo(z.dtype).eps * (1 + jnp.abs(track.centre) / track.spread),
        pinned=stuck,
        rail=track.centre + track.spread * rail,
    )
    return Runs(
        law.centre[:size] + law.spread[:size] * z,
        track.first,
        verdict,
        jnp.sqrt((total / variances.sensor).max()),
        jnp.where(measured, jnp.sqrt(variances.sensor) * track.spread, jnp.nan),
        column_norms(left) / column_norms(moves) * fits.errs,
    )


def try_runs(law: Law, track: Track, belief: Belief, fits: Both, fit: Fit) -> Runs:
    """Judge `fit` by runs that restart at the verdict's horizon, each from where it fits best."""
    track, belief = _restarted(track, belief, fit)
    run = descend(law, track, belief, fit.solved, Effort(ROUNDS, exact=True))
    return _judged(law, track, fits, run, fit.root)
