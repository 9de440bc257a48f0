"""The terms behind a track: the search, its whitened rows, its rivals and its verdict."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jsindy._numerics import compiled, squared
from jsindy.core import Model, Pricing, Problem, Status, System, dense, flag
from jsindy.estimation.evidence import naming_costs
from jsindy.estimation.paths import noises
from jsindy.estimation.paths.descent import ROUNDS, VAGUE, Belief, Effort, Fit, Guess, descend
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.outcome import Outcome, outcome
from jsindy.estimation.paths.search import Walk, search
from jsindy.estimation.paths.sizes import LEEWAY
from jsindy.estimation.paths.start import held_apart, scaled
from jsindy.estimation.paths.verdict import Both, Runs, believed, try_runs
from jsindy.estimation.paths.vocabulary import Vocabulary, vocabulary
from jsindy.estimation.trials.clues import dependency
from jsindy.estimation.trials.rivals import RIVALS, TIE, Rivals
from jsindy.forms.track import Track, Tracked
from jsindy.solvers import refit
from jsindy.solvers.solve import assemble, reduce_rows
from jsindy.solvers.subset import moves


class Chosen(NamedTuple):
    model: Model
    whitened: Problem  # with the verdict
    rivals: Rivals
    outcome: Outcome
    runs: Runs
    cost: Float[Array, ""]


@compiled
def _prepared(
    system: System, track: Track, allowed: Bool[Array, "equations terms"], held: Array
) -> tuple[Law, Vocabulary, Guess]:
    real, equations = track.values.dtype, len(system.states)
    known, places = (
        jnp.asarray(dense(system.prior.fixed, system.shape), real),
        jnp.arange(allowed.size),
    )
    starts = jnp.full((len(track.steps), equations * system.order), jnp.nan, real)
    law, z, _ = scaled(system, track, known, places, jnp.zeros(0, real), starts, held, ())
    words = vocabulary(law, track, z, allowed)
    return law, words, Guess(z, 0 * law.units, 0 * words.prices[0], noises.initial(law, track))


@compiled
def _vague(terms: Vocabulary, words: Array) -> Belief:
    belief = terms.using(words)[0]
    return belief._replace(firmness=belief.firmness / VAGUE)


def _rivals(law: Law, terms: Vocabulary, walk: Walk, evidence: Array) -> Rivals:
    costs, places = walk.rivals(), jnp.append(terms.places, -1)[walk.proposals.singles]
    equations, best = places // len(law.system.terms), jnp.argsort(costs)[:RIVALS]
    swaps = jnp.where(
        (places >= 0).all(axis=1) & (equations[:, 0] == equations[:, 1]), costs, jnp.inf
    )
    tie = jnp.where(swaps.min() < TIE, places[swaps.argmin()], -1)
    return Rivals(evidence, places[best], costs[best], tie)


@compiled
def _concluded(
    law: Law,
    track: Track,
    terms: Vocabulary,
    walk: Walk,
    found: Outcome,
    runs: Runs,
    allowed: Array,
    fit: Fit,
) -> Chosen:
    system, measured = law.system, len(track.centre)
    features = found.rows[:, :-1] / law.units
    whitened = Problem(
        features,
        found.rows[:, -1:] + features @ law.known.reshape(-1, 1),
        system,
        weights=track.seen.ravel().astype(features.dtype),
        groups=jnp.repeat(track.run, measured),
        allowed=allowed,
        magnitudes=found.magnitudes,
        pricing=Pricing(samples=found.samples),
    )
    reduced, touches = reduce_rows(whitened), terms.belief.directions != 0
    support = (touches & walk.words).any(axis=1)
    solution = refit(reduced, support[None])

    # On these rows alone, the prices must lead to the choice that the descents made.
    frozen = lax.stop_gradient(reduced)
    table = moves(frozen.features / frozen.scale, frozen.targets[:, 0], support, frozen.allowed[0])
    occam = jnp.log1p(squared(LEEWAY * law.units * frozen.scale))
    prices = occam + np.tile(naming_costs(system), measured).astype(occam.dtype)
    prices = jnp.where(support, jnp.minimum(prices, table.drop / 2), prices)
    needed = jnp.maximum(-table.add, (prices[:, None] - table.swap).max(axis=0))
    prices = jnp.maximum(prices, jnp.where(support, 0, needed + TIE)).reshape(system.shape)
    evidence = jnp.nan_to_num(jnp.where(support, table.drop, -table.add), neginf=0)
    near = _rivals(law, terms, walk, evidence.reshape(system.shape))
    counted = track.seen.any(axis=1, keepdims=True)
    relation = dependency(jnp.where(counted, found.states[:, :measured], 0), counted, runs.noise)
    verdict = runs.verdict.replace(tie=near.tie, dependency=relation)
    starts = support.reshape(1, *system.shape)
    whitened = whitened.with_pricing(prices=prices, starts=starts, verdict=verdict)
    model = assemble(
        whitened, reduced, solution.flagged(flag(~fit.converged, Status.NOT_CONVERGED))
    )
    return Chosen(model, whitened, near, found, runs, walk.cost)


def choose_terms(problem: Tracked) -> Chosen:
    """Gradients are those of the last linearisation, in the values."""
    system, track = problem.system, lax.stop_gradient(problem.track)
    allowed = np.ones(system.shape, bool) if problem.allowed is None else problem.allowed
    bare, held = held_apart(system)
    law, terms, start = _prepared(bare, track, allowed, held)
    walk = search(law, track, terms, start)
    belief = _vague(terms, walk.words)
    loose = descend(law, track, belief, walk.fit.solved, Effort(ROUNDS))
    fits = Both(descend(law, track, belief, loose.solved, Effort(ROUNDS // 2, exact=True)), loose)
    fit = believed(fits)
    runs = try_runs(law, track, belief, fits, fit)
    found = outcome(law, track, fit, problem.track.values)
    chosen = _concluded(law, track, terms, walk, found, runs, allowed, fit)
    whitened = chosen.whitened.replace(system=system, runs=problem.runs)
    return chosen._replace(model=chosen.model.replace(system=system), whitened=whitened)
