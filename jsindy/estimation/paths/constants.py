"""Fit constants from several starts, and find those that other values fit as well."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jsindy._numerics import compiled, namespace, squared
from jsindy._numerics.progress import iterate
from jsindy.estimation.paths import noises
from jsindy.estimation.paths.descent import ROUNDS, Belief, Effort, Fit, Guess, blank_fit, descend
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.setting import Setting
from jsindy.estimation.paths.start import with_hidden
from jsindy.forms.track import Track

_SCATTER = np.log(10)  # Further starts are up to this far from the guess, in the same unit.
_AGREED, _MOST_STARTS = 3, 24


class _Starts(NamedTuple):
    best: Fit
    agreed: Array  # how many starts have ended there
    tried: Array


@compiled
def _scattered(law: Law, start: Guess, count: Array) -> Guess:
    """The guess itself, and then with each constant moved by a random factor."""
    shifts = np.random.default_rng(0).uniform(-_SCATTER, _SCATTER, (_MOST_STARTS, len(law.sizes)))
    shift = jnp.pad(jnp.asarray(shifts, start.w.dtype)[count] * (count > 0), (len(law.places), 0))
    own = (start.w + shift)[len(law.places) + np.array(law.varying, int)]
    z = start.z.at[:, len(law.centre) :].set(own)
    return start._replace(z=z, w=start.w + shift, v=shift)


def _misfit(track: Track, fit: Fit) -> Float[Array, ""]:
    """−2 ln of the values' likelihood. The score adds volumes, which differ between equals."""
    wild, count = fit.guess.noises.wild, track.seen.sum(axis=0)
    misses = squared(fit.solved.z[:, : len(count)] - track.values) / wild
    variances = misses.sum(axis=0, where=track.seen) / jnp.maximum(count, 1) + noises.FLOOR**2
    return (count * jnp.log(variances)).sum() + jnp.log(wild).sum(where=track.seen)


@compiled
def _kept(track: Track, last: _Starts, fit: Fit) -> _Starts:
    """Of two fits within 1 in χ² the earlier stays, as it is nearer to what the user meant."""
    gain = jnp.nan_to_num(last.best.score - fit.score, nan=-jnp.inf)
    equal = jnp.abs(_misfit(track, fit) - _misfit(track, last.best)) < 1
    equal &= last.best.converged
    better = ((gain > 1) & ~equal) | (last.tried == 0)
    best = jax.tree.map(functools.partial(jnp.where, better), fit, last.best)
    agreed = last.agreed + ((gain > -1) | equal)
    return _Starts(best, jnp.where(better, 1, agreed), last.tried + 1)


def from_start(given: Setting, track: Track, belief: Belief, guess: Guess, effort: Effort) -> Fit:
    if given.hidden:
        guess = guess._replace(z=with_hidden(given.law, track, guess.z, guess.w))
    return descend(given.law, track, belief, guess, effort)


def best_fit(given: Setting, track: Track) -> Fit:
    """With the equations taken as exact. Constants start anew until several starts agree."""
    most = _MOST_STARTS if len(given.law.sizes) else 1

    def attempt(last: _Starts) -> _Starts:
        guess = _scattered(given.law, given.start, last.tried)
        effort = Effort(2 * ROUNDS, exact=True, bar=last.best.score)
        return _kept(track, last, from_start(given, track, given.belief, guess, effort))

    def going(last: _Starts) -> Array:
        agreed, count = map(namespace(last).asarray, last[1:])
        return (agreed < _AGREED) & (count < most)

    first = _Starts(blank_fit(given.start), *jax.device_put((np.int32(0), np.int32(0))))
    return iterate(attempt, going, first, "Trying starts").best


def _levels(law: Law, track: Track, fit: Fit) -> Float[Array, " constants"]:
    """For one that differs by run, the mean of the runs' own."""
    own = fit.solved.z[:, len(law.centre) :].mean(axis=0, where=track.real[:, None])
    return fit.solved.w[len(law.places) :].at[np.array(law.varying, int)].set(own)


@compiled
def _nudged(law: Law, belief: Belief, fit: Fit) -> Belief:
    """With the least sure of the constants that seem determined held at e times its value."""
    spreads, w = jnp.linalg.norm(fit.root, axis=1), fit.solved.w
    weakest = jnp.where(spreads < 1, spreads, 0).at[: len(law.places)].set(-1).argmax()
    held = jnp.arange(len(w)) == weakest
    mean = jnp.where(held, w + jnp.where(w < 0, -1, 1), belief.mean)
    return belief._replace(mean=mean, directions=belief.directions * ~held)


@compiled
def _drifted(law: Law, track: Track, fit: Fit, other: Fit) -> Bool[Array, " constants"]:
    far = jnp.abs(_levels(law, track, other) - _levels(law, track, fit)) > 0.5
    return far & other.converged & (_misfit(track, other) < _misfit(track, fit) + 2**2)


def sliding_constants(given: Setting, track: Track, fit: Fit) -> Bool[Array, " constants"]:
    """The constants that a second fit moves far, and yet stays within two standard errors.

    In low noise the flow's slopes are too rough to show that a hidden state's scale is free.
    """
    belief, effort = _nudged(given.law, given.belief, fit), Effort(ROUNDS // 2, exact=True)
    return _drifted(given.law, track, fit, descend(given.law, track, belief, fit.solved, effort))
