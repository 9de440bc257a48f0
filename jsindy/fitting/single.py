"""One fit."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jsindy._numerics.padding import padded_length
from jsindy.core.kernels import kernel
from jsindy.core.model import Model
from jsindy.core.problem import Problem
from jsindy.core.verdict import Verdict
from jsindy.estimation.trials.rows import try_rows
from jsindy.estimation.whitening import whiten
from jsindy.fitting.diagnosis import announce, check_counts
from jsindy.forms.formulation import Formulation
from jsindy.forms.pde.strong import SampledField
from jsindy.forms.strong import Sampled
from jsindy.solvers import BestSubset, Solver
from jsindy.solvers.base import RowSolver
from jsindy.solvers.solve import assemble, solve_rows
from jsindy.solvers.thresholding import Thresholding


def prepare(problem: Problem, solver: Solver | None) -> tuple[Problem, Solver]:
    """The problem and the solver that a call will really use."""
    solver = BestSubset() if solver is None else solver
    if not isinstance(solver, Solver):
        raise TypeError(f"Expected a solver, such as js.STLSQ(0.1), not {solver!r}.")
    check_counts(problem, solver)
    if solver.uses_prices and not isinstance(solver, BestSubset):
        # A greedy solver gets the rows that were asked for, and whitens only weak ones.
        return whiten(
            problem.rows() if isinstance(problem, Sampled | SampledField) else problem
        ), solver
    if not solver.uses_prices:
        return problem.rows(), solver
    problem = whiten(problem)
    if problem.verdict is None and problem.system.kind != "regression":
        problem = problem.with_pricing(verdict=_judge_rows(padded(problem, solver), solver))
    return problem, solver


def padded(problem: Problem, solver: Solver, members: int = 1) -> Problem:
    """On a rounded number of rows, where that saves compiling and the solver cannot tell."""
    rows, width = len(problem.features), problem.features.shape[1] + problem.targets.shape[1]
    slots = padded_length(rows, width**2 + members / 8, problem)
    if slots is None or problem.bundle > 1 or isinstance(solver, RowSolver):
        return problem
    return problem.filled(slots)


def with_prepared(
    problem: Problem, solver: Solver | None, run: Callable[[Problem, Solver], Model]
) -> tuple[Model, Verdict | None]:
    """`run` on what `prepare` gives, and the verdict on that.

    Where only traced values can show whether the rows were edited, both routes are compiled.
    """

    def route(problem: Problem) -> tuple[Model, Verdict | None]:
        prepared, chosen = prepare(problem, solver)
        return run(prepared, chosen), prepared.verdict

    if not (isinstance(solver, BestSubset | None) and isinstance(problem, Formulation)):
        return route(problem)
    if isinstance(unedited := problem.unedited(), bool):
        return route(problem)
    routes = lambda: route(problem.of(problem))[0], lambda: route(problem.rows())[0]
    return lax.cond(unedited, *routes), None


def has_threshold(solver: Solver | None) -> bool:
    """Whether it, or a solver inside it, takes a threshold."""
    parts = jax.tree.leaves(solver, lambda part: isinstance(part, Thresholding))
    return any(isinstance(part, Thresholding) for part in parts)


@kernel
def _fit(problem: Problem, solver: Solver) -> Model:
    return assemble(problem, *solve_rows(problem, solver))


@kernel
def _judge_rows(problem: Problem, solver: Solver) -> Verdict:
    problem, solver = lax.stop_gradient((problem, solver))
    return try_rows(problem, jnp.nan_to_num(_fit(problem, solver).coefficients), problem.targets)


def fit(problem: Problem, solver: Solver | None = None) -> Model:
    """Solve the problem. With no solver, terms are chosen by `BestSubset`, which has no units.

    That model is then judged as `discover`'s is. On concrete data it raises `FitError` where there
    is no usable result, and warns where the result stands with a caveat. Under `jit` or `vmap`,
    read `model.status`.
    """
    model, verdict = with_prepared(
        problem, solver, lambda rows, solver: _fit(padded(rows, solver), solver)
    )
    announce(problem, model, verdict=verdict, threshold=has_threshold(solver))
    return model
