"""Where each row's state flows to by the next row, and the slopes of that."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from jsindy._numerics import chunk_size, chunked_map
from jsindy._numerics.rosenbrock import inverse, rosenbrock
from jsindy.estimation.paths.law import Law
from jsindy.forms.track import Track

_MOST_STEPS = 128  # between two rows: several periods, at the finest tolerance
_LONG = 2.0  # in the record's pace. Evenly spaced samples never move so far, so none is long.
_TOGETHER = 512  # rows: enough to hide what a step costs whatever their number
_FAR = 1e3  # spreads: a state that gets here has blown up, and is followed no further


class Transitions(NamedTuple):
    """z + onto δz ≈ ends + by_state δz₋ + by_unknown δw, where δz₋ is that of the row before."""

    ends: Float[Array, "rows z"]
    onto: Float[Array, "rows z z"]
    by_state: Float[Array, "rows z z"]
    by_unknown: Float[Array, "rows z unknowns"]
    reached: Bool[Array, " rows"]


def product(a: Array, b: Array) -> Array:
    """a @ b, written out: a batch of tiny matrix products is several times slower."""
    return jnp.asarray(sum(a[:, k, None] * b[k] for k in range(len(b))))


class _Progress(NamedTuple):
    move: Array
    slopes: tuple[Array, Array, Array]
    sensitivity: Array
    done: Array  # the share of the interval
    step: Array
    attempts: Array


def _across(
    law: Law, w: Array, tolerance: Array, z: Array, drives: Array, span: Array
) -> Transitions:
    """One interval, with error control. The slopes are of second order, and sound where stiff."""
    table, size = law.coefficients(w), len(z)
    change, eye = jnp.where(law.held, 0, drives[1] - drives[0]), jnp.eye(size, dtype=z.dtype)

    def at(move: Array, done: Array) -> tuple[Array, ...]:
        return table, z + move, drives[0] + done * change, w

    slopes = law.slopes(*at(0 * z, 0 * span))
    if law.system.kind == "map":
        ends = z + law.rates(*at(0 * z, 0 * span))
        return Transitions(ends, eye, eye + slopes[0], slopes[2], jnp.isfinite(ends).all())

    def attempt(now: _Progress) -> _Progress:
        share = jnp.minimum(now.step, 1 - now.done)
        h, (by_state, by_drive, by_unknown) = share * span, now.slopes

        def rate(move: Array, part: float) -> Array:
            return h * law.rates(*at(now.move + move, now.done + part * share))

        drift = h * share * (by_drive * change).sum(axis=1)
        move, error, _ = rosenbrock(rate, rate(0 * z, 0), h * by_state, drift)
        move, done = now.move + move, jnp.where(share < now.step, 1, now.done + share)
        slopes = law.slopes(*at(move, done))
        # Padé's (1, 2) approximation to (exp(J) − 1) / J, at the step's mean slopes.
        mean, push = h * (by_state + slopes[0]) / 2, h * (by_unknown + slopes[2]) / 2
        gain = product(inverse(eye - product(mean, 2 / 3 * eye - mean / 6)), eye - mean / 6)
        pushed = product(mean, now.sensitivity) + jnp.pad(push, ((0, 0), (size, 0)))
        sensitivity = now.sensitivity + product(gain, pushed)
        error = (jnp.abs(error) / (1 + jnp.abs(z + move))).max()
        ratio = jnp.nan_to_num(error / tolerance, nan=jnp.inf)
        step = share * jnp.clip(0.9 * ratio**-0.25, 0.1, 4)
        now = now._replace(step=step, attempts=now.attempts + 1)
        after = now._replace(move=move, slopes=slopes, sensitivity=sensitivity, done=done)
        return jax.tree.map(functools.partial(jnp.where, ratio <= 2), after, now)

    def going(now: _Progress) -> Array:
        return (now.done < 1) & (now.attempts < _MOST_STEPS) & (jnp.abs(z + now.move).max() < _FAR)

    step = 4 * tolerance**0.25 / (span * jnp.abs(slopes[0]).sum(axis=1).max())
    sensitivity = jnp.eye(size, size + len(w), dtype=z.dtype)
    done = (span == 0).astype(z.dtype)
    start = _Progress(0 * z, slopes, sensitivity, done, jnp.fmin(step, 1), jnp.array(0))
    end = lax.while_loop(going, attempt, start)
    by_state, by_unknown = jnp.split(end.sensitivity, [size], axis=1)
    return Transitions(z + end.move, eye, by_state, by_unknown, end.done >= 1)


def _drives(track: Track) -> Float[Array, "rows 2 inputs"]:
    return jnp.stack([jnp.roll(track.drive, 1, axis=0), track.drive], axis=1)


def long_intervals(law: Law, track: Track) -> Bool[Array, " rows"]:
    return law.pace * track.steps > _LONG


def _trapezoids(law: Law, track: Track, z: Array, w: Array) -> Transitions:
    """The trapezoidal rule along the path itself. It is rough, but no model can blow it up."""
    table, eye = law.coefficients(w), jnp.eye(z.shape[1], dtype=z.dtype)
    rates = jax.vmap(law.rates, (None, 0, 0, None))(table, z, track.drive, w)
    by_state, _, by_unknown = jax.vmap(law.slopes, (None, 0, 0, None))(table, z, track.drive, w)
    half, before = track.steps[:, None, None] / 2, functools.partial(jnp.roll, shift=1, axis=0)
    return Transitions(
        before(z) + half[:, 0] * (before(rates) + rates),
        eye - half * by_state,
        eye + half * before(by_state),
        half * (before(by_unknown) + by_unknown),
        track.real,
    )


def transitions(
    law: Law, track: Track, z: Array, w: Array, tolerance: Array, rough: ArrayLike = False
) -> Transitions:
    """At a start they are its prior: the known state or else the centre, and the common means.

    With `rough`, intervals far longer than the record's pace take the trapezoidal rule. Over those
    the unstable directions of a model with every term would swamp what the samples say.
    """
    fresh, long = track.first | track.ahead, long_intervals(law, track) & rough
    rows = jnp.roll(z, 1, axis=0), _drives(track), jnp.where(fresh | long, 0, track.steps)
    # Rows that go together wait for the one with most steps, so a CPU takes few at a time.
    found = chunked_map(
        lambda row: _across(law, w, tolerance, *row), rows, chunk_size(1, _TOGETHER)
    )
    if rough is not False:
        mixed = functools.partial(jax.tree.map, functools.partial(jax.vmap(jnp.where), long))
        found = lax.cond(
            long.any(), lambda: mixed(_trapezoids(law, track, z, w), found), lambda: found
        )
    means = len(law.places) + np.array(law.varying, int)
    picks = np.pad(np.eye(len(w))[means], ((len(law.centre), 0), (0, 0))).astype(z.dtype)
    starts = jnp.pad(jnp.nan_to_num(law.starts), ((0, 0), (0, len(means)))) + picks @ w
    return Transitions(
        jnp.where(fresh[:, None], starts, found.ends),
        jnp.where(fresh[:, None, None], np.eye(z.shape[1], dtype=z.dtype), found.onto),
        jnp.where(fresh[:, None, None], 0, found.by_state),
        jnp.where(fresh[:, None, None], picks, found.by_unknown),
        fresh | found.reached,
    )


def carried(
    law: Law, track: Track, z: Array, w: Array, tolerance: Array, free: Bool[Array, "rows z"]
) -> Float[Array, "rows z"]:
    """The path, with each `free` value taken from the flow of the row before."""

    def step(last: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        z, free, drives, span = row
        found = _across(law, w, tolerance, last, drives, span * free.any())
        z = jnp.where(free, jnp.where(found.reached, found.ends, jnp.nan), z)
        return z, z

    return lax.scan(step, z[0], (z, free & ~track.first[:, None], _drives(track), track.steps))[1]
