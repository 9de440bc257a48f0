"""Estimate the states, the noise and the terms together, by Gauss–Newton rounds.

Each round linearises the weak rows around the present path and whitens them. The first rounds fit
every term, and rescale the noise until it explains their residual. The later ones choose terms,
and move the path to where that model and the samples agree best.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jsindy._numerics import factor, in_turn, repeat, squared, unless_differentiated
from jsindy.core import Model, Pricing, Problem, Reduced, kernel, lay_out, reduce
from jsindy.estimation import evidence, pricing, variances
from jsindy.estimation.inputs import path
from jsindy.estimation.rows import Frame, back_to_samples, frame, whitened_rows
from jsindy.estimation.trials.recurrence import share
from jsindy.estimation.variances import Variances
from jsindy.forms.observations import Observations
from jsindy.solvers import BestSubset
from jsindy.solvers.solve import assemble, rows_used

_MOST_DENSE_ROUNDS, _MOST_ROUNDS = 8, 18
_LATE = _MOST_ROUNDS - 4  # From here the allowance only rises, so that no term comes and goes.
_ACCURACY = 1e-5  # of the quadrature. Terms can mimic its error so well that no residual shows it.


class Estimate(NamedTuple):
    model: Model
    whitened: Problem
    reduced: Reduced
    variables: Array  # the library's, along the denoised path
    noise: Float[Array, " states"]
    unit: Float[Array, " states"]  # the noise as first estimated, but never zero
    misfit: Float[Array, ""]  # the residual of all terms together, over what that noise explains
    systematic: Float[Array, ""]  # the share of the squared residual that is model error
    chi: Float[Array, ""]  # the squared residual that counts as 1 in χ²
    crowded: Array | None  # the equations that need more than their candidates


class _State(NamedTuple):
    variables: Array
    coefficients: Array
    variances: Variances
    excess: pricing.Excess
    allowance: Array  # for model error
    misfit: Array
    round: Array
    selecting: Array
    chosen: Array  # whether the last round chose its terms
    steady: Array  # whether the last round kept the terms of the one before
    settled: Array


def _start(fixed: Frame) -> _State:
    seen, system = fixed.seen, fixed.problem.system
    zeros, first = jnp.zeros_like(fixed.unit), variances.initial(seen)
    return _State(
        path(seen, seen.x, seen.u, first.input_unit),
        jnp.zeros(system.shape, seen.x.dtype),
        first,
        pricing.Excess(zeros[0] + 1, zeros),
        zeros,
        zeros[0],
        *map(jnp.array, (0, False, False, False, False)),
    )


def _chi(state: _State, variance: Array) -> Array:
    """The squared residual that counts as 1 in χ²."""
    return jnp.maximum(variance, 1) * state.excess.inflation


def _prices(fixed: Frame, state: _State, triangle: Array, chi: Array) -> Array:
    """Under the prior that the last round's terms share their equation's typical rate evenly."""
    kept = (state.coefficients != 0) & state.chosen
    counts = jnp.maximum(kept.sum(axis=1, keepdims=True), 1).astype(chi.dtype)
    prior = fixed.sizes / jnp.sqrt(counts * chi)
    prior, kept = (lay_out(table, triangle[:, -1:], fixed.places)[0] for table in (prior, kept))
    occam = evidence.occam_factor(triangle[:, :-1] * prior, kept)
    unseen = squared(jnp.maximum(fixed.seen.rounding.max(), _ACCURACY) * triangle[:, -1]).sum()
    return evidence.prices(fixed.problem.system, occam, chi, state.allowance + unseen)


def _whitened_problem(fixed: Frame, state: _State, table: Array) -> tuple[Problem, Array, Array]:
    """The problem, its triangular factor, and the variance that the fit on all terms leaves."""
    problem, seen, system = fixed.problem, fixed.seen, fixed.problem.system
    table, states = table.reshape(-1, table.shape[-1]), len(system.states)
    triangle, rows = factor(table), (seen.rows * states).astype(fixed.unit.dtype)
    variance = squared(triangle[-1, -1]) / jnp.maximum(1, rows - table.shape[1] + 1)
    prices = _prices(fixed, state, lax.stop_gradient(triangle), _chi(state, variance))
    degree = np.broadcast_to(pricing.degrees(system), system.shape)
    nested = jnp.asarray([degree <= k for k in np.unique([0, *degree[0]])[-4:]])
    nested = jnp.where(state.steady, state.coefficients != 0, nested)
    whitened = Problem(
        table[:, :-1],
        table[:, -1:],
        system,
        weights=(jnp.arange(len(table)) < seen.rows * states).astype(rows.dtype),
        groups=None if seen.groups is None else jnp.repeat(seen.groups, states),
        runs=problem.runs,
        allowed=problem.allowed,
        magnitudes=problem.magnitudes,
        pricing=Pricing(
            jnp.where(state.selecting, prices, pricing.TOKEN_PRICE),
            jnp.concatenate([(state.coefficients != 0)[None], nested]) | ~state.selecting,
            fixed.places,
            seen.samples,
        ),
    )
    return whitened, triangle, variance


def _round(fixed: Frame, state: _State, x: Array) -> tuple[_State, Estimate]:
    seen, unit, rows = fixed.seen, fixed.unit, fixed.windows.count
    x = jnp.where(seen.aside, state.variables[:, : len(unit)], x)
    # With no Jacobian yet, the first round makes do with nearly plain least squares.
    assumed = state.variances._replace(process=state.variances.process + (state.round == 0))
    white = whitened_rows(fixed, x, state.variables, state.coefficients, assumed)
    whitened, triangle, variance = _whitened_problem(fixed, state, white.table[:rows])
    reduced = reduce(whitened, triangle, rows_used(whitened))
    found = BestSubset().solve(reduced)
    model = assemble(whitened, reduced, found)
    # Even where round-off spoils the coefficients of all terms together, their sum is sound.
    coefficients = jnp.nan_to_num(reduced.with_fixed(found.coefficients))
    residual = whitened.residuals(coefficients).reshape(rows, -1)
    padded = jnp.pad(residual, ((0, len(white.table) - rows), (0, 0)))
    push, pull = back_to_samples(fixed, white, padded)

    spare = 1 - reduced.cast((coefficients != 0).sum()) / reduced.rows
    updated, process = variances.update(seen, state.variances, push, pull, spare)
    adapting = ~state.selecting & (state.round > 0) & (state.round < _MOST_DENSE_ROUNDS)
    adapting &= ~variances.close(updated, state.variances)
    selecting = ~adapting & (state.round > 0)
    excess = pricing.excess(whitened, reduced, residual, seen, state.variables)
    errors = jnp.asarray(model.standard_errors) * jnp.sqrt(excess.inflation)
    ratio = variance / variances.real_share(seen, white.probes[:rows])
    noise = unit * jnp.sqrt(state.variances.noise * ratio)
    kept = jax.tree.map(lambda new, old: jnp.where(adapting, new, old), updated, state.variances)
    # Much of the slack was the noisy path's second-order error, which goes as the path is cleaned.
    kept = kept._replace(
        process=jnp.minimum(kept.process, jnp.where(state.selecting, process, jnp.inf))
    )
    off = white.deviations**2 * push[..., 0] * jnp.concatenate([unit, kept.input_unit]) * selecting
    after = _State(
        path(seen, x - off[:, : len(unit)], seen.u - off[:, len(unit) :], kept.input_unit),
        coefficients,
        kept,
        excess,
        jnp.maximum(excess.model_error, state.allowance * (state.round >= _LATE)),
        jnp.where(state.round == 1, jnp.sqrt(ratio), state.misfit),
        state.round + 1,
        selecting,
        state.selecting,
        state.selecting & ((coefficients != 0) == (state.coefficients != 0)).all(),
        state.selecting
        & pricing.settled(coefficients, state.coefficients, errors)
        & variances.close(kept, state.variances),
    )
    return after, Estimate(
        model.replace(standard_errors=errors),
        whitened.with_pricing(starts=model.support[None]),
        reduced,
        after.variables,
        noise,
        unit,
        after.misfit,
        share(excess.model_error, squared(residual)),
        _chi(state, variance),
        fixed.crowded,
    )


@in_turn
def _rounds(fixed: Frame) -> tuple[Estimate, _State]:
    return repeat(
        lambda state: _round(fixed, state, fixed.seen.x),
        lambda state: ~state.settled & (state.round < _MOST_ROUNDS),
        _start(fixed),
    )


@kernel
def estimate(problem: Problem, seen: Observations) -> Estimate:
    """Run the rounds until the coefficients stop moving. Gradients are those of the last round."""
    fixed = frame(*lax.stop_gradient((problem, seen)))
    found, last = _rounds(fixed)

    def again(fixed: Frame, last: _State, x: Array) -> Estimate:
        return _round(*lax.stop_gradient((fixed, last)), x)[1]

    return unless_differentiated(found, again, fixed, last, seen.x)
