"""One fit."""

from jsindy import engine
from jsindy.diagnosis import announce, check_counts
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.solvers import BestSubset, Solver
from jsindy.tracing import compiled
from jsindy.whitening import whiten


def prepare(problem: Problem, solver: Solver | None) -> tuple[Problem, Solver]:
    """The problem and the solver that a call will really use."""
    solver = BestSubset() if solver is None else solver
    if not isinstance(solver, Solver):
        raise TypeError(f"Expected a solver, such as js.STLSQ(0.1), not {solver!r}.")
    check_counts(problem, solver)
    if problem.source is not None and not isinstance(solver, BestSubset):
        problem = problem.replace(source=None)
    return whiten(problem) if solver.uses_prices else problem, solver


@compiled
def _fit(problem: Problem, solver: Solver) -> Model:
    return engine.assemble(problem, *engine.solve_rows(problem, solver))


def fit(problem: Problem, solver: Solver | None = None) -> Model:
    """Solve the problem. With no solver, terms are chosen by `BestSubset`, which has no units.

    On concrete data it raises `FitError` where there is no usable result, and warns where the
    result stands with a caveat. Under `jit` or `vmap`, read `model.status`.
    """
    prepared, solver = prepare(problem, solver)
    return announce(problem, _fit(engine.padded_for(solver, prepared), solver))
