"""Simulate a PDE on a periodic grid: Fourier in space, and Cox and Matthews' ETDRK4 in time."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy._numerics.batching import chunk_size, chunked_map
from jsindy._numerics.tracing import concrete, hyperparameter
from jsindy.core.kernels import kernel
from jsindy.core.model import Model
from jsindy.core.status import Status
from jsindy.data import in_order, limits, read_clock, read_numbers
from jsindy.data.grids import check_dimensions, read_grid
from jsindy.data.times import even_step
from jsindy.library.terms import Partial
from jsindy.simulation.runs import Run, announce_run
from jsindy.simulation.seams import check_periodic


def simulate_pde(
    model: Model,
    u0: Any,
    t: Any,
    space: Mapping[str, Any],
    *,
    rtol: ArrayLike = 1e-5,
    max_steps: int = 100_000,
) -> Run:
    """Run a PDE, or an ensemble of them, from `u0` on an even, periodic grid.

    Each field's own linear terms are integrated exactly, so stiff high derivatives cost no steps.
    `run.states` is (*members, time, *space[, field]), laid out as `u0` is. A concrete `u0` that is
    not periodic is refused.

    Args:
        model: From `discover_pde`, or a fit of `pde` or `weak_pde`.
        u0: (*space), or (*space, field). At order 2 the fields' time derivatives follow them.
        t: The times to return, increasing.
        space: Each axis's points or step, without the last point that would repeat the first.
        rtol: The error allowed in a step, relative to the field's size.
        max_steps: The most steps of a run.
    """
    system, model = model.system, model.replace(report=None)
    if ("t", *space) != system.axes:
        raise ValueError(
            f"space names {list(space)}, but this {system.kind} model has {system.axes[1:]}."
        )
    check_dimensions(u0, list(space))
    if np.ndim(u0) > len(space):
        u0 = in_order(
            u0,
            tuple(
                name + ("_" + "t" * k) * bool(k)
                for k in range(system.order)
                for name in system.states
            ),
        )
    u0 = read_numbers(u0, "u0").values
    grid, clock = read_grid(u0[None], 1.0, space), read_clock(t, None)
    steps = [even_step(points) for points in grid.points[1:]]
    if None in steps or not (np.diff(clock.times) > 0).all():
        raise ValueError("The grid must be even, and the times must increase.")
    if grid.values.shape[-1] != system.order * len(system.states):
        raise ValueError(
            f"u0 has {grid.values.shape[-1]} fields, but needs {system.order * len(system.states)}."
        )
    if concrete(u0):
        check_periodic(grid)
    limits.check_numbers(
        "The fields", "Ask for fewer times or members.", *model.shape, len(clock.times), np.size(u0)
    )
    states, status = _evolve(
        model,
        grid.values[0],
        clock.times,
        float(clock.origin),
        steps,
        grid.coordinates[1:],
        hyperparameter("rtol", rtol),
        max_steps,
    )
    run = Run(
        states.reshape(*model.shape, -1, *np.shape(u0)),
        status.reshape(model.shape),
        jnp.asarray(clock.times),
    )
    return announce_run(run, clock.origin, "raise `rtol`")


def _phi(z: Array, k: int) -> Array:
    """φₖ(z) = Σ zⁿ/(n + k)!, by its series where the closed form would cancel."""
    small = jnp.abs(z) < 1
    far = jnp.where(small, 1, z)
    closed = (jnp.exp(far) - sum(far**n / math.factorial(n) for n in range(k))) / far**k
    series = jnp.polyval(
        jnp.array([1 / math.factorial(n + k) for n in range(15, -1, -1)], z.dtype), z * small
    )
    return jnp.where(small, series, closed)


def _etdrk4(
    linear: Array, rest: Callable[[Array, Array], Array], v: Array, time: Array, h: Array
) -> Array:
    half, push = jnp.exp(h * linear / 2), h / 2 * _phi(h * linear / 2, 1)
    one, two, three = (_phi(h * linear, k) for k in (1, 2, 3))
    first = rest(time, v)
    second = rest(time + h / 2, half * v + push * first)
    third = rest(time + h / 2, half * v + push * second)
    fourth = rest(time + h, half * (half * v + push * first) + push * (2 * third - first))
    mixed = (
        (one - 3 * two + 4 * three) * first
        + (2 * two - 4 * three) * (second + third)
        + (4 * three - two) * fourth
    )
    return half**2 * v + h * mixed


def _split(
    model: Model, u0: Array, steps: list[Array], coordinates: list[Array]
) -> tuple[Array, Callable]:
    """The diagonal linear part in Fourier space, and the rest as a function of time and state."""
    system, shape = model.system, u0.shape[:-1]
    terms, count, space = system.terms, len(system.states), tuple(range(1, u0.ndim))
    shares = np.meshgrid(*(np.fft.fftfreq(n) for n in shape), indexing="ij", sparse=True)
    places = dict(zip(system.axes[1:], jnp.meshgrid(*coordinates, indexing="ij"), strict=True))
    dtype = jnp.result_type(u0, 1j)

    def symbol(name: Partial) -> Array:
        parts = zip(shares, steps, name.orders[1:], strict=True)
        return math.prod(
            (2j * np.pi * s / step) ** k * (np.abs(s) < 0.5 if k % 2 else 1) for s, step, k in parts
        ).astype(dtype)  # pyright: ignore

    known = [name for name in terms.variables if isinstance(name, Partial)]
    linear, coefficients = jnp.zeros((u0.shape[-1], *shape), dtype), model.coefficients
    for name in known:
        if system.order == 1 and name in terms.names:
            place = name.field, system.term(name)
            linear = linear.at[name.field].add(coefficients[place] * symbol(name))
            coefficients = coefficients.at[place].set(0)

    def rest(time: Array, v: Array) -> Array:
        values = {
            name: jnp.fft.ifftn(symbol(name) * v[name.field + count * name.orders[0]])
            for name in known
        }
        values = {
            name: value if jnp.iscomplexobj(u0) else value.real for name, value in values.items()
        }
        values |= places | {system.axes[0]: jnp.broadcast_to(time, shape)}
        sample = jnp.stack([values[name] for name in terms.variables], axis=-1).astype(u0.dtype)
        rates = jnp.vectorize(lambda s: terms.combine(coefficients, s), signature="(v)->(e)")(
            sample
        )
        return jnp.concatenate([v[count:], jnp.fft.fftn(jnp.moveaxis(rates, -1, 0), axes=space)])

    return linear, rest


@kernel
def _evolve(
    model: Model,
    u0: Array,
    times: Array,
    origin: Array,
    steps: list[Array],
    coordinates: list[Array],
    rtol: Array,
    max_steps: int,
) -> tuple[Array, Array]:
    u0 = u0.astype(jnp.result_type(u0, model.coefficients))
    times, space = times.astype(u0.real.dtype), tuple(range(1, u0.ndim))

    def one(model: Model) -> tuple[Array, Array]:
        linear, rest = _split(model, u0, steps, coordinates)

        def attempt(state: tuple[Array, ...], end: Array) -> tuple[Array, ...]:
            v, time, h, count = state
            step = jnp.minimum(h, end - time)
            whole = _etdrk4(linear, rest, v, origin + time, step)
            halves = lax.fori_loop(
                0,
                2,
                lambda i, v: _etdrk4(linear, rest, v, origin + time + i * step / 2, step / 2),
                v,
            )
            size = jnp.abs(halves).max(axis=space)
            error = (
                jnp.abs(whole - halves).max(axis=space) / (size + 1e-6 * size.max() + 1e-30)
            ).max() / (15 * rtol)
            error = jnp.nan_to_num(error, nan=jnp.inf).astype(h.dtype)
            later = jnp.where(step == end - time, end, time + step)
            grown = step * jnp.clip(0.9 * error**-0.2, 0.2, 4)
            h = jnp.where((error <= 1) & (step < h), jnp.maximum(h, grown), grown)
            return (
                jnp.where(error <= 1, halves, v),
                jnp.where(error <= 1, later, time),
                h,
                count + 1,
            )

        def until(state: tuple[Array, ...], end: Array) -> tuple[tuple[Array, ...], Array]:
            def going(s: tuple[Array, ...]) -> Array:
                return (s[1] < end) & (s[3] < max_steps) & (s[2] > jnp.finfo(end.dtype).eps * end)

            state = lax.while_loop(going, lambda s: attempt(s, end), state)
            u = jnp.moveaxis(jnp.fft.ifftn(state[0], axes=space), 0, -1)
            return state, jnp.where(state[1] >= end, u if jnp.iscomplexobj(u0) else u.real, jnp.nan)

        start = (
            jnp.fft.fftn(jnp.moveaxis(u0, -1, 0), axes=space),
            times[0],
            times[-1] / 1000,
            jnp.array(0),
        )
        (_, time, _, count), states = lax.scan(until, start, times)
        stop = jnp.where(count >= max_steps, Status.TOO_MANY_STEPS.value, Status.DIVERGED.value)
        return states, jnp.where(time >= times[-1], Status.OK.value, stop).astype(jnp.int32)

    return chunked_map(one, model.flattened(), chunk_size(len(times) * u0.size))
