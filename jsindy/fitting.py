"""One fit."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jsindy import engine
from jsindy.diagnosis import announce, check_counts
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.solvers import BestSubset, Solver
from jsindy.solvers.thresholding import Thresholding
from jsindy.tracing import compiled, concrete
from jsindy.trials.rows import try_rows
from jsindy.verdict import Verdict
from jsindy.whitening import whiten


def prepare(problem: Problem, solver: Solver | None) -> tuple[Problem, Solver]:
    """The problem and the solver that a call will really use."""
    solver = BestSubset() if solver is None else solver
    if not isinstance(solver, Solver):
        raise TypeError(f"Expected a solver, such as js.STLSQ(0.1), not {solver!r}.")
    check_counts(problem, solver)
    if not solver.uses_prices:
        return problem if problem.made is None else problem.as_rows(), solver
    if not isinstance(solver, BestSubset):
        return whiten(problem.replace(source=None)), solver
    problem = whiten(problem)
    if problem.verdict is None and problem.system.kind != "regression":
        problem = problem.replace(verdict=_judge_rows(problem.padded(), solver))
    return problem, solver


def with_prepared(
    problem: Problem, solver: Solver | None, run: Callable[[Problem, Solver], Model]
) -> tuple[Model, Verdict | None]:
    """`run` on what `prepare` gives, and the verdict on that.

    Where only traced values can show whether the rows were edited, both routes are compiled.
    """

    def route(problem: Problem) -> tuple[Model, Verdict | None]:
        prepared, chosen = prepare(problem, solver)
        return run(prepared, chosen), prepared.verdict

    if not isinstance(solver, BestSubset | None) or concrete(unedited := problem.unedited()):
        return route(problem)
    routes = lambda: route(problem.as_made())[0], lambda: route(problem.as_rows())[0]
    return lax.cond(unedited, *routes), None


def has_threshold(solver: Solver | None) -> bool:
    """Whether it, or a solver inside it, takes a threshold."""
    parts = jax.tree.leaves(solver, lambda part: isinstance(part, Thresholding))
    return any(isinstance(part, Thresholding) for part in parts)


@compiled
def _fit(problem: Problem, solver: Solver) -> Model:
    return engine.assemble(problem, *engine.solve_rows(problem, solver))


@compiled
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
        problem, solver, lambda rows, solver: _fit(engine.padded_for(solver, rows), solver)
    )
    return announce(problem, model, verdict=verdict, threshold=has_threshold(solver))
