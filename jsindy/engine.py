"""One fit from a triangular factor: what `fit`, ensembles, sweeps and folds all run."""

import jax.numpy as jnp
from jaxtyping import Array

from jsindy.factors import Basis, factor, member_factor
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.reduced import Reduced, reduce
from jsindy.solvers import Solution, Solver, refit
from jsindy.status import Status, flag, usable
from jsindy.system import dense


def rows_used(problem: Problem, weights: Array | None = None) -> Array:
    """How many rows count, each as often as it is drawn."""
    used = (problem.row_weights != 0).astype(problem.features.real.dtype)
    return used.sum() if weights is None else used @ weights


def reduce_rows(problem: Problem) -> Reduced:
    """The reduced problem of all the rows."""
    return reduce(problem, factor(problem.table), rows_used(problem))


def _constrained(reduced: Reduced, found: Solution) -> Solution:
    if found.constrained or (reduced.signs is None and reduced.equalities is None):
        return found
    fitted = reduced.replace(targets=reduced.features @ found.coefficients.T)
    nearest = refit(fitted, found.coefficients != 0)
    return Solution(nearest.coefficients, jnp.maximum(found.status, nearest.status))


def solve(problem: Problem, reduced: Reduced, solver: Solver) -> Model:
    """Run the solver and judge its answer."""
    return assemble(problem, reduced, _constrained(reduced, solver.solve(reduced)))


def fit_weighted(
    problem: Problem, solver: Solver, shared: Basis, weights: Array | None, offered: Array | None
) -> Model:
    """One member: the fit with its rows reweighted and some terms withheld."""
    triangle = factor(shared.table) if weights is None else member_factor(shared, weights)
    return solve(problem, reduce(problem, triangle, rows_used(problem, weights), offered), solver)


def assemble(problem: Problem, reduced: Reduced, found: Solution) -> Model:
    """The model for a solution, with its status and standard errors."""
    system, free = problem.system, found.coefficients.astype(reduced.features.dtype)
    coefficients = reduced.per_term(free)
    if system.prior.fixed:
        coefficients += jnp.asarray(dense(system.prior.fixed, system.shape), free.dtype)
    empty = (coefficients == 0).all(axis=1) & (system.kind != "regression")
    status = jnp.maximum(jnp.asarray(found.status, jnp.int32), flag(empty, Status.EMPTY_EQUATION))
    status = jnp.maximum(status, flag(~jnp.isfinite(free), Status.NOT_FINITE))
    status = jnp.maximum(status, flag(reduced.rows == 0, Status.NO_SOLUTION))
    finite = jnp.isfinite(reduced.features).all() & jnp.isfinite(reduced.targets).all()
    status = jnp.where(finite, status, Status.NOT_FINITE.value)
    errors = None
    if found.spread is not None:
        spare = reduced.rows - reduced.cast((free != 0).sum(axis=1))
        variance = reduced.squared_residuals(free) / spare
        errors = reduced.per_term(found.spread * jnp.sqrt(variance)[:, None])
        errors = jnp.where(usable(status), errors, jnp.nan)
    return Model(
        jnp.where(usable(status), coefficients, jnp.nan),
        status,
        system,
        errors,
        rows_used(problem).astype(jnp.int32),
        magnitudes=problem.magnitudes,
    )
