"""Gauss–Newton rounds on the path and the unknowns, while the noises climb their likelihood.

    minimise  Σ ‖(yₖ − Hₖzₖ)/σ‖² + Σ ‖(zₖ₊₁ − flow(zₖ; w))/(q √Δₖ)‖² + ‖(w − expected)/leeway‖²

A fit's score is −2 log of its evidence: that minimum, plus the log-determinants that come from
integrating over z and w.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jsindy._numerics import factor, lapack, repeat, squared, triangular_factor
from jsindy.estimation.paths import noises, smoother
from jsindy.estimation.paths.flow import Transitions, transitions
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.noises import Noises
from jsindy.forms.track import Track

_REACH = 1.0  # the longest move in a round: a spread for a state, and a factor e for a constant
_SETTLED = 0.1  # in χ²
_FAILED = 1e3  # in χ², for each interval that the integrator could not cross


class Guess(NamedTuple):
    z: Float[Array, "rows z"]
    w: Float[Array, " unknowns"]
    noises: Noises
    free: Bool[Array, " unknowns"]  # the others go to their expected value
    leeway: Array = None


class Fit(NamedTuple):
    """A guess, and the problem linearised there."""

    guess: Guess
    links: Transitions
    triangle: Float[Array, "unknowns+1 unknowns+1"]  # of the rows [A b] of A w ≈ b
    solved: Float[Array, " unknowns"]  # their solution, with the prior
    root: Float[Array, "unknowns unknowns"]  # of its covariance
    score: Float[Array, ""]
    settled: Bool[Array, ""]


def regression(found: smoother.Eliminated, w: Array) -> Float[Array, "values unknowns+1"]:
    """The rows [A b] of A w ≈ b."""
    table = found.table.reshape(-1, len(w) + 1)
    return table.at[:, -1].set(table[:, :-1] @ w - table[:, -1])


def _solve(law: Law, triangle: Array, w: Array, free: Array) -> tuple[Array, Array, Array]:
    """δw, the root of its covariance, and the score less the path's volume."""
    a, back = triangle[:, :-1], (law.expected - w) * ~free
    prior = jnp.column_stack([jnp.diag(1 / law.leeway), (w - law.expected) * free / law.leeway])
    r = triangular_factor(jnp.vstack([jnp.column_stack([a * free, triangle[:, -1] + a @ back]), prior]))
    root = lapack.invert_upper(r[:-1, :-1]) * free
    occam = 2 * jnp.log(jnp.abs(jnp.diagonal(r)[:-1]) * law.leeway).sum()
    return back - root @ r[:-1, -1], root, squared(r[-1, -1]) + occam


class _State(NamedTuple):
    guess: Guess
    step: Array  # the last full step of the path
    share: Array  # how much of it was taken
    score: Array
    round: Array
    stop: Array


def _round(law: Law, track: Track, state: _State, exact: Array, bar: Array) -> tuple[_State, Fit]:
    guess = state.guess
    z, w, old, free, leeway = guess
    top = law.leeway
    law = law.replace(leeway=leeway)
    links = transitions(law, track, z, w, noises.tolerance(law, track, old))
    found = smoother.eliminate(links, z, track.values, noises.weights(law, track, old))
    triangle = factor(found.table.reshape(-1, len(w) + 1))
    change, root, score = _solve(law, triangle, w, free)
    score = jnp.nan_to_num(score + found.volume + _FAILED * (~links.reached).sum(), nan=jnp.inf, posinf=jnp.inf)
    column = jnp.append(change, 1)
    step = smoother.response(found, column[:, None])[..., 0] * (track.real & ~track.ahead)[:, None]
    left = smoother.residuals(found, found.table @ column, found.table[..., :-1] @ root)

    # Where two steps disagree, the secant through them says how far to go.
    secant = state.share * squared(state.step).sum() / (state.step * (state.step - step)).sum()
    share = jnp.where(secant > 0, jnp.clip(secant, 0.2, 1), 1)
    longest = jnp.abs(jnp.append(step, change[len(law.places) :])).max()
    near = longest < _REACH
    share = jnp.minimum(share, law.lab[2] / longest)
    new = noises.update(law, track, old, *left, exact)
    trust = share / (1 + (longest / law.lab[0]) ** 2)
    new = new._replace(wild=jnp.where(longest < law.lab[1], new.wild, old.wild))
    new = jax.tree.map(lambda new, old: old * (new / old) ** trust, new, old)

    moved = jnp.abs(score - state.score)
    annealed = ~exact | (old.process < 2 * noises.least_process(law, track, old)).all()
    settled = near & annealed & (moved < _SETTLED) & (share > 0.5) 
    hopeless = ~jnp.isfinite(score) | (score - 5 * moved > bar)
    after = Guess(z + share * step, w + share * change, new, free, jnp.where(law.lab[3] == 0, leeway, jnp.clip(jnp.sqrt(squared(w + change) + squared(root).sum(axis=1)) * law.lab[3], law.lab[4], top)))
    triangle = triangle.at[:, -1].set(triangle[:, :-1] @ w - triangle[:, -1])
    fit = Fit(guess, links, triangle, w + change, root, score + jnp.where(settled, 0, moved), settled)
    return _State(after, step, share, score, state.round + 1, settled | hopeless), fit


def descend(law: Law, track: Track, guess: Guess, most: Array, exact: Array, bar: Array) -> Fit:
    """Take at most `most` rounds. Stop sooner if the score settles, or will not come under `bar`."""
    one = jnp.ones((), guess.z.dtype)
    start = _State(guess, 0 * guess.z, one, one * jnp.inf, jnp.array(0), jnp.array(False))
    fit, state = repeat(
        lambda state: _round(law, track, state, exact, bar),
        lambda state: ~state.stop & (state.round < most),
        start,
    )
    return fit, state.round + 1
