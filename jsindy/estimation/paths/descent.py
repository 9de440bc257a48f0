"""Gauss–Newton rounds on the path and the unknowns, while the noises climb their likelihood.

    minimise  Σ ‖(yₖ − Hₖzₖ)/σ‖² + Σ ‖(zₖ₊₁ − flow(zₖ; w))/(q √Δₖ)‖² + ‖firmness v‖²

A fit's score is −2 log of its evidence: that minimum, plus the log-determinants that come from
integrating over z and w.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jsindy._numerics import (
    compiled,
    equalities,
    factor,
    lapack,
    namespace,
    repeat,
    squared,
    triangular_factor,
)
from jsindy.estimation.paths import noises, smoother
from jsindy.estimation.paths.amounts import start_cost
from jsindy.estimation.paths.flow import Transitions, transitions
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.noises import Noises
from jsindy.forms.track import Track

ROUNDS = 60  # for a fit that must settle
VAGUE = 30.0  # times the prior of a search: so wide that it shrinks no chosen term
_REACH = 1.0  # the longest move in a round: in spreads, and twice that of a constant's logarithm
_NEAR, _SHORTEST = 0.3, 0.2  # of that reach, where the linearisation holds; and of a full step
# In χ² for a factor e. While the equations are loose, their error is least where a hidden state
# shrinks to nothing, so a constant that the data hardly feel must not follow that pull.
_WARY = 10.0
_SETTLED = 0.1  # in χ²
_HOPE = 5.0  # the rounds for which a score may go on falling at its present rate
_PATIENCE = 8  # rounds in which a descent must leave values that the integrator cannot follow
_FAILED = 1e3  # in χ², for each interval that the integrator could not cross


class Belief(NamedTuple):
    """The prior w = mean + directions @ v, where firmness @ v is standard normal."""

    mean: Float[Array, " unknowns"]
    directions: Float[Array, "unknowns directions"]  # zeros for one that is not in use
    firmness: Float[Array, "directions directions"]  # triangular

    @compiled
    def pinned(self, w: Array) -> "Belief":
        return Belief(w, 0 * self.directions, self.firmness)

    def under(self, rules: equalities.Equalities) -> "Belief":
        """Given that C w = d, or as near to that as its directions allow."""
        (matrix, totals), directions = rules, self.directions
        spans = directions @ lapack.pinv(matrix @ directions)
        mean = self.mean + spans @ (totals - matrix @ self.mean)
        return Belief(mean, directions - spans @ matrix @ directions, self.firmness)


class Guess(NamedTuple):
    z: Float[Array, "rows z"]
    w: Float[Array, " unknowns"]
    v: Float[Array, " directions"]  # Steps from here keep digits that a solve from zero would lose.
    noises: Noises


class Fit(NamedTuple):
    """A guess, and the problem linearised there."""

    guess: Guess
    links: Transitions
    triangle: Float[Array, "unknowns+1 unknowns+1"]  # of the rows [A b] of A w ≈ b
    solved: Guess  # their solution, with the prior
    root: Float[Array, "unknowns directions"]  # of the covariance of w
    score: Float[Array, ""]
    converged: Bool[Array, ""]


@compiled
def blank_fit(guess: Guess) -> Fit:
    """What a loop holds before its first descent."""
    (rows, size), unknowns = guess.z.shape, len(guess.w)
    zeros = functools.partial(jnp.zeros, dtype=guess.z.dtype)
    square, root = zeros((rows, size, size)), zeros((unknowns, len(guess.v)))
    links = Transitions(guess.z, square, square, zeros((rows, size, unknowns)), zeros(rows) > 0)
    triangle = zeros((unknowns + 1, unknowns + 1))
    return Fit(guess, links, triangle, guess, root, zeros(()) + jnp.inf, zeros(()) > 0)


def regression(table: Float[Array, "rows unknowns+1"], w: Array) -> Float[Array, "rows unknowns+1"]:
    """The rows [A b] of A w ≈ b, from those whose product with [δw, 1] should vanish."""
    return table.at[:, -1].set(table[:, :-1] @ w - table[:, -1])


def _solve(belief: Belief, triangle: Array, guess: Guess) -> tuple[Array, ...]:
    """δw, δv, the root of the covariance of w, and the score less the path's volume."""
    mean, directions, firmness = belief
    a, v = triangle[:, :-1], guess.v * directions.any(axis=0)
    back = mean + directions @ v - guess.w
    rows = jnp.column_stack([a @ directions, triangle[:, -1] + a @ back])
    r = triangular_factor(jnp.vstack([rows, jnp.column_stack([firmness, firmness @ v])]))
    root = lapack.invert_upper(r[:-1, :-1])
    change = -root @ r[:-1, -1]
    score = (
        squared(r[-1, -1])
        + 2 * jnp.log(jnp.abs(jnp.diagonal(r)[:-1] / jnp.diagonal(firmness))).sum()
    )
    return back + directions @ change, v + change - guess.v, directions @ root, score


def _within_reach(law: Law, root: Array, change: Array, annealed: Array) -> tuple[Array, Array]:
    """Levenberg's step, damped just enough to keep the constants in reach; and the χ² it forgoes.

    Merely shortened, the step would follow the least determined constants, and those run away.
    """
    if not len(law.sizes):
        return change, jnp.zeros((), root.dtype)
    turn, sizes, _ = lapack.svd(root)
    damping = np.append(0, np.geomspace(1e-2, 1e10, 37))[:, None]
    damping = jnp.maximum(damping, _WARY * ~annealed).astype(root.dtype)
    parts = change @ turn / (1 + damping * sizes**2)
    near = jnp.abs(parts @ turn[len(law.places) :].T).max(axis=1) < _REACH / 2
    least = near.at[-1].set(True).argmax()
    return turn @ parts[least], squared(parts * damping * sizes)[least].sum()


class _State(NamedTuple):
    guess: Guess
    step: Array  # the last full step of the path
    share: Array  # how much of it was taken
    score: Array
    gain: Array  # what the last step of w was to take off χ²
    round: Array
    stop: Array


class Effort(NamedTuple):
    """When to stop: after `rounds`, once the score settles, or if it will not come under `bar`."""

    rounds: ArrayLike
    exact: ArrayLike = False  # whether the equations' error is annealed away, or estimated
    bar: ArrayLike = np.inf
    rough: ArrayLike = False  # as in `transitions`; the score then means nothing


def _round(
    law: Law, track: Track, belief: Belief, effort: Effort, state: _State
) -> tuple[_State, Fit]:
    z, w, v, old = guess = state.guess
    exact = jnp.asarray(effort.exact)
    links = transitions(law, track, z, w, noises.tolerance(law, track, old, exact), effort.rough)
    found = smoother.eliminate(
        links, z, track.values, noises.weights(law, track, old, effort.rough)
    )
    triangle = factor(found.table.reshape(-1, len(w) + 1))
    change, turn, root, score = _solve(belief, triangle, guess)
    score += found.volume + noises.prior_cost(track, old) + _FAILED * (~links.reached).sum()
    annealed = (old.process < 2 * noises.least_process(law, track, old)).all() | ~exact
    full, (change, forgone) = change, _within_reach(law, root, change, annealed)
    turn += belief.directions.T @ (change - full)
    column = jnp.append(change, 1)
    step = smoother.response(found, column[:, None])[..., 0] * (track.real & ~track.ahead)[:, None]
    left = smoother.residuals(found, found.table @ column, found.table[..., :-1] @ root)
    doubts = old.sensor * old.wild * jnp.maximum(1 - left[1][:, law.size :], noises.FLOOR)
    score += start_cost(law, track, z + step, doubts)
    new = noises.update(law, track, old, z + step, *left, exact)

    # Where two steps disagree, the secant through them says how far to go.
    secant = state.share * squared(state.step).sum() / (state.step * (state.step - step)).sum()
    reach = _REACH * jnp.maximum(jnp.abs(z), 1).at[:, len(law.centre) :].set(1)
    longest = jnp.abs(step / reach).max()
    share = jnp.minimum(jnp.where(secant > 0, jnp.clip(secant, _SHORTEST, 1), 1), 1 / longest)
    # While the path is astray, good values would pass for outliers.
    new = new._replace(wild=jnp.where(longest < _NEAR, new.wild, old.wild))
    new = new._replace(between=jnp.where(annealed, new.between, 1 / _WARY))

    def after(share: ArrayLike) -> Guess:
        variances = jax.tree.map(lambda new, old: old * (new / old) ** share, new, old)
        return Guess(z + share * step, w + share * change, v + share * turn, variances)

    score = jnp.where(jnp.isfinite(score) & jnp.isfinite(longest), score, jnp.inf)
    moved = jnp.nan_to_num(jnp.abs(score - state.score), nan=jnp.inf, posinf=jnp.inf)
    near = (longest < _NEAR) & annealed & (forgone < _SETTLED)
    settled = near & (moved < _SETTLED * share)
    lost = ~links.reached.all() & (state.round >= _PATIENCE)
    hopeless = lost | jnp.isinf(score) | (annealed & (score - _HOPE * moved > effort.bar))
    # Exact fits are wanted to more digits than the score shows, so they go on while they gain.
    gain = squared(triangle[:, :-1] @ change).sum()
    polishing = exact & (gain > _SETTLED**4) & (gain < 0.9 * state.gain)
    doubted = score + forgone + jnp.where(settled, 0, moved)
    # A score may flicker for ever, as the integrator gains and loses a step.
    converged = settled | (near & (moved < 1) & (gain < _SETTLED))
    fit = Fit(guess, links, regression(triangle, w), after(1), root, doubted, converged)
    stop = (settled & ~polishing) | hopeless
    return _State(after(share), step, share, score, gain, state.round + 1, stop), fit


@compiled
def _descend(law: Law, track: Track, belief: Belief, guess: Guess, effort: Effort) -> Fit:
    one = jnp.ones((), guess.z.dtype)
    return repeat(
        functools.partial(_round, law, track, belief, effort),
        lambda state: ~state.stop & (state.round < effort.rounds),
        _State(
            guess, 0 * guess.z, one, one * jnp.inf, one * jnp.inf, jnp.array(0), jnp.array(False)
        ),
    )[0]


def descend(law: Law, track: Track, belief: Belief, guess: Guess, effort: Effort) -> Fit:
    """The last round's fit. If it has not settled, its score is raised by its last change."""
    kinds = np.int32, np.bool_, track.values.dtype, np.bool_
    effort = Effort(*(namespace(x).asarray(x, kind) for x, kind in zip(effort, kinds, strict=True)))
    return _descend(law, track, belief, guess, effort)
