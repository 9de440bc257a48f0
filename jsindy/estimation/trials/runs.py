"""Runs of an ODE, restarted along its record.

Each run starts near a sample, and Gauss–Newton steps move that start within the sample's noise
to where the run fits best. So a right model leaves noise alone, even if it is chaotic.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Inexact, Int

from jsindy._numerics.batching import batch_max
from jsindy._numerics.linalg import column_norms, squared
from jsindy.core.system import System
from jsindy.core.verdict import LEAST_SAMPLES, QUIET, Verdict, restarts
from jsindy.estimation.trials.rosenbrock import Flow, inverse, step
from jsindy.forms.observations import Observations

# All in spreads.
_STEP = 0.2  # of the states and inputs between steps: about thirty to a period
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


class _Course(NamedTuple):
    """The record in scaled variables, cut into runs, with the samples that steps land on."""

    x: Inexact[Array, "samples states"]
    path: Inexact[Array, "samples variables"]
    counted: Bool[Array, "samples states"]
    size: Float[Array, "samples states"]  # the spread that errors there are judged by
    first: Bool[Array, " samples"]
    run: Int[Array, " samples"]
    runs: int
    landing: Bool[Array, " samples"]


def spread_of(values: Array, real: Bool[Array, "samples 1"]) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. A constant's is 1 over the root of the count."""
    centre = values[0] + (values - values[0]).mean(axis=0, where=real)
    return centre, column_norms((values - centre) * real) / real.sum().astype(
        centre.real.dtype
    ) ** 0.5


def _course(seen: Observations, x: Array, path: Array, unit: Array) -> _Course:
    states, real = x.shape[1], seen.real[:, 0]
    segment = jnp.minimum(jnp.cumsum(jnp.roll(seen.steps == 0, 1)) - 1, seen.segments)

    def by_segment(values: Array) -> Array:
        table = jnp.column_stack([values, jnp.ones_like(values[:, 0])])
        sums = jax.ops.segment_sum(table, segment, seen.segments + 1)[segment]
        return sums[:, :-1] / sums[:, -1:]

    measured = path.at[:, :states].set(x)
    own = jnp.sqrt(by_segment(squared(measured - by_segment(measured))))
    moves = jnp.abs(jnp.diff(path, axis=0, prepend=path[:1]))
    first = restarts(moves[:, :states].max(axis=1), segment, seen.segments + 1)
    least = jnp.pad(unit, (0, path.shape[1] - states), constant_values=QUIET)
    strides = jnp.fmin((moves / jnp.maximum(own, least)).max(axis=1) / _STEP, 1).cumsum()
    landing = first | jnp.roll(first, -1) | (jnp.diff(jnp.floor(strides), prepend=0) > 0)
    landing |= (jnp.arange(len(x)) % seen.cell == 0) | (seen.steps == 0)
    return _Course(
        x,
        path,
        seen.real & ~seen.aside,
        jnp.maximum(own[:, :states], QUIET),
        first & real,
        jnp.cumsum(first & real) - 1,
        len(x) // LEAST_SAMPLES + seen.segments + 1,
        landing & real,
    )


def _run(flow: Flow, course: _Course, steps: Array, starts: Array) -> tuple[Array, Array, Array]:
    """At each sample: the state, its slopes in the start, and its variance from the changes."""
    (samples, states), size = course.x.shape, starts.shape[1]
    places, rank = jnp.arange(samples), jnp.cumsum(course.landing) - 1
    rows = jnp.full(samples + 1, samples - 1)
    rows = rows.at[jnp.where(course.landing, rank, samples + 1)].set(places, mode="drop")
    lengths, inputs = jax.ops.segment_sum(steps, rank, samples), course.path[rows, size:]
    first, run = course.first[rows], course.run[rows]

    def advance(k: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        state, halfway, table = carry
        state = jnp.where(first[k], starts[run[k]], state)
        ends = lax.dynamic_slice_in_dim(inputs, k, 2)
        after, slopes, halfway = step(flow, state, ends, lengths[k], halfway, first[k])
        doubt = squared(slopes[:, size:]).sum(axis=1)
        entry = jnp.column_stack([state, slopes[:, :size], doubt])[:states]
        return after, halfway, lax.dynamic_update_index_in_dim(table, entry, k, 0)

    shapes = (size, size + len(flow.coefficients) - 1), (samples + 1, states, size + 2)
    carry = starts[0], *(jnp.zeros(shape, starts.dtype) for shape in shapes)
    table = lax.fori_loop(0, batch_max(rank[-1] + 1), advance, carry)[2]
    # Between the steps' ends a run keeps its distance from the path.
    apart = table[:, :, 0] - course.path[rows, :states]
    share = (places - rows[rank]).astype(steps.dtype) / jnp.maximum(rows[rank + 1] - rows[rank], 1)
    between = jnp.where(share[:, None] > 0, share[:, None] * (apart[rank + 1] - apart[rank]), 0)
    table = table[rank]
    return course.path[:, :states] + apart[rank] + between, table[..., 1:-1], table[..., -1].real


def _errors(course: _Course, states: Array) -> Array:
    errors = states - course.x
    return jnp.where(jnp.abs(errors) < _LOST, errors, _LOST) * course.counted


def _verdict(course: _Course, errors: Array, recurring: Array) -> Verdict:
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
    course = _course(seen, x, (variables - centre) / spread, unit)

    def by_run(values: Array) -> Array:
        return jax.ops.segment_sum(values, course.run, course.runs)

    lengths = by_run(seen.real.astype(real))
    firsts = jnp.minimum(lengths.cumsum() - lengths[:, 0], seen.samples - 1).astype(int)
    guess = course.path[firsts, :size]
    anchor = guess.at[:, :states].set(jnp.where(seen.aside[firsts], guess[:, :states], x[firsts]))
    reach = jnp.hypot(unit, jnp.abs(anchor - guess)[:, :states] + seen.aside[firsts])
    reach = jnp.pad(reach, ((0, 0), (0, size - states)), constant_values=_LOST**2)
    pull = jnp.maximum(lengths, 1) * (_ANCHOR / reach) ** 2

    start = firsts[course.run]
    edge = (seen.steps[start - 1] == 0) & (jnp.arange(len(x)) < start + _EDGE * seen.cell)
    leeway = jnp.where(edge, _LOST, _LINEAR)[:, None]

    def improve(last: _Search) -> _Search:
        found, slopes, doubts = _run(flow, course, seen.steps, last.starts)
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
        gram = by_run(rows.conj().mT @ rows)
        diagonal = pull + 1e-5 * jnp.diagonal(gram, axis1=1, axis2=2)[:, :-1]
        curvature = gram[:, :-1, :-1] + jax.vmap(jnp.diag)(diagonal)
        slope = gram[:, :-1, -1] + pull * (last.starts - anchor)
        return _Search(
            last.starts - (jax.vmap(inverse)(curvature) @ slope[..., None])[..., 0],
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
