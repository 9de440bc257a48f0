"""The strong form of a PDE: one row a grid point."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jsindy._numerics.tracing import HostArray, namespace
from jsindy.core.problem import Problem
from jsindy.data import limits
from jsindy.data.grids import Grid, read_grid
from jsindy.data.times import even_step
from jsindy.derivatives import Derivative, FiniteDifference, Spectral, as_derivative
from jsindy.forms.formulation import Formulation
from jsindy.forms.pde.weak import WeakFieldProblem, grid_system, points_needed, weak_field_problem
from jsindy.forms.rows import rows_at
from jsindy.library import LibraryLike
from jsindy.library.terms import Partial


class SampledField(Formulation):
    """Default differences, with their field. Its points are static, as they set the shapes."""

    values: HostArray = eqx.field(kw_only=True, repr=False)
    points: tuple[bytes, ...] = eqx.field(kw_only=True, static=True, repr=False)
    origins: tuple[float, ...] = eqx.field(kw_only=True, static=True)

    def weak_form(self) -> WeakFieldProblem | None:
        system, values = self.system, namespace(self.values).asarray(self.values)
        if (values.shape[:-1] < points_needed(system)).any():
            return None
        points = tuple(map(np.frombuffer, self.points))
        grid = Grid(values, system.axes, points, self.origins, system.states, system.time_unit)
        return weak_field_problem(grid, system, {})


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
    problem = rows_at(system, values, targets, differenced=True)
    if derivative is not None or time_derivative is not None:
        return problem
    points = tuple(axis.tobytes() for axis in grid.points)
    return SampledField.of(problem, values=grid.values, points=points, origins=grid.origins)
