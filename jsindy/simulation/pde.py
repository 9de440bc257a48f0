"""Simulate a PDE on a periodic grid: Fourier in space, and Cox and Matthews' ETDRK4 in time."""

import math
from collections.abc import Callable, Mapping
from typing import cast

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy._numerics import chunk_size, chunked_map, hyperparameter
from jsindy.core import Model, kernel
from jsindy.data import (
    TableLike,
    TimesLike,
    check_dimensions,
    even_step,
    in_order,
    limits,
    read_clock,
    read_grid,
    read_numbers,
)
from jsindy.library.terms import Partial
from jsindy.simulation.integration import run_status
from jsindy.simulation.runs import Run, announce_run
from jsindy.simulation.seams import check_periodic

Rates = Callable[[Array, Array], Array]  # of the time and the fields' spectra


def simulate_pde(
    model: Model,
    u0: TableLike,
    t: TimesLike,
    space: Mapping[str, TimesLike],
    *,
    rtol: ArrayLike = 1e-5,
    max_steps: int = 100_000,
) -> Run:
    """Run a PDE, or an ensemble of them, from `u0` on an even, periodic grid.

    In Fourier space the equation is v' = L v + N(v, t), where the diagonal L holds each field's own
    linear terms. Those are integrated exactly, so stiff high derivatives cost no steps. A concrete
    `u0` that is not periodic is refused.

    Args:
        model: From `discover_pde`, or a fit of `pde` or `weak_pde`.
        u0: (*space), or (*space, field). At order 2 the fields' time derivatives follow them.
        t: The times to return, increasing.
        space: Each axis's points or step, without the last point that would repeat the first.
        rtol: The error allowed in a step, relative to the field's size.
        max_steps: The most steps of a run.

    Returns:
        A `Run` whose states are (*members, time, *space[, field]), laid out as `u0` is.

    Examples:
        >>> t, x = np.linspace(0, 1, 50), np.arange(32) * np.pi / 16
        >>> u = sum(np.exp(-0.1 * k**2 * t[:, None]) * np.cos(k * x) for k in (1, 2))
        >>> heat = js.fit(js.pde(u, t, {"x": x}, js.library.pde(0, 2)), js.STLSQ(0.05))
        >>> print(f"{js.simulate_pde(heat, np.cos(x), [0, 10], {'x': x}).states[1, 0]:.1f}")  # 1/e
        0.4
    """
    system, model = model.system, model.replace(report=None)
    if ("t", *space) != system.axes:
        raise ValueError(
            f"space names {list(space)}, but this {system.kind} model has {system.axes[1:]}."
        )
    check_dimensions(u0, list(space))
    names = tuple(
        name + ("_" + "t" * k) * bool(k) for k in range(system.order) for name in system.states
    )
    several = np.ndim(cast(ArrayLike, u0)) > len(space)
    start = read_numbers(in_order(u0, names) if several else u0, "u0").values
    grid, clock = read_grid(start[None], 1.0, space), read_clock(t, None)
    steps = [even_step(points) for points in grid.points[1:]]
    if None in steps or not (np.diff(clock.times) > 0).all():
        raise ValueError("The grid must be even, and the times must increase.")
    if grid.values.shape[-1] != len(names):
        raise ValueError(f"u0 has {grid.values.shape[-1]} fields, but needs {len(names)}.")
    check_periodic(grid)
    shape = (*model.shape, len(clock.times), *start.shape)
    limits.check_numbers("The fields", "Ask for fewer times or members.", *shape)
    rtol, places = hyperparameter("rtol", rtol), grid.coordinates[1:]
    states, status = _evolve(
        model, grid.values[0], clock.times, float(clock.origin), steps, places, rtol, max_steps
    )
    run = Run(states.reshape(shape), status.reshape(model.shape), jnp.asarray(clock.times))
    announce_run(run, clock.origin, "raise `rtol`")
    return run


def _phi(z: Array, k: int) -> Array:
    """φₖ(z) = Σ zⁿ/(n + k)!, by its series where the closed form would cancel."""
    small = jnp.abs(z) < 1
    far = jnp.where(small, 1, z)
    closed = (jnp.exp(far) - sum(far**n / math.factorial(n) for n in range(k))) / far**k
    series = jnp.array([1 / math.factorial(n + k) for n in range(15, -1, -1)], z.dtype)
    return jnp.where(small, jnp.polyval(series, z * small), closed)


def _etdrk4(linear: Array, rest: Rates, v: Array, time: Array, h: Array) -> Array:
    half, push = jnp.exp(h * linear / 2), h / 2 * _phi(h * linear / 2, 1)
    one, two, three = (_phi(h * linear, k) for k in (1, 2, 3))
    first = rest(time, v)
    second = rest(time + h / 2, half * v + push * first)
    third = rest(time + h / 2, half * v + push * second)
    fourth = rest(time + h, half * (half * v + push * first) + push * (2 * third - first))
    mixed = (one - 3 * two + 4 * three) * first + (2 * two - 4 * three) * (second + third)
    return half**2 * v + h * (mixed + (4 * three - two) * fourth)


def _doubled(linear: Array, rest: Rates, v: Array, time: Array, h: Array) -> tuple[Array, Array]:
    """Two half steps, and their largest error as a share of its field's size."""
    space, whole = range(1, v.ndim), _etdrk4(linear, rest, v, time, h)
    v = lax.fori_loop(0, 2, lambda i, v: _etdrk4(linear, rest, v, time + i * h / 2, h / 2), v)
    size = jnp.abs(v).max(axis=space)
    errors = jnp.abs(whole - v).max(axis=space) / (size + 1e-6 * size.max() + 1e-30)
    return v, errors.max() / 15


def _split(
    model: Model, u0: Array, steps: list[Array], coordinates: list[Array]
) -> tuple[Array, Rates]:
    """The diagonal linear part in Fourier space, and the rest as a function of time and state."""
    system, shape = model.system, u0.shape[:-1]
    terms, count, space = system.terms, len(system.states), tuple(range(1, u0.ndim))
    shares = np.meshgrid(*(np.fft.fftfreq(n) for n in shape), indexing="ij", sparse=True)
    places = dict(zip(system.axes[1:], jnp.meshgrid(*coordinates, indexing="ij"), strict=True))
    dtype = jnp.result_type(u0, 1j)

    def symbol(name: Partial) -> Array:
        parts = zip(shares, steps, name.orders[1:], strict=True)
        each = ((2j * np.pi * s / h) ** k * (np.abs(s) < 0.5 if k % 2 else 1) for s, h, k in parts)
        return jnp.asarray(math.prod(each), dtype)

    known = [name for name in terms.variables if isinstance(name, Partial)]
    linear, coefficients = jnp.zeros((u0.shape[-1], *shape), dtype), model.coefficients
    for name in known:
        if system.order == 1 and name in terms.names:
            place = name.field, system.term(name)
            linear = linear.at[name.field].add(coefficients[place] * symbol(name))
            coefficients = coefficients.at[place].set(0)

    def partial(name: Partial, v: Array) -> Array:
        value = jnp.fft.ifftn(symbol(name) * v[name.field + count * name.orders[0]])
        return value if jnp.iscomplexobj(u0) else value.real

    def rest(time: Array, v: Array) -> Array:
        values: dict[str, Array] = {name: partial(name, v) for name in known}
        values |= places | {system.axes[0]: jnp.broadcast_to(time, shape)}
        sample = jnp.stack([values[name] for name in terms.variables], axis=-1).astype(u0.dtype)
        rates = jnp.vectorize(lambda s: terms.combine(coefficients, s), signature="(v)->(e)")
        spectra = jnp.fft.fftn(jnp.moveaxis(rates(sample), -1, 0), axes=space)
        return jnp.concatenate([v[count:], spectra])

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

    # Under diffrax's controller this takes as many steps (121 on Kuramoto–Sivashinsky) and 36 more
    # lines, and a run that blows up uses all of `max_steps`.
    def one(model: Model) -> tuple[Array, Array]:
        linear, rest = _split(model, u0, steps, coordinates)

        def attempt(state: tuple[Array, ...], end: Array) -> tuple[Array, ...]:
            v, time, h, count = state
            step = jnp.minimum(h, end - time)
            moved, error = _doubled(linear, rest, v, origin + time, step)
            error = jnp.nan_to_num(error / rtol, nan=jnp.inf).astype(h.dtype)
            keep, later = error <= 1, jnp.where(step == end - time, end, time + step)
            grown = step * jnp.clip(0.9 * error**-0.2, 0.2, 4)
            h = jnp.where(keep & (step < h), jnp.maximum(h, grown), grown)
            return jnp.where(keep, moved, v), jnp.where(keep, later, time), h, count + 1

        def until(state: tuple[Array, ...], end: Array) -> tuple[tuple[Array, ...], Array]:
            def going(s: tuple[Array, ...]) -> Array:
                return (s[1] < end) & (s[3] < max_steps) & (s[2] > jnp.finfo(end.dtype).eps * end)

            state = lax.while_loop(going, lambda s: attempt(s, end), state)
            u = jnp.moveaxis(jnp.fft.ifftn(state[0], axes=space), 0, -1)
            return state, jnp.where(state[1] >= end, u if jnp.iscomplexobj(u0) else u.real, jnp.nan)

        v = jnp.fft.fftn(jnp.moveaxis(u0, -1, 0), axes=space)
        start = v, times[0], times[-1] / 1000, jnp.array(0)
        (_, time, _, count), states = lax.scan(until, start, times)
        return states, run_status(time >= times[-1], count >= max_steps)

    return chunked_map(one, model.flattened(), chunk_size(len(times) * u0.size))
