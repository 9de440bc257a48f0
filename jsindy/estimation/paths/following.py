"""The constants, states and verdict of a model whose terms are given, in the user's units."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import compiled
from jsindy._numerics.progress import stages
from jsindy.core import Status, flag
from jsindy.estimation.paths.constants import from_start, sliding_constants
from jsindy.estimation.paths.descent import ROUNDS, Effort, Fit, descend
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.outcome import Outcome, outcome
from jsindy.estimation.paths.setting import Setting
from jsindy.estimation.paths.verdict import Both, Runs, try_runs
from jsindy.forms.track import Track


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
def _followed(
    law: Law, track: Track, fit: Fit, found: Outcome, runs: Runs, sliding: Array, count: int
) -> Followed:
    size, states, own = len(law.places), len(law.centre), np.array(law.varying, int)
    spreads = jnp.linalg.norm(fit.root, axis=1)
    rows = jnp.argmax((track.run == jnp.arange(count)[:, None]) & track.real, axis=1)
    levels, errors = (
        jnp.tile(shared[size:, None], count).at[own].set(each[rows, states:].T)
        for shared, each in ((found.w, found.states), (spreads, found.errors))
    )
    # Past a factor e the linearisation means nothing, and the prior soon sets the error.
    undetermined = (errors.min(axis=1) > 1) | sliding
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
    sliding = np.zeros(len(law.sizes), bool)
    if fit is not None and given.hidden and len(law.sizes):
        sliding = sliding_constants(given, frozen, fit)
    given = given._replace(hidden=given.hidden and fit is None)
    belief = given.belief.pinned(guess.w)
    done = stages("Following the record", 3)
    loose = done(from_start(given, frozen, belief, guess, Effort(ROUNDS)))
    fit = loose if fit is None else fit
    exact = done(descend(law, frozen, belief, fit.solved, Effort(ROUNDS // 2, exact=True)))
    tried = done(try_runs(law, frozen, belief, Both(exact, loose), fit))
    found = outcome(law, frozen, fit, track.values, True)
    return _followed(law, frozen, fit, found, tried, sliding, runs)
