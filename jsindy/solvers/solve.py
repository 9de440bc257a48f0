"""One fit from a triangular factor: what `fit`, ensembles, sweeps and folds all run."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array

from jsindy._numerics import Shared, column_norms, factor, member_factor, squared, weighted
from jsindy.core import Model, Problem, Reduced, Status, flag, lay_out, reduce, usable
from jsindy.solvers import RowSolver, Solution, Solver, refit


def rows_used(problem: Problem, weights: Array | None = None) -> Array:
    """How many rows count, each as often as it is drawn."""
    used = problem.row_counts
    return used.sum() if weights is None else used @ weights


def reduce_rows(
    problem: Problem,
    weights: Array | None = None,
    offered: Array | None = None,
    shared: Shared | None = None,
) -> Reduced:
    """The reduced problem, with its rows reweighted and some terms withheld if those are given."""
    if weights is None:
        triangle = factor(problem.table)
    elif shared is None:
        triangle = factor(weighted(problem.table, weights))
    else:
        triangle = member_factor(shared, weights)
    return reduce(problem, triangle, rows_used(problem, weights), offered)


def solve_rows(
    problem: Problem,
    solver: Solver,
    weights: Array | None = None,
    offered: Array | None = None,
    shared: Shared | None = None,
) -> tuple[Reduced, Solution]:
    """Reduce the rows as `reduce_rows` does, and run the solver."""
    alone = weights is None and offered is None

    def reduce_with(weights: Array | None) -> Reduced:
        return reduce_rows(problem, weights, offered, shared).replace(alone=alone)

    if isinstance(solver, RowSolver):
        problem.require_rows(type(solver).__name__)
        weights = jnp.ones_like(problem.row_weights) if weights is None else weights
        return solver.solve_rows(problem, weights, reduce_with)
    reduced = reduce_with(weights)
    return reduced, solver.solve(reduced)


def solving(problem: Problem) -> Callable[[Solver], tuple[Reduced, Solution]]:
    """`solve_rows` for many solvers, which share one reduction."""
    reduced = reduce_rows(problem)
    return lambda solver: (
        solve_rows(problem, solver)
        if isinstance(solver, RowSolver)
        else (reduced, solver.solve(reduced))
    )


def relative_misfit(
    problem: Problem, table: Array, coefficients: Array, size: Array | None = None
) -> Array:
    """The mean over the targets of ‖y − Θξ‖² / size², on a table [Θ Y]. `size` defaults to ‖y‖."""
    features, targets = jnp.split(table, [problem.features.shape[1]], axis=1)
    laid_out = lay_out(coefficients, problem.targets, problem.pricing.places)
    residuals = targets - features @ laid_out.T
    return squared(residuals / (column_norms(targets) if size is None else size)).sum(axis=0).mean()


def _constrained(reduced: Reduced, found: Solution) -> Solution:
    if found.constrained or (reduced.signs is None and reduced.equalities is None):
        return found
    fitted = reduced.replace(targets=reduced.features @ found.coefficients.T)
    nearest = refit(fitted, found.coefficients != 0)
    return Solution(nearest.coefficients, jnp.maximum(found.status, nearest.status))


def assemble(problem: Problem, reduced: Reduced, found: Solution) -> Model:
    """The model for a solution, with its constraints met, its status and its standard errors."""
    found = _constrained(reduced, found)
    system, free = problem.system, found.coefficients.astype(reduced.features.dtype)
    coefficients = reduced.with_fixed(free)
    empty = (coefficients == 0).all(axis=1) & (system.kind != "regression")
    status = jnp.maximum(jnp.asarray(found.status, jnp.int32), flag(empty, Status.EMPTY_EQUATION))
    status = status if problem.verdict is None else jnp.maximum(status, problem.verdict.status)
    status = jnp.maximum(status, flag(~jnp.isfinite(free), Status.NOT_FINITE))
    status = jnp.maximum(status, flag(reduced.rows == 0, Status.NO_SOLUTION))
    finite = jnp.isfinite(reduced.features).all() & jnp.isfinite(reduced.targets).all()
    status = jnp.where(finite, status, Status.NOT_FINITE.value)
    errors, samples = None, problem.pricing.samples
    if found.spread is not None:
        spare = reduced.rows - reduced.cast((free != 0).sum(axis=1))
        variance = reduced.squared_residuals(free) / spare
        errors = reduced.per_term(found.spread * jnp.sqrt(variance)[:, None])
        errors = jnp.where(usable(status), errors, jnp.nan)
    samples = jnp.round(rows_used(problem) if samples is None else samples).astype(jnp.int32)
    coefficients = jnp.where(usable(status), coefficients, jnp.nan)
    return Model(coefficients, status, system, errors, samples, magnitudes=problem.magnitudes)
