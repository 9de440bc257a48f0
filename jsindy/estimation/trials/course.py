"""A record cut into runs, and a model's states along them from given starts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Inexact, Int

from jsindy._numerics import batch_max, column_norms, squared
from jsindy.core import LEAST_SAMPLES, QUIET, restarts
from jsindy.estimation.trials.steps import Flow, step
from jsindy.forms.observations import Observations

_STEP = 0.2  # of the states and inputs between steps, in spreads: about thirty to a period


class Course(NamedTuple):
    """The record in scaled variables, cut into runs, with the samples that steps land on."""

    x: Inexact[Array, "samples states"]
    path: Inexact[Array, "samples variables"]
    counted: Bool[Array, "samples states"]
    size: Float[Array, "samples states"]  # the spread that errors there are judged by
    first: Bool[Array, " samples"]
    run: Int[Array, " samples"]
    runs: int
    landing: Bool[Array, " samples"]

    def by_run(self, values: Array) -> Array:
        return jax.ops.segment_sum(values, self.run, self.runs)


def spread_of(values: Array, real: Bool[Array, "samples 1"]) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. A constant's is 1 over the root of the count."""
    centre = values[0] + (values - values[0]).mean(axis=0, where=real)
    count = real.sum().astype(centre.real.dtype)
    return centre, column_norms((values - centre) * real) / count**0.5


def cut_into_runs(seen: Observations, x: Array, path: Array, unit: Array) -> Course:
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
    return Course(
        x,
        path,
        seen.real & ~seen.aside,
        jnp.maximum(own[:, :states], QUIET),
        first & real,
        jnp.cumsum(first & real) - 1,
        len(x) // LEAST_SAMPLES + seen.segments + 1,
        landing & real,
    )


def follow(flow: Flow, course: Course, steps: Array, starts: Array) -> tuple[Array, Array, Array]:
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
