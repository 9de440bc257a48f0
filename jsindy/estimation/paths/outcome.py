"""What a finished fit says: its rows, its path with its doubt, and the verdict on its runs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import compiled, peaks, squared
from jsindy.core import HORIZON, LEAST_SAMPLES, SLIGHT, Verdict, restarts
from jsindy.estimation.paths import noises, smoother
from jsindy.estimation.paths.descent import Belief, Effort, Fit, descend, regression
from jsindy.estimation.paths.flow import carried, transitions
from jsindy.estimation.paths.law import Law
from jsindy.estimation.trials.clues import pinned
from jsindy.estimation.trials.recurrence import model_error, share
from jsindy.forms.track import Track

ROUNDS = 60  # for a fit that must settle
_OUTLIER = 4.0  # times the sensor's variance: a value six deviations off
_SWAMPED = 0.5  # of the spread: more than this is not passed off as noise
_TOLD_APART = 25.0  # in χ², five deviations: how much better loose equations must fit, to be believed


class Outcome(NamedTuple):
    """In the user's units. `w` and `rows` carry the gradient in the values."""

    w: Float[Array, " unknowns"]
    rows: Float[Array, "values unknowns+1"]  # [A b] of A w ≈ b, with variance 1; zeros where unseen
    states: Float[Array, "rows z"]  # with the constants that differ by run, as sinh⁻¹
    errors: Float[Array, "rows z"]
    noise: Float[Array, " measured"]
    process: Float[Array, " states"]
    outliers: Bool[Array, "rows measured"]
    magnitudes: Float[Array, " variables"]
    samples: Int[Array, ""]


def _noise(track: Track, fit: Fit) -> Float[Array, " measured"]:
    """The sensors' mean variance over the record; NaN for a state that has none."""
    return fit.guess.noises.by_value(track, fit.guess.z)[0].mean(axis=0, where=track.seen)


@compiled
def outcome(law: Law, track: Track, fit: Fit, values: Array, forecast: bool = False) -> Outcome:
    """With `forecast`, the path goes on over the rows that lie ahead of the last value."""
    (z, w, _, variances), links, solved = fit.guess, fit.links, fit.solved
    if forecast:
        tolerance = noises.tolerance(law, track, variances)
        z = carried(law, track, solved.z, w, tolerance, track.ahead[:, None] & (z == z))
        solved, lost = solved._replace(z=z), jnp.isnan(z).any(axis=1)
        track, z = track.replace(ahead=lost), jnp.nan_to_num(z)
        links = transitions(law, track, z, w, tolerance)
    found = smoother.eliminate(links, z, values, noises.weights(law, track, variances, z))
    table = found.table.reshape(-1, len(w) + 1)
    slopes, misses = lax.stop_gradient(table[:, :-1]), table[:, -1]
    moved = fit.root @ (fit.root.T @ (slopes.T @ (lax.stop_gradient(misses) - misses)))
    centre = jnp.pad(law.centre, (0, len(law.varying)))
    spread = jnp.pad(law.spread, (0, len(law.varying)), constant_values=1)
    unknown = jnp.where(track.ahead[:, None], jnp.nan, 0)
    errors = jnp.sqrt(smoother.path_variances(lax.stop_gradient(found), fit.root))
    variables = jax.vmap(law.variables, (0, 0, None))(solved.z, track.drive, w)
    return Outcome(
        solved.w + moved,
        regression(jnp.column_stack([slopes, misses]), w),
        centre + spread * solved.z + unknown,
        spread * errors + unknown,
        jnp.sqrt(_noise(track, fit)) * track.spread,
        jnp.sqrt(variances.process * law.pace) * law.spread,
        variances.wild > _OUTLIER,
        peaks(jnp.where(track.seen.any(axis=1)[:, None], variables, 0)),
        track.seen.any(axis=1).sum().astype(jnp.int32),
    )


class Runs(NamedTuple):
    """The equations' runs along the track, in the user's units, and what they show."""

    states: Float[Array, "rows measured"]
    first: Bool[Array, " rows"]
    verdict: Verdict
    misfit: Float[Array, ""]  # their error over the sensors' noise
    noise: Float[Array, " measured"]


@compiled
def _restarted(track: Track, belief: Belief, loose: Fit) -> tuple[Track, Belief]:
    z = loose.solved.z[:, : len(track.centre)]
    travel = jnp.abs(jnp.diff(z, axis=0, prepend=z[:1])).max(axis=1, where=track.seen.any(axis=0), initial=0)
    # A run holds several values of each state, however few of them a row has.
    fullness = track.seen.sum() / (track.seen.any(axis=0).sum() * (track.real & ~track.ahead).sum())
    travel = jnp.minimum(travel, HORIZON / LEAST_SAMPLES * fullness.astype(z.dtype)) * ~track.ahead
    first = restarts(travel, jnp.cumsum(track.first) - 1, len(z))
    return track.replace(first=first, steps=track.steps * ~first), belief.pinned(loose.solved.w)


@compiled
def _judged(law: Law, track: Track, loose: Fit, exact: Fit, root: Array) -> Runs:
    measured, seen = len(track.centre), track.seen
    counted, z = seen & (loose.guess.noises.wild <= _OUTLIER), exact.solved.z[:, :measured]
    errors = jnp.where(counted, z - track.values, 0)
    count = jnp.maximum(counted.sum(axis=0), 1).astype(z.dtype)
    # Where the descent has found no run, its path still jumps from row to row.
    jumps = (exact.guess.z - exact.links.ends)[:, :measured] * ~(track.first | track.ahead)[:, None]
    total = (squared(errors) + squared(jumps) * ~exact.settled).sum(axis=0) / count
    noise = jnp.nan_to_num(_noise(track, loose))
    errs = 2 * jnp.sqrt(loose.guess.noises.process[:measured]) / SLIGHT * seen.any(axis=0)
    told = (count * jnp.log(jnp.maximum(total / noise, 1))).sum(where=seen.any(axis=0))
    jax.debug.print("told {} {} {} {}", told, exact.score-loose.score, total**.5, noise**.5)
    credited = jnp.where(exact.score - loose.score < _TOLD_APART, total, noise)
    verdict = Verdict.of(total, jnp.minimum(credited, _SWAMPED**2), count)

    links, run = exact.links, jnp.cumsum(track.first) - 1
    moves = smoother.recursion(links.by_state, links.by_unknown @ root, reverse=False)
    doubts = squared(jnp.roll(moves, -1, axis=0)[:, :measured]).sum(axis=2) * seen
    sums, counts = (jax.ops.segment_sum(x, run, len(run)) for x in (doubts, seen.astype(z.dtype)))
    # Chaos makes some runs sensitive whatever the data, so the best-determined run counts.
    doubts = jnp.nan_to_num(sums / jnp.maximum(counts, 1), nan=jnp.inf)
    best = jnp.where(counts.any(axis=1), doubts.max(axis=1), jnp.inf).argmin()
    stuck, rail = pinned(track.values, seen)
    verdict = verdict.replace(
        doubt=jnp.sqrt(doubts[best]),
        rounding=jnp.finfo(z.dtype).eps * (1 + jnp.abs(track.centre) / track.spread),
        pinned=stuck,
        rail=track.centre + track.spread * rail,
    )
    states = law.centre[:measured] + law.spread[:measured] * z
    return Runs(states, track.first, verdict, jnp.sqrt(jnp.nanmax(total / noise)), jnp.sqrt(_noise(track, loose)) * track.spread)


def try_runs(law: Law, track: Track, belief: Belief, loose: Fit, root: Array) -> Runs:
    """Judge w by runs that restart at the verdict's horizon, each from where it fits best.

    `loose` is a fit at that w with the equations' error estimated, so that it tells the sensors'
    noise. The covariance of w is root rootᵀ.
    """
    track, pinned_belief = _restarted(track, belief, loose)
    exact = descend(law, track, pinned_belief, loose.solved, Effort(ROUNDS, exact=True))
    return _judged(law, track, loose, exact, root)
