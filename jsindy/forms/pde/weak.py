"""The weak form of a PDE on a grid."""

import math
from collections.abc import Mapping, Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from jsindy._numerics import HostArray, concrete, namespace, peaks
from jsindy.core import Problem, System, kernel
from jsindy.data import Grid, TableLike, TimesLike, read_grid
from jsindy.forms.formulation import Formulation
from jsindy.forms.pde.axes import Axis, cell_for, field_noise, make_axis, spectrum
from jsindy.forms.pde.integrals import integrate
from jsindy.library import LibraryLike
from jsindy.library import pde as pde_library
from jsindy.library.partials import bind_fields
from jsindy.library.terms import Partial

_NOISE_FLOOR = 1e-3  # of each field's spread
_WELL_ABOVE, _JUST_ABOVE = 5.0, 0.3  # signal over noise, at the finest scale tested and smoothed
_MOST_ROWS, _MOST_TESTS, _MOST_KNOTS = 8000, 150, 1000


class FieldSamples(eqx.Module):
    """The samples behind weak rows, and the operators on them."""

    values: Inexact[Array, "time *space field"]
    noise: Float[Array, " field"]  # as estimated
    floor: Float[Array, " field"]  # the least that whitening assumes
    axes: list[Axis]
    coordinates: list[HostArray]
    elapsed: Float[Array, " time"]  # since the first time


class WeakFieldProblem(Formulation):
    """Weak rows, with the field behind them so that they can be whitened."""

    field: FieldSamples = eqx.field(kw_only=True)


def grid_system(grid: Grid, library: LibraryLike | None, order: int) -> System:
    """The default library has degree 3, and fourth derivatives in one dimension or else second."""
    if order not in (1, 2):
        raise ValueError(f"A PDE's order in time is 1 or 2, not {order}.")
    if library is None:
        conjugates = np.issubdtype(grid.values.dtype, np.complexfloating)
        library = pde_library(3, 4 if len(grid.axes) == 2 else 2, conjugates=conjugates)
    terms = bind_fields(library, grid.fields, grid.axes, order)
    return System(terms, grid.fields, (), "pde", order, grid.time_unit, axes=grid.axes)


def weak_pde(
    u: TableLike,
    t: TimesLike,
    space: Mapping[str, TableLike],
    library: LibraryLike | None = None,
    *,
    order: int = 1,
    cells: Mapping[str, int] | None = None,
    names: Sequence[str] | None = None,
) -> WeakFieldProblem:
    """The regression ∫φ u_t = ∫φ Θξ, with a row for each product φ of B-splines.

    The test functions vanish at the edges, so no boundary condition is assumed. The arguments
    are those of `pde`, and:

    Args:
        cells: For any axis, "t" included, the samples between the splines' knots. By default
            they follow the finest scale at which the field stands well above its noise, or
            under `jit` and `vmap` the square root of the axis's length.

    Returns:
        The rows, with the field behind them. `.rows()` leaves that out.

    Examples:
        >>> t, x = np.linspace(0, 1, 40), np.linspace(0, 2 * np.pi, 64, endpoint=False)
        >>> u = sum(np.exp(-0.1 * k**2 * t[:, None]) * np.sin(k * x + k) for k in (1, 2, 3))
        >>> print(js.fit(js.weak_pde(u, t, {"x": x}, js.library.pde()), js.STLSQ(0.01)))
        u_t = 0.1000 u_xx
    """
    grid = read_grid(u, t, space, names)
    if not set(cells or {}) <= set(grid.axes):
        raise ValueError(f"cells names {list(cells or {})}, but the axes are {grid.axes}.")
    return weak_field_problem(grid, grid_system(grid, library, order), cells or {})


def weak_field_problem(grid: Grid, system: System, cells: Mapping[str, int]) -> WeakFieldProblem:
    xp, real = namespace(grid.values), np.finfo(grid.values.dtype).dtype
    noise = field_noise(grid.values, grid.points)
    flat = grid.values.reshape(-1, len(grid.fields))
    spread = flat[:: 1 + 2 * (len(flat) // 20_000)].std(axis=0)
    floor = xp.maximum(noise, _NOISE_FLOOR * xp.where(spread > 0, spread, 1))
    axes = [
        Axis(*(part.astype(real, copy=False) for part in axis))
        for axis in _axes(grid, system, floor, cells)
    ]
    noise, floor, elapsed = (xp.asarray(part, real) for part in (noise, floor, grid.points[0]))
    field = FieldSamples(grid.values, noise, floor, axes, grid.coordinates, elapsed)
    features, targets, magnitudes = _rows(system, field)
    return WeakFieldProblem.of(
        Problem(features, targets, system, magnitudes=magnitudes), field=field
    )


def _orders(system: System) -> np.ndarray:
    """The highest derivative along each axis."""
    derivatives = [name.orders for name in system.terms.variables if isinstance(name, Partial)]
    return np.maximum(np.max(derivatives, axis=0), [system.order] + [1] * (len(system.axes) - 1))


def points_needed(system: System) -> np.ndarray:
    return 2 * _orders(system) + 6


def _axes(grid: Grid, system: System, noise: np.ndarray, given: Mapping[str, int]) -> list[Axis]:
    orders, counts = _orders(system).tolist(), grid.values.shape[:-1]
    for name, count, needed in zip(grid.axes, counts, points_needed(system), strict=True):
        if count < needed:
            raise ValueError(f"Axis {name} has {count} points, but the weak form needs {needed}.")
    if concrete(noise):
        powers = [spectrum(grid.values, axis, noise) for axis in range(len(counts))]
        cells = 1.4 * np.array([cell_for(power, _WELL_ABOVE) for power in powers])
        knots = 0.7 * np.array([cell_for(power, _JUST_ABOVE) for power in powers])
    else:
        cells, knots = 0.8 * np.sqrt(counts), 0.25 * np.sqrt(counts)
    cells = [max(cell, n / _MOST_TESTS, 2) for cell, n in zip(cells, counts, strict=True)]
    widening = max(1, math.prod(counts) / math.prod(cells) / _MOST_ROWS) ** (1 / len(cells))

    def axis(i: int) -> Axis:
        cell = max(min(round(cells[i] * widening), counts[i] // (orders[i] + 6)), 1)
        knot = int(max(knots[i], counts[i] / _MOST_KNOTS, 2))
        return make_axis(grid.points[i], int(given.get(grid.axes[i], cell)), knot, orders[i])

    return list(map(axis, range(len(counts))))


@kernel
def _rows(system: System, field: FieldSamples) -> tuple[Array, Array, Array]:
    table = integrate(system, field.axes, field.coordinates, field.values, field.noise)
    features, targets = jnp.split(table.reshape(-1, table.shape[-1]), [len(system.terms)], axis=1)
    return features, targets, peaks(field.values.reshape(-1, len(system.states)))
