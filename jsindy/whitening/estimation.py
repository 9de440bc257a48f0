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

from jsindy import engine
from jsindy.batching import in_turn
from jsindy.factors import factor
from jsindy.forms import WeakProblem
from jsindy.linalg import squared
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.reduced import Reduced, reduce
from jsindy.solvers import BestSubset
from jsindy.tracing import compiled, repeat, unless_differentiated
from jsindy.trials.recurrence import share
from jsindy.whitening import pricing, variances
from jsindy.whitening.rows import Frame, back_to_samples, frame, whitened_rows
from jsindy.whitening.variances import Variances

_MOST_DENSE_ROUNDS, _MOST_ROUNDS = 8, 18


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
    misfit: Array
    round: Array
    selecting: Array
    steady: Array  # whether the last round kept the terms of the one before
    settled: Array


def _start(fixed: Frame) -> _State:
    seen, system = fixed.problem.observations, fixed.problem.system
    zeros = jnp.zeros_like(fixed.unit)
    return _State(
        seen.variables(seen.x),
        jnp.zeros(system.shape, seen.x.dtype),
        variances.initial(seen),
        pricing.Excess(zeros[0] + 1, zeros),
        zeros[0],
        *map(jnp.array, (0, False, False, False)),
    )


def _whitened_problem(fixed: Frame, state: _State, table: Array) -> tuple[Problem, Array, Array]:
    """The problem, its triangular factor, and the variance that the fit on all terms leaves."""
    problem, system = fixed.problem, fixed.problem.system
    table, groups = table.reshape(-1, table.shape[-1]), problem.observations.groups
    triangle = factor(table)
    length = problem.observations.rows * len(system.states)
    rows = length.astype(fixed.unit.dtype)
    variance = squared(triangle[-1, -1]) / jnp.maximum(1, rows - table.shape[1] + 1)
    rounding = problem.observations.rounding.max()
    prices = pricing.whitened_prices(system, triangle, rows, variance, state.excess, rounding)
    degree = np.broadcast_to(pricing.degrees(system), system.shape)
    nested = jnp.asarray([degree <= k for k in np.unique([0, *degree[0]])[-4:]])
    nested = jnp.where(state.steady, state.coefficients != 0, nested)
    whitened = Problem(
        table[:, :-1],
        table[:, -1:],
        system,
        groups=None if groups is None else jnp.repeat(groups, len(system.states)),
        runs=problem.runs,
        allowed=problem.allowed,
        magnitudes=problem.magnitudes,
        prices=jnp.where(state.selecting, prices, pricing.TOKEN_PRICE),
        starts=jnp.concatenate([(state.coefficients != 0)[None], nested]) | ~state.selecting,
        places=fixed.places,
        samples=problem.observations.samples,
        length=length,
    )
    return whitened, triangle, variance


def _round(fixed: Frame, state: _State, x: Array) -> tuple[_State, Estimate]:
    seen, unit, rows = fixed.problem.observations, fixed.unit, fixed.windows.count
    x = jnp.where(seen.aside, state.variables[:, : len(unit)], x)
    # With no Jacobian yet, the first round makes do with nearly plain least squares.
    assumed = state.variances._replace(process=state.variances.process + (state.round == 0))
    white = whitened_rows(fixed, x, state.variables, state.coefficients, assumed)
    whitened, triangle, variance = _whitened_problem(fixed, state, white.table[:rows])
    reduced = reduce(whitened, triangle, engine.rows_used(whitened))
    found = BestSubset().solve(reduced)
    model = engine.assemble(whitened, reduced, found)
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
    errors = model.standard_errors * jnp.sqrt(excess.inflation)  # pyright: ignore
    noise = unit * jnp.sqrt(state.variances.noise * variance)
    kept = jax.tree.map(lambda new, old: jnp.where(adapting, new, old), updated, state.variances)
    # Much of the slack was the noisy path's second-order error, which goes as the path is cleaned.
    kept = kept._replace(
        process=jnp.minimum(kept.process, jnp.where(state.selecting, process, jnp.inf))
    )
    after = _State(
        seen.variables(x - white.deviations**2 * push[..., 0] * unit * selecting),
        coefficients,
        kept,
        excess,
        jnp.where(state.round == 1, jnp.sqrt(variance), state.misfit),
        state.round + 1,
        selecting,
        state.selecting & ((coefficients != 0) == (state.coefficients != 0)).all(),
        state.selecting
        & pricing.settled(coefficients, state.coefficients, errors)
        & variances.close(kept, state.variances),
    )
    return after, Estimate(
        model.replace(standard_errors=errors),
        whitened.replace(starts=model.support[None]),
        reduced,
        after.variables,
        noise,
        unit,
        after.misfit,
        share(excess.model_error, squared(residual)),
        jnp.maximum(variance, 1) * state.excess.inflation,
        fixed.crowded,
    )


@in_turn
def _rounds(fixed: Frame) -> tuple[Estimate, _State]:
    return repeat(
        lambda state: _round(fixed, state, fixed.problem.observations.x),
        lambda state: ~state.settled & (state.round < _MOST_ROUNDS),
        _start(fixed),
    )


@compiled
def estimate(problem: WeakProblem) -> Estimate:
    """Run the rounds until the coefficients stop moving. Gradients are those of the last round."""
    fixed = frame(lax.stop_gradient(problem))
    found, last = _rounds(fixed)

    def again(fixed: Frame, last: _State, x: Array) -> Estimate:
        return _round(*lax.stop_gradient((fixed, last)), x)[1]

    return unless_differentiated(found, again, fixed, last, problem.observations.x)
