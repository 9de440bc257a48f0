"""The strong form of a PDE: one row a grid point."""

from collections.abc import Callable, Collection, Mapping, Sequence

import equinox as eqx
import jax
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from jsindy._numerics import HostArray, namespace
from jsindy.core import Problem
from jsindy.data import Grid, TableLike, TimesLike, even_step, limits, read_grid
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
    values = xp.moveaxis(values, axis, 0)
    margin = needed if wrap and not isinstance(method, Spectral) else 0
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
    rates = method.derivative(values, points, order)
    return xp.moveaxis(rates[margin : len(values) - margin], 0, axis)


def pde(
    u: TableLike,
    t: TimesLike,
    space: Mapping[str, TableLike],
    library: LibraryLike | None = None,
    *,
    order: int = 1,
    periodic: bool | Collection[str] = False,
    derivative: Callable[..., ArrayLike] | None = None,
    time_derivative: Callable[..., ArrayLike] | None = None,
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

    Returns:
        The rows, one for each point. With the default derivatives they keep the field behind them.

    Examples:
        >>> t, x = np.linspace(0, 1, 40), np.linspace(0, 2 * np.pi, 64, endpoint=False)
        >>> u = sum(np.exp(-0.1 * k**2 * t[:, None]) * np.sin(k * x + k) for k in (1, 2, 3))
        >>> problem = js.pde(u, t, {"x": x}, js.library.pde(), derivative=js.derivatives.Spectral())
        >>> print(js.fit(problem, js.STLSQ(0.01)))
        u_t = 0.1000 u_xx
    """
    grid = read_grid(u, t, space, names)
    system, shape = grid_system(grid, library, order), grid.values.shape[:-1]
    wrapped = set(space if periodic is True else periodic or ())
    if not wrapped <= set(space):
        raise ValueError(f"periodic names {sorted(wrapped)}, but the axes are {list(space)}.")
    count = int(np.prod(shape))
    remedy = "Give `samples`, or use weak_pde."
    limits.check_numbers("The library's values", remedy, samples or count, len(system.terms))
    if samples is not None and (key is None or not 0 < samples <= count):
        raise ValueError(f"samples must be from 1 to {count:,}, and needs a `key`.")
    rows = slice(None)
    if key is not None and samples is not None:
        random = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        rows = np.sort(random.choice(count, samples, replace=False))
    given = time_derivative, *[derivative] * len(space)
    methods = [as_derivative(method or FiniteDifference(4)) for method in given]

    def column(name: str) -> HostArray:
        if not isinstance(name, Partial):
            places = np.meshgrid(*grid.coordinates, indexing="ij", copy=False)
            return places[grid.axes.index(name)].ravel()[rows]
        values = grid.values[..., name.field]
        for axis in np.flatnonzero(name.orders).tolist():
            points, wrap = grid.points[axis], grid.axes[axis] in wrapped
            values = _along(methods[axis], values, points, axis, name.orders[axis], wrap)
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
