"""Runs of an ODE, restarted along its record.

Each run starts near a sample, and Gauss–Newton steps move that start within the sample's noise
to where the run fits best. So a right model leaves noise alone, even if it is chaotic.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Inexact, Int

from jsindy._numerics import squared
from jsindy._numerics.rosenbrock import inverse
from jsindy.core import System, Verdict
from jsindy.estimation.trials.course import Course, cut_into_runs, follow, spread_of
from jsindy.estimation.trials.steps import Flow
from jsindy.forms.observations import Observations

# All in spreads.
_LINEAR = 0.7  # Once a run is this far off, the rest of it says nothing of a better start.
_LOST = 3.0  # the most that an error counts for, and what a blow-up does
_ANCHOR = 0.02  # Moving a start by its noise costs as much as this error all along the run.
_HAIR = 0.01  # a move of a start that no user would think to make
_EDGE = 4  # cells: one test function, within which a segment's path and its derivatives are poor
_MOST_PASSES, _PROGRESS = 20, 0.99


class Trial(NamedTuple):
    """The runs at each sample, where each of them starts, and what they show."""

    states: Inexact[Array, "samples states"]
    first: Bool[Array, " samples"]
    verdict: Verdict


def _errors(course: Course, states: Array) -> Array:
    errors = states - course.x
    return jnp.where(jnp.abs(errors) < _LOST, errors, _LOST) * course.counted


def _verdict(course: Course, errors: Array, recurring: Array) -> Verdict:
    """Noise is the part of the error that second differences show.

    It is no more than they show in the samples themselves, nor than the part that does not
    recur with the state. Coarse sampling would otherwise pass any error off as noise.
    """
    joined = course.counted & jnp.roll(course.counted, 1, axis=0) & ~course.first[:, None]
    inner = joined & jnp.roll(joined, -1, axis=0)

    def roughness(values: Array) -> Array:
        bends = jnp.roll(values, 1, axis=0) - 2 * values + jnp.roll(values, -1, axis=0)
        return jnp.nan_to_num(squared(bends / course.size).mean(axis=0, where=inner)) / 6

    total = squared(errors / course.size).mean(axis=0, where=course.counted)
    noise = jnp.minimum(roughness(errors), roughness(course.x))
    noise, count = jnp.minimum(noise, total * (1 - recurring)), course.counted.sum(axis=0)
    return Verdict.of(total, noise, count).replace(recurring=recurring)


def _starts(course: Course, seen: Observations, unit: Array, size: int) -> tuple[Array, ...]:
    """Each run's length, first sample and first start; the sample's own start, and its pull."""
    states, lengths = len(unit), course.by_run(seen.real.astype(seen.steps.dtype))
    firsts = jnp.minimum(lengths.cumsum() - lengths[:, 0], seen.samples - 1).astype(int)
    guess, aside = course.path[firsts, :size], seen.aside[firsts]
    anchor = guess.at[:, :states].set(jnp.where(aside, guess[:, :states], course.x[firsts]))
    reach = jnp.hypot(unit, jnp.abs(anchor - guess)[:, :states] + aside)
    reach = jnp.pad(reach, ((0, 0), (0, size - states)), constant_values=_LOST**2)
    return lengths, firsts, guess, anchor, jnp.maximum(lengths, 1) * (_ANCHOR / reach) ** 2


def _gauss_newton(course: Course, rows: Array, pull: Array, offset: Array) -> Array:
    """Each start's step, from rows of [slopes, error] and its `offset` from its anchor."""
    gram = course.by_run(rows.conj().mT @ rows)
    diagonal = pull + 1e-5 * jnp.diagonal(gram, axis1=1, axis2=2)[:, :-1]
    curvature = gram[:, :-1, :-1] + jax.vmap(jnp.diag)(diagonal)
    return (jax.vmap(inverse)(curvature) @ (gram[:, :-1, -1] + pull * offset)[..., None])[..., 0]


class _Search(NamedTuple):
    starts: Array
    costs: Float[Array, " runs"]  # each run's least so far, with its states and its doubt
    states: Array
    doubts: Float[Array, "runs states"]
    verdict: Verdict
    lost: Bool[Array, " runs"]  # which blew up from their first start
    stalled: Int[Array, ""]
    passes: Int[Array, ""]


def try_runs(
    system: System,
    coefficients: Inexact[Array, "1+changes equations terms"],
    seen: Observations,
    variables: Inexact[Array, "samples variables"],
    recurring: Float[Array, ""],
    thorough: bool = False,
) -> Trial:
    """Run the model along the record.

    Args:
        system: The equations' terms.
        coefficients: The model's, and then changes to them whose squares add up to their doubt.
        seen: The record.
        variables: The library's variables along a denoised path.
        recurring: The share of the squared residual that recurs with the state.
        thorough: Whether to go on improving the starts of runs that pass already.
    """
    states, real = len(system.states), seen.steps.dtype
    size, unit = states * system.order, jnp.maximum(seen.noise, seen.floor)
    centre, spread = spread_of(variables.at[:, :states].set(seen.x), seen.real)
    spread = spread.at[:states].max(unit)
    flow, unit = Flow(system, coefficients, centre, spread), unit / spread[:states]
    x = (seen.x - centre[:states]) / spread[:states]
    course = cut_into_runs(seen, x, (variables - centre) / spread, unit)
    by_run, (lengths, firsts, guess, anchor, pull) = (
        course.by_run,
        _starts(course, seen, unit, size),
    )
    start = firsts[course.run]
    edge = (seen.steps[start - 1] == 0) & (jnp.arange(len(x)) < start + _EDGE * seen.cell)
    leeway = jnp.where(edge, _LOST, _LINEAR)[:, None]

    def improve(last: _Search) -> _Search:
        found, slopes, doubts = follow(flow, course, seen.steps, last.starts)
        errors = _errors(course, found)
        costs = by_run(squared(errors).sum(axis=1))
        costs += (pull * squared(last.starts - anchor)).sum(axis=1) * (last.passes > 0)
        lost = jnp.where(last.passes > 0, last.lost, by_run((errors == _LOST).sum(axis=1)) > 0)
        # A model that is known to be inexact, and blows up a hair from its best start, is unstable.
        edgy = last.lost & last.verdict.recurs & (jnp.abs(last.starts - guess) < _HAIR).all(axis=1)
        better = (costs < last.costs) & ~edgy
        least = jnp.where(better, costs, last.costs)
        best = jnp.where(better[course.run, None], found, last.states)
        off = jnp.cumsum(~(jnp.abs(found - course.path[:, :states]) < leeway).all(axis=1))
        near = course.counted & (off == off[firsts][course.run])[:, None]
        rows = jnp.where(near[..., None], jnp.concatenate([slopes, errors[..., None]], axis=2), 0)
        return _Search(
            last.starts - _gauss_newton(course, rows, pull, last.starts - anchor),
            least,
            best,
            jnp.where(better[:, None], by_run(jnp.where(seen.real, doubts, 0)), last.doubts),
            _verdict(course, _errors(course, best), recurring),
            lost,
            jnp.where(least.sum() < _PROGRESS * last.costs.sum(), 0, last.stalled + 1),
            last.passes + 1,
        )

    def going(search: _Search) -> Array:
        failing = search.verdict.missed.any() | thorough
        return failing & (search.stalled < 3) & (search.passes < _MOST_PASSES)

    unknown = jnp.full(states, jnp.inf, real)
    search = _Search(
        guess,
        jnp.full(course.runs, jnp.inf, real),
        jnp.zeros_like(x),
        jnp.zeros((course.runs, states), real),
        Verdict(unknown, unknown, recurring=recurring),
        jnp.zeros(course.runs, bool),
        jnp.array(0),
        jnp.array(0),
    )
    search = lax.while_loop(going, improve, search)
    # Chaos makes some runs sensitive whatever the data, so the best-determined run counts.
    doubts = jnp.nan_to_num(search.doubts / lengths, nan=jnp.inf)
    verdict = search.verdict.replace(doubt=jnp.sqrt(doubts[doubts.max(axis=1).argmin()]))
    return Trial(centre[:states] + spread[:states] * search.states, course.first, verdict)
