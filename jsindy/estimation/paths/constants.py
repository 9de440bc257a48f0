"""Fits whose terms are given: a model's constants, its coefficients, or only its states."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import HostArray, compiled, equalities, namespace
from jsindy._numerics.progress import iterate
from jsindy.core import Model, Status, System, flag
from jsindy.estimation.paths import noises
from jsindy.estimation.paths.descent import (
    ROUNDS,
    VAGUE,
    Belief,
    Effort,
    Fit,
    Guess,
    blank_fit,
    descend,
)
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.outcome import Outcome, outcome
from jsindy.estimation.paths.start import held_apart, scaled, with_hidden
from jsindy.estimation.paths.verdict import Both, Runs, try_runs
from jsindy.forms.track import Track

_FACTORS = 10.0  # a constant's prior deviation, in factors of e: it only keeps the solve finite
_SCATTER = np.log(10)  # Further starts are up to this far from the guess, in the same unit.
_AGREED, _MOST_STARTS = 3, 24


class Setting(NamedTuple):
    """A model on a track, ready for a descent."""

    law: Law
    belief: Belief
    start: Guess
    hidden: bool  # whether some state has no values


@compiled
def _setting(
    system: System,
    track: Track,
    coefficients: Array,
    places: Int[Array, " coefficients"],
    values: Float[Array, "constants runs"],
    starts: Array,
    held: Array,
    varying: tuple[int, ...],
) -> tuple[Law, Belief, Guess]:
    real = track.values.dtype
    flat, values = coefficients.astype(real).ravel(), values.astype(real)
    known = flat.at[places].set(0).reshape(system.shape)
    guesses = jnp.median(values, axis=1)
    law, z, levels = scaled(
        system, track, known, places, guesses, starts.astype(real), held, varying
    )
    w = jnp.append(flat[places] / law.units, levels)
    leeway = jnp.append(VAGUE * jnp.maximum(jnp.abs(w[: len(places)]), 1), 0 * levels + _FACTORS)
    belief = Belief(w, jnp.eye(len(w), dtype=real), jnp.diag(1 / leeway))
    if system.prior.equalities:
        matrix, totals = (
            jnp.asarray(part, real) for part in system.prior.equality_system(system.shape)
        )
        matrix, totals = matrix[:, places] * law.units, totals
        belief = belief.under(
            equalities.rescale((jnp.pad(matrix, ((0, 0), (0, len(levels)))), totals), 1 + 0 * w)
        )
    return law, belief, Guess(z, w, 0 * w, noises.initial(law, track))


def setting(
    model: Model,
    track: Track,
    starts: HostArray,
    free: np.ndarray,
    varying: tuple[str, ...],
    hidden: bool,
) -> Setting:
    """`free` marks the coefficients to fit. `starts` has the known states at each row, or NaN."""
    system, names = model.system, model.system.constants
    values = [model.constants[name] for name in names]
    xp = namespace(values)
    values = (
        xp.stack([xp.broadcast_to(x, model.runs or 1) for x in values])
        if names
        else np.zeros((0, 1))
    )
    # With nothing to fit, one coefficient stands in, so that no array is empty.
    places = np.flatnonzero(free) if free.any() or names else np.zeros(1, int)
    bare, held = held_apart(system)
    own = tuple(i for i, name in enumerate(names) if name in varying)
    return Setting(
        *_setting(bare, track, model.coefficients, places, values, starts, held, own), hidden
    )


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


@compiled
def _kept(last: _Starts, fit: Fit) -> _Starts:
    """Of two fits within 1 in χ² the earlier stays, as it is nearer to what the user meant."""
    gain = jnp.nan_to_num(last.best.score - fit.score, nan=-jnp.inf)
    better = (gain > 1) | (last.tried == 0)
    best = jax.tree.map(functools.partial(jnp.where, better), fit, last.best)
    return _Starts(best, jnp.where(better, 1, last.agreed + (gain > -1)), last.tried + 1)


def _from_start(given: Setting, track: Track, belief: Belief, guess: Guess, effort: Effort) -> Fit:
    if given.hidden:
        guess = guess._replace(z=with_hidden(given.law, track, guess.z, guess.w))
    return descend(given.law, track, belief, guess, effort)


def best_fit(given: Setting, track: Track) -> Fit:
    """With the equations taken as exact. Constants start anew until several starts agree."""
    most = _MOST_STARTS if len(given.law.sizes) else 1

    def attempt(last: _Starts) -> _Starts:
        guess = _scattered(given.law, given.start, last.tried)
        effort = Effort(2 * ROUNDS, exact=True, bar=last.best.score)
        return _kept(last, _from_start(given, track, given.belief, guess, effort))

    def going(last: _Starts) -> Array:
        agreed, count = map(namespace(last).asarray, last[1:])
        return (agreed < _AGREED) & (count < most)

    first = _Starts(blank_fit(given.start), *jax.device_put((np.int32(0), np.int32(0))))
    return iterate(attempt, going, first, "Trying starts").best


class Followed(NamedTuple):
    """A model's fit to a track, in the user's units."""

    coefficients: Float[Array, "equations terms"]
    standard_errors: Float[Array, "equations terms"]
    constants: Float[Array, "constants runs"]
    constant_errors: Float[Array, "constants runs"]
    undetermined: Bool[Array, " constants"]
    outcome: Outcome
    runs: Runs
    status: Int[Array, ""]


@compiled
def _followed(law: Law, track: Track, fit: Fit, found: Outcome, runs: Runs, count: int) -> Followed:
    size, states, own = len(law.places), len(law.centre), np.array(law.varying, int)
    spreads = jnp.linalg.norm(fit.root, axis=1)
    rows = jnp.argmax((track.run == jnp.arange(count)[:, None]) & track.real, axis=1)
    levels, errors = (
        jnp.tile(shared[size:, None], count).at[own].set(each[rows, states:].T)
        for shared, each in ((found.w, found.states), (spreads, found.errors))
    )
    # Past a factor e the linearisation means nothing, and the prior soon sets the error.
    undetermined = errors.min(axis=1) > 1
    errors = jnp.where(
        undetermined[:, None], jnp.inf, errors * law.sizes[:, None] * jnp.cosh(levels)
    )
    status = jnp.maximum(flag(~fit.converged, Status.NOT_CONVERGED), runs.verdict.status)
    status = jnp.maximum(status, flag(undetermined, Status.NOT_UNIQUE))
    status = jnp.maximum(status, flag(~fit.links.reached, Status.DIVERGED))
    status = jnp.maximum(status, flag(~jnp.isfinite(fit.solved.z), Status.NOT_FINITE))
    lost = jnp.where(status < Status.NOT_FINITE.value, 0, jnp.nan)
    found = found._replace(
        states=found.states[:, :states] + lost, errors=found.errors[:, :states] + lost
    )
    return Followed(
        law.coefficients(found.w) + lost,
        law.replace(known=0 * law.known).coefficients(spreads) + lost,
        law.sizes[:, None] * jnp.sinh(levels) + lost,
        errors + lost,
        undetermined,
        found,
        runs,
        status,
    )


def follow(given: Setting, track: Track, runs: int, fit: Fit | None = None) -> Followed:
    """The states and the verdict of a `fit`. With none the model stays as it is.

    In that case the states are those of a fit in which the equations may err.
    """
    law, frozen = given.law, lax.stop_gradient(track)
    guess = given.start if fit is None else fit.solved._replace(noises=given.start.noises)
    given = given._replace(hidden=given.hidden and fit is None)
    belief = given.belief.pinned(guess.w)
    loose = _from_start(given, frozen, belief, guess, Effort(ROUNDS))
    fit = loose if fit is None else fit
    exact = descend(law, frozen, belief, fit.solved, Effort(ROUNDS // 2, exact=True))
    tried = try_runs(law, frozen, belief, Both(exact, loose), fit)
    return _followed(law, frozen, fit, outcome(law, frozen, fit, track.values, True), tried, runs)
