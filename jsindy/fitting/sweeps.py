"""Fit a whole grid of hyperparameters in one call, and choose among them."""

import math
from collections.abc import Callable, Mapping
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int

from jsindy._numerics import (
    chunk_size,
    chunked_map,
    column_norms,
    member_factor,
    namespace,
    rank_tolerance,
    share_table,
)
from jsindy.core import Model, Problem, kernel
from jsindy.data import TableLike
from jsindy.fitting.diagnosis import announce
from jsindy.fitting.single import padded, prepare
from jsindy.solvers import Solver
from jsindy.solvers.solve import assemble, relative_misfit, solve_rows, solving

Grids = dict[str, Array]

# Each criterion's charge for k degrees of freedom on n rows.
_CHARGES: dict[str, Callable[[Array, Array], Array]] = {
    "aic": lambda k, n: 2 * k,
    "aicc": lambda k, n: jnp.where(n > k + 1, 2 * k * n / (n - k - 1), jnp.inf),
    "bic": lambda k, n: k * jnp.log(n),
}


class Selection(eqx.Module):
    """A curve over a grid of hyperparameters, and the choice.

    Attributes:
        model: The chosen fit, on all the rows.
        best: Its hyperparameters, by name.
        index: Its place in the grid.
        scores: For each point of the grid; lower is better, and infinite where the fit failed.
        models: The fit at each point.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> chosen = js.select(js.ode(np.exp(-t), t), js.STLSQ, threshold=[0.1, 10])
        >>> print(chosen.best["threshold"], chosen.scores.shape)
        0.1 (2,)
    """

    model: Model
    best: Grids
    index: tuple[Int[Array, ""], ...]
    scores: Float[Array, "*grid"]
    models: Model


def _read_grids(
    problem: Problem, solver: Callable[..., Solver], grids: Mapping[str, TableLike]
) -> tuple[Problem, np.int32, list[Array]]:
    """The rows to fit, how many of them are real, and the grids."""
    arrays = [namespace(grid).asarray(grid, dtype=float) for grid in grids.values()]
    if not arrays or any(grid.ndim == 0 or not len(grid) for grid in arrays):
        raise ValueError("Give each hyperparameter's values by name, as in threshold=[0.01, 0.1].")
    # Solvers check concrete values only, so show them each grid's extremes here.
    solver(**{name: grid.min(axis=0) for name, grid in zip(grids, arrays, strict=True)})
    last = solver(**{name: grid.max(axis=0) for name, grid in zip(grids, arrays, strict=True)})
    problem = prepare(problem, last)[0]
    return padded(problem, last), np.int32(len(problem.features)), arrays


def _over_grid[T](
    function: Callable[[Solver], T],
    solver: Callable[..., Solver],
    grids: Grids,
    footprint: int,
    mesh: Mesh | None = None,
) -> T:
    shape = tuple(len(grid) for grid in grids.values())

    def point(index: tuple[Array, ...]) -> T:
        values = {name: grids[name][i] for name, i in zip(grids, index, strict=True)}
        return function(solver(**values))

    indices = jnp.unravel_index(jnp.arange(math.prod(shape)), shape)
    results = chunked_map(point, indices, chunk_size(footprint), mesh)
    return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), results)


def _footprint(problem: Problem) -> int:
    return problem.features.shape[1] ** 2 // 4 + 1


def sweep(
    problem: Problem, solver: Callable[..., Solver], *, mesh: Mesh | None = None, **grids: TableLike
) -> Model:
    """Fit every combination: `sweep(problem, js.STLSQ, threshold=[...], ridge=[...])`.

    `solver` is a solver's class, or any function of the named values that gives a solver. All
    fits share one reduction of the rows. `mesh` spreads the grid over devices.

    Returns:
        A model with a leading axis for each grid, in the order given.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> path = js.sweep(js.ode(np.exp(-t), t), js.STLSQ, threshold=[0.1, 10])
        >>> path.support.sum(axis=(1, 2)).tolist()
        [1, 0]
    """
    problem, _, arrays = _read_grids(problem, solver, grids)
    return _sweep(problem, solver, list(grids), arrays, mesh)


@kernel
def _sweep(
    problem: Problem,
    solver: Callable[..., Solver],
    names: list[str],
    grids: list[Array],
    mesh: Mesh | None,
) -> Model:
    solve = solving(problem)

    def fit(solver: Solver) -> Model:
        return assemble(problem, *solve(solver))

    return _over_grid(fit, solver, dict(zip(names, grids, strict=True)), _footprint(problem), mesh)


def select(
    problem: Problem,
    solver: Callable[..., Solver],
    *,
    by: Literal["blocks", "runs", "aic", "aicc", "bic"] = "blocks",
    folds: int = 5,
    **grids: TableLike,
) -> Selection:
    """`sweep`, with a score for each point and the best one chosen.

    Cross-validation scores the held-out squared residual as a share of the squared target,
    averaged over the equations. Of the points within two standard errors of the best, it takes
    the sparsest. A criterion scores n log(residual / n) plus its charge, summed over the equations.

    Args:
        problem: From any formulation.
        solver: As in `sweep`.
        by: Cross-validation on "blocks" of consecutive rows or on whole "runs", or a criterion.
        folds: How many parts to hold out in turn; no more than there are runs.
        **grids: As in `sweep`.

    Returns:
        The chosen model and its hyperparameters, with every fit and its score.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> chosen = js.select(js.ode(np.exp(-t), t), js.STLSQ, threshold=[0.1, 10])
        >>> print(chosen.model)
        x0' = -1.000 x0
    """
    if by not in ("blocks", "runs", *_CHARGES):
        raise ValueError(f"by must be one of {('blocks', 'runs', *_CHARGES)}, not {by!r}.")
    problem, rows, arrays = _read_grids(problem, solver, grids)
    folds = min(folds, problem.runs if by == "runs" else int(rows))
    if by not in _CHARGES and folds < 2:
        raise ValueError(f"Cross-validation needs at least two {by}, but there is {folds}.")
    chosen = _select(problem, rows, solver, list(grids), arrays, by, folds)
    announce(problem, chosen.model, threshold="threshold" in grids)
    return chosen


@kernel
def _select(
    problem: Problem,
    rows: Array,
    solver: Callable[..., Solver],
    names: list[str],
    arrays: list[Array],
    by: str,
    folds: int,
) -> Selection:
    def point(solver: Solver) -> tuple[Model, Array]:
        reduced, found = solve(solver)
        model = assemble(problem, reduced, found)
        if held_out is not None:
            return model, held_out(solver)
        floor = (rank_tolerance(reduced.rows.dtype) * column_norms(reduced.targets)) ** 2
        residual = jnp.maximum(reduced.squared_residuals(found.coefficients), floor)
        charge = _CHARGES[by](solver.freedom(reduced, found.coefficients), reduced.rows)
        return model, (reduced.rows * jnp.log(residual / reduced.rows) + charge).sum(keepdims=True)

    grids = dict(zip(names, arrays, strict=True))
    solve = solving(problem)
    held_out = None if by in _CHARGES else _cross_validation(problem, rows, by, folds)
    models, parts = _over_grid(point, solver, grids, folds * _footprint(problem))
    parts = jnp.where(models.ok[..., None] & ~jnp.isnan(parts), parts, jnp.inf)
    scores = parts.mean(axis=-1)
    # Folds differ more than fits do, so the standard error is that of the paired differences.
    behind = parts - parts.reshape(-1, parts.shape[-1])[scores.argmin()]
    near = behind.mean(axis=-1) <= 2 * behind.std(axis=-1) / max(1, parts.shape[-1] - 1) ** 0.5
    sizes = jnp.where(near, models.support.sum(axis=(-2, -1)), np.iinfo(np.int32).max)
    place = jnp.where(sizes == sizes.min(), scores, jnp.inf).argmin()
    index = jnp.unravel_index(place, scores.shape)
    best = {name: grids[name][i] for name, i in zip(names, index, strict=True)}
    return Selection(models[index], best, index, scores, models)


def _cross_validation(
    problem: Problem, rows: Array, by: str, folds: int
) -> Callable[[Solver], Array]:
    unit = jnp.arange(len(problem.features)) // problem.bundle
    fold = jnp.asarray(problem.groups) if by == "runs" else unit * folds // (rows // problem.bundle)
    held = (fold % folds == jnp.arange(folds)[:, None]).astype(problem.features.real.dtype)
    shared = share_table(problem.table)
    size = column_norms(shared.table[:, problem.features.shape[1] :])

    def one_fold(solver: Solver, held: Array) -> Array:
        model = assemble(problem, *solve_rows(problem, solver, 1 - held, None, shared))
        test = member_factor(shared, held)
        return folds * relative_misfit(problem, test, model.coefficients, size)

    return lambda solver: jax.vmap(lambda held: one_fold(solver, held))(held)
