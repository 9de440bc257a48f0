"""The strong form of a PDE: one row a grid point."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jsindy import limits
from jsindy.data.grids import Grid, read_grid
from jsindy.data.sources import GridSamples
from jsindy.data.times import even_step
from jsindy.derivatives import Derivative, FiniteDifference, Spectral, as_derivative
from jsindy.forms.rows import evaluate
from jsindy.library import LibraryLike
from jsindy.library.partials import Partial, bind_fields
from jsindy.library.partials import pde as pde_library
from jsindy.problem import Problem
from jsindy.system import System
from jsindy.tracing import HostArray, namespace


def grid_system(grid: Grid, library: LibraryLike | None, order: int) -> System:
    """The default library has degree 3, and fourth derivatives in one dimension or else second."""
    if order not in (1, 2):
        raise ValueError(f"A PDE's order in time is 1 or 2, not {order}.")
    if library is None:
        conjugates = np.issubdtype(grid.values.dtype, np.complexfloating)
        library = pde_library(3, 4 if len(grid.axes) == 2 else 2, conjugates=conjugates)
    terms = bind_fields(library, grid.fields, grid.axes, order)
    return System(terms, grid.fields, (), "pde", order, grid.time_unit, axes=grid.axes)


def _along(
    method: Derivative, values: HostArray, points: np.ndarray, axis: int, order: int, wrap: bool
) -> HostArray:
    xp, needed = namespace(values, method), method.samples_needed(order)
    values, margin = (
        xp.moveaxis(values, axis, 0),
        needed if wrap and not isinstance(method, Spectral) else 0,
    )
    if len(points) < needed:
        raise ValueError(
            f"Axis {axis} has {len(points)} points, but this derivative needs {needed}."
        )
    if margin:
        if (step := even_step(points)) is None:
            raise ValueError(
                "A periodic axis needs even steps, since its period is taken from them."
            )
        values = xp.concatenate([values[-margin:], values, values[:margin]])
        points = step * np.arange(len(values))
    return xp.moveaxis(
        method.derivative(values, points, order)[margin : len(values) - margin], 0, axis
    )


def pde(
    u: Any,
    t: Any,
    space: Mapping[str, Any],
    library: LibraryLike | None = None,
    *,
    order: int = 1,
    periodic: bool | Collection[str] = False,
    derivative: Callable[[Any, Any], Any] | None = None,
    time_derivative: Callable[[Any, Any], Any] | None = None,
    samples: int | None = None,
    key: PRNGKeyArray | None = None,
    names: Sequence[str] | None = None,
) -> Problem:
    """The regression u_t = Θ(u, u_x, ...)ξ at the grid's points.

    With the default derivatives, a fit with no solver takes the weak form of the whole grid
    instead. To use a solver of your own on a noisy field, give it `weak_pde`.

    Args:
        u: (time, *space), or (time, *space, field).
        t: The times or the step.
        space: Each axis's name, and its points or its step, in the order of `u`'s axes.
        library: From `library.pde`, perhaps joined with custom terms. These read `s.u`, `s.u_xx`
            and the coordinates `s.x`, `s.t`.
        order: 1 or 2 time derivatives on the left. At 2 the library also sees u_t.
        periodic: Whether differences wrap around in space, or the axes on which they do.
        derivative: For space; fourth-order differences by default, or `Spectral()`.
        time_derivative: For time; fourth-order differences by default.
        samples: How many points to draw as rows; all by default.
        key: For that draw.
        names: The fields' names; by default u, or u0, u1 and so on.
    """
    grid = read_grid(u, t, space, names)
    system, shape = grid_system(grid, library, order), grid.values.shape[:-1]
    wrapped = set(space if periodic is True else periodic or ())
    if not wrapped <= set(space):
        raise ValueError(f"periodic names {sorted(wrapped)}, but the axes are {list(space)}.")
    count = int(np.prod(shape))
    limits.check_numbers(
        "The library's values",
        "Give `samples`, or use weak_pde.",
        samples or count,
        len(system.terms),
    )
    if samples is not None and (key is None or not 0 < samples <= count):
        raise ValueError(f"samples must be from 1 to {count:,}, and needs a `key`.")
    rows = slice(None)
    if key is not None and samples is not None:
        rows = np.sort(
            np.random.default_rng(np.asarray(jax.random.key_data(key))).choice(
                count, samples, replace=False
            )
        )
    methods = [
        as_derivative(m or FiniteDifference(4))
        for m in (time_derivative, *[derivative] * len(space))
    ]

    def column(name: str) -> HostArray:
        if not isinstance(name, Partial):
            return np.meshgrid(*grid.coordinates, indexing="ij", copy=False)[
                grid.axes.index(name)
            ].ravel()[rows]
        values = grid.values[..., name.field]
        for axis, k in enumerate(name.orders):
            if k:
                values = _along(
                    methods[axis], values, grid.points[axis], axis, k, grid.axes[axis] in wrapped
                )
        return values.ravel()[rows]

    xp, dtype = namespace(grid.values, methods), grid.values.dtype
    sides = [Partial("", field, [order]) for field in range(len(grid.fields))]
    values, targets = (
        xp.column_stack([column(name) for name in part]).astype(dtype)
        for part in (system.terms.variables, sides)
    )
    features, magnitudes, targets = evaluate(system.terms, values, targets)
    problem = Problem(features, targets, system, magnitudes=magnitudes, differenced=True)
    plain = derivative is None and time_derivative is None
    return problem.replace(source=GridSamples.of(grid)).as_made() if plain else problem
