"""Choose terms by their evidence. The linearised problem proposes, and a descent decides.

An opening fits every term from a path through the samples. It holds the terms small, and higher
degrees smaller, so that the path finds the motion before the terms can fit its faults. A walk then
moves from set to set while the cost falls. If that took many moves the opening was poor, so the
best set opens again from the samples. If the equations' error came out large, it may have
swallowed the sensors' noise, so every term opens again with the equations taken as exact. If
that error recurs with the state, the prices rise to allow for it, and the best set opens again.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import chunk_size, chunked_map, column_norms, compiled, triangular_factor
from jsindy._numerics.progress import iterate
from jsindy.core import SLIGHT
from jsindy.estimation.paths.descent import Belief, Effort, Fit, Guess, blank_fit, descend
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.noises import clock
from jsindy.estimation.paths.verdict import recurring
from jsindy.estimation.paths.vocabulary import Vocabulary
from jsindy.estimation.trials.rivals import TIE, best_moves
from jsindy.forms.track import Track
from jsindy.solvers.subset import Moves, local_search, moves, net

_OPENING_ROUNDS, _TRIAL_ROUNDS = 20, 12
_SINGLES, _MOST_TRIALS, _MOST_OPENINGS = 6, 48, 5
_PROMISING = 2 * TIE  # A proposal may look this much worse, as the linearisation can be so far off.


class Proposals(NamedTuple):
    """What the linearised problem says to try next.

    Attributes:
        queue: Sets of words: the ends of searches on that problem, then single moves.
        promising: Which of those are worth a descent.
        singles: The word that each single move drops, and the word that it adds; −1 for none.
        forecasts: What each is forecast to add to the cost.
    """

    queue: Bool[Array, "proposals words"]
    promising: Bool[Array, " proposals"]
    singles: Int[Array, "singles 2"]
    forecasts: Float[Array, " singles"]


class Walk(NamedTuple):
    """The best set so far, what to try next, and what has been tried.

    Attributes:
        cost: The fit's score plus the words' prices.
        visited: The sets that have been tried, with their `costs`.
    """

    fit: Fit
    words: Bool[Array, " words"]
    cost: Float[Array, ""]
    proposals: Proposals
    visited: Bool[Array, "trials words"]
    costs: Float[Array, " trials"]
    trials: Int[Array, ""]
    steps: Int[Array, ""]

    def known_costs(self, sets: Bool[Array, "n words"]) -> tuple[Array, Array]:
        """Whether each set has been tried, and its cost if so."""
        same = (sets[:, None] == self.visited).all(axis=2) & (
            jnp.arange(len(self.costs)) < self.trials
        )
        return same.any(axis=1), self.costs[same.argmax(axis=1)]

    def rivals(self) -> Float[Array, " singles"]:
        """What each single move adds to the cost: as tried, or else as forecast."""
        queue, _, singles, forecasts = self.proposals
        tried, costs = self.known_costs(queue[-len(singles) :])
        return jnp.where(tried & jnp.isfinite(forecasts), costs - self.cost, forecasts)


def _proposals(terms: Vocabulary, fit: Fit, words: Array, afresh: Array) -> Proposals:
    _, directions, firmness = terms.belief
    rows = jnp.column_stack([fit.triangle[:, :-1] @ directions, fit.triangle[:, -1]])
    prior = jnp.pad(firmness, ((0, 1), (0, 1)))
    r = triangular_factor(jnp.vstack([rows, prior]))

    def changes(r: Array, words: Array) -> Moves:
        lengths = column_norms(r[:, :-1])
        return moves(r[:, :-1] / lengths, r[:, -1], words, terms.allowed, lengths)

    # The Occam factor is the posterior's log-determinant less the prior's. Each word's share of
    # the second is taken as it is beside the present words.
    alone = changes(prior, words)
    shares = jnp.nan_to_num(jnp.where(words, -alone.drop, alone.add), posinf=0)
    negative, positive = terms.prices - shares

    def costs(words: Array) -> Moves:
        table = changes(r, words)
        return net(table, words, jnp.where(table.rising, positive, negative))

    here, places = costs(words), jnp.arange(len(words))
    singles, forecasts = best_moves(here, terms.required, _SINGLES)
    moved = (words & (places != singles[:, :1])) | (places == singles[:, 1:])
    # A search from a swap finds one term that does the work of two.
    swaps = moved[jnp.argsort((singles < 0).any(axis=1), stable=True)[:2]]
    nested = (terms.degrees <= jnp.arange(3)[:, None]).at[0].set(False)
    starts = (jnp.vstack([words, swaps, nested]) | terms.required) & terms.allowed
    search = functools.partial(local_search, costs, terms.required, jnp.asarray(0.1, rows.dtype))
    opened = words.sum() == terms.allowed.sum()
    wanted = jnp.array([True, ~opened, ~opened, afresh, afresh, afresh])
    ends = chunked_map(lambda each: search(*each), (starts, wanted), chunk_size(1, 1))
    order = jnp.argsort(ends.cost)
    promising = jnp.append(ends.cost[order] - here.residual, forecasts) < _PROMISING
    return Proposals(jnp.vstack([ends.support[order], moved]), promising, singles, forecasts)


class _Trial(NamedTuple):
    walk: Walk
    words: Array
    belief: Belief
    bar: Array  # on the score
    going: Array


@compiled
def _after(terms: Vocabulary, walk: Walk, fit: Fit, words: Array, opening: Array) -> _Trial:
    """Take a descent's result in, and name the next trial. An opening's score does not count."""
    cost = fit.score + terms.price(words, fit.solved.v)
    cost = jnp.where(opening | ~terms.using(words)[1] | jnp.isnan(cost), jnp.inf, cost)
    walk = walk._replace(
        visited=walk.visited.at[walk.trials].set(words),
        costs=walk.costs.at[walk.trials].set(cost),
        trials=jnp.where(opening, 0, walk.trials + 1),
    )

    def moved() -> Walk:
        steps = jnp.where(opening, 0, walk.steps + 1)
        proposals = _proposals(terms, fit, words, steps <= 1)
        return Walk(fit, words, cost, proposals, walk.visited, walk.costs, walk.trials, steps)

    walk = lax.cond(opening | (cost < walk.cost - 0.1), moved, lambda: walk)
    queue, promising = walk.proposals[:2]
    waiting = promising & ~walk.known_costs(queue)[0]
    # Once an equation is empty its state passes for noise, and no term comes back. So that is last.
    touches = terms.belief.directions.reshape(len(fit.guess.noises.sensor), -1, len(words)).any(1)
    words = queue[(waiting * (1 + (queue[:, None] & touches).any(axis=2).sum(axis=1))).argmax()]
    bar = walk.cost + TIE - terms.prices.min(axis=0).sum(where=words)
    return _Trial(
        walk, words, terms.using(words)[0], bar, waiting.any() & (walk.trials < _MOST_TRIALS)
    )


@compiled
def _opening(terms: Vocabulary, words: Array) -> Belief:
    return terms.using(words, opening=True)[0]


class _Best(NamedTuple):
    """The best walk so far, and the next opening."""

    walk: Walk
    terms: Vocabulary  # with the allowance for `model_error`
    model_error: Float[Array, " equations"]
    words: Array
    exact: Array
    doubted: Array  # whether an opening has taken the equations as exact
    openings: Array
    going: Array


@compiled
def _better(law: Law, track: Track, plain: Vocabulary, old: _Best, new: Walk) -> _Best:
    better = (old.walk.cost - new.cost > 1) | (old.openings == 0)
    walk = jax.tree.map(functools.partial(jnp.where, better), new, old.walk)
    variances, count = walk.fit.guess.noises, len(track.centre)
    exact = ~old.doubted & (variances.process > SLIGHT**2).any()

    # Only the part of the innovations that the equations' error makes can be model error.
    step = variances.process[:count] * clock(law, track).mean(where=track.steps > 0)
    shares = jnp.nan_to_num(jnp.divide(*recurring(law, track, walk.fit))).clip(0, 1)
    model_error = shares * track.seen.sum(axis=0) * step / (step + variances.sensor)
    raised = ~exact & (model_error > 2 * old.model_error + 1).any()
    model_error = jnp.maximum(old.model_error, model_error * raised)
    terms = plain.allowing(law.system, model_error)
    walk = walk._replace(
        cost=walk.cost + (terms.prices - old.terms.prices)[0].sum(where=walk.words)
    )

    going = (exact | raised | (better & (new.steps > 1))) & (old.openings + 1 < _MOST_OPENINGS)
    words = jnp.where(exact, terms.allowed, walk.words)
    return _Best(
        walk, terms, model_error, words, exact, old.doubted | exact, old.openings + 1, going
    )


@compiled
def _blank(terms: Vocabulary, start: Guess) -> _Best:
    """Nothing found yet: every word, at an infinite cost."""
    fit, zeros = blank_fit(start), functools.partial(jnp.zeros, dtype=start.z.dtype)
    proposals = jax.eval_shape(_proposals, terms, fit, terms.allowed, jnp.array(True))
    proposals, none = jax.tree.map(jnp.zeros_like, proposals), jnp.array(0)
    visited, costs = zeros((_MOST_TRIALS, len(start.v))) > 0, zeros(_MOST_TRIALS)
    walk = Walk(fit, terms.allowed, fit.score, proposals, visited, costs, none, none)
    flags = map(jnp.array, (False, False, 0, True))
    return _Best(walk, terms, 0 * start.noises.sensor, terms.allowed, *flags)


def search(law: Law, track: Track, plain: Vocabulary, start: Guess) -> Walk:
    """The walk that ended at the least cost."""

    def trial(terms: Vocabulary, last: _Trial) -> _Trial:
        effort = Effort(_TRIAL_ROUNDS, bar=last.bar)
        fit = descend(law, track, last.belief, last.walk.fit.guess, effort)
        return _after(terms, last.walk, fit, last.words, np.False_)

    def opening(best: _Best) -> _Best:
        terms, found = best.terms, best.walk.fit.guess
        guess, effort = (
            start._replace(w=found.w, v=found.v),
            Effort(_OPENING_ROUNDS, best.exact, rough=True),
        )
        fit = descend(law, track, _opening(terms, best.words), guess, effort)
        first = _after(terms, best.walk, fit, best.words, np.True_)
        last = iterate(
            functools.partial(trial, terms), lambda now: now.going, first, "Trying terms"
        )
        return _better(law, track, plain, best, last.walk)

    return iterate(opening, lambda best: best.going, _blank(plain, start), "Finding the path").walk
