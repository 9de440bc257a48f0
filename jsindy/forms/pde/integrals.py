"""A library's terms, integrated against separable test functions.

A term that is a derivative of a function of the fields, such as u u_x = (u²/2)_x, is integrated by
parts from the raw samples. Any other, such as u u_xx, is evaluated on a smoothing spline.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from jsindy._numerics import chunked_map
from jsindy.core import System
from jsindy.forms.pde.axes import Axis
from jsindy.library import Term, Terms
from jsindy.library.terms import Partial

_SLAB = 2**18  # grid points worked on at a time


class Flux(NamedTuple):
    """A term as `factor` × a derivative of `inner`."""

    inner: Term
    orders: tuple[int, ...]
    factor: float


def as_flux(term: Term, system: System) -> Flux | None:
    """None if a derivative would be left inside."""
    variables = {name: name for name in system.terms.variables}
    used = (variables[name] for name in Terms(system.terms.variables, (term,)).used)
    derivatives = [name for name in used if isinstance(name, Partial) and any(name.orders)]
    if not derivatives:
        return Flux(term, (0,) * len(system.axes), 1.0)
    name, rest = derivatives[0], list(term.factors)
    if name not in rest:
        return None
    rest.remove(name)
    field = system.states[name.field]
    if rest and (set(rest) != {field} or sum(name.orders) > 1):
        return None
    return Flux(Term.of([field, *rest]), name.orders, 1 / (len(rest) + 1))


def along(matrices: list[Array], values: Array, first: int = 0) -> Array:
    """Apply one matrix to each axis from `first` on, the last first."""
    for axis, matrix in reversed(list(enumerate(matrices, first))):
        applied = jnp.tensordot(values, matrix.astype(values.dtype), (axis, 1))
        values = jnp.moveaxis(applied, -1, axis)
    return values


def integrate(
    system: System,
    axes: list[Axis],
    coordinates: list[Array],
    u: Inexact[Array, "time *space field"],
    noise: Float[Array, " field"],
) -> Inexact[Array, "*tests terms+field"]:
    """The averages of the terms, and then of the left sides, under each test function.

    It works through a few times at once, so that memory does not grow with the terms.
    """
    terms, (time, *space) = system.terms, axes
    plain = (0,) * len(axes)
    fluxes = [as_flux(term, system) for term in terms.members]
    sides = [Term.of([name]) for name in system.states]
    fluxes += [Flux(side, (system.order, *plain[1:]), 1.0) for side in sides]
    fields = jnp.moveaxis(u, -1, 1)
    splines = along([axis.fit for axis in space], fields, 2)
    smooth = [along([values @ time.fit], splines) for values in time.values[: system.order]]
    steps = jnp.diag(noise).astype(u.dtype)
    if jnp.iscomplexobj(u):
        steps = jnp.concatenate([steps, 1j * steps]) / 2**0.5

    def one_time(now: tuple[Array, Array, list[Array]]) -> Array:
        clock, fields, smooth = now
        places = jnp.meshgrid(clock[None], *coordinates[1:], indexing="ij")
        known = {name: place[0] for name, place in zip(system.axes, places, strict=True)}

        def on_samples(term: Term, shift: Array) -> Array:
            shifted = {name: fields[i] + shift[i] for i, name in enumerate(system.states)}
            return terms.pointwise(term, known | shifted)

        def unbiased(term: Term) -> Array:
            """Less its mean change under noise: for a power, a Hermite polynomial."""
            value = on_samples(term, 0 * noise)
            if all(isinstance(factor, str) and power == 1 for factor, power in term.powers):
                return value
            changes = (on_samples(term, s) + on_samples(term, -s) - 2 * value for s in steps)
            return value - sum(changes) / 2

        def on_spline(name: Partial) -> Array:
            matrices = [a.values[k] for a, k in zip(space, name.orders[1:], strict=True)]
            return along(matrices, smooth[name.orders[0]][name.field])

        def column(term: Term, flux: Flux | None) -> Array:
            values = flux.factor * unbiased(flux.inner) if flux else terms.pointwise(term, smoothed)
            orders = zip(space, (flux.orders if flux else plain)[1:], strict=True)
            return along([a.weights[k] for a, k in orders], values.astype(u.dtype))

        smoothed = known | {x: on_spline(x) for x in terms.variables if isinstance(x, Partial)}
        return jnp.stack(list(map(column, [*terms.members, *sides], fluxes)))

    slab = max(1, _SLAB // fields[0, 0].size)
    by_time = chunked_map(one_time, (coordinates[0], fields, smooth), slab)
    weights = time.weights[jnp.array([0 if flux is None else flux.orders[0] for flux in fluxes])]
    return jnp.einsum("jkt,tj...->k...j", weights.astype(u.dtype), by_time)
