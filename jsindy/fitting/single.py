"""One fit."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jsindy._numerics import padded_length
from jsindy.core import Model, Problem, Verdict, kernel
from jsindy.estimation.trials.rows import try_rows
from jsindy.estimation.whitening import whiten
from jsindy.fitting.diagnosis import announce, check_counts
from jsindy.forms.formulation import Formulation
from jsindy.forms.pde.strong import SampledField
from jsindy.forms.strong import Sampled
from jsindy.forms.track import Tracked
from jsindy.solvers import BestSubset, RowSolver, Solver
from jsindy.solvers.solve import assemble, solve_rows
from jsindy.solvers.thresholding import Thresholding


def _prepare(problem: Problem, solver: Solver | None) -> tuple[Problem, Solver, Model | None]:
    """What `prepare` gives, and the fit to all rows if the verdict has needed it already."""
    solver = BestSubset() if solver is None else solver
    if not isinstance(solver, Solver):
        raise TypeError(f"Expected a solver, such as js.STLSQ(0.1), not {solver!r}.")
    # Rows along a track are judged with a prior, and so may be few. It may have no others.
    if isinstance(problem, Tracked) and (solver.uses_prices or not len(problem.features)):
        return whiten(problem), solver, None
    check_counts(problem, solver)
    if not solver.uses_prices:
        return problem.rows(), solver, None
    # A greedy solver gets the rows that were asked for, so it whitens only weak ones.
    greedy, model = not isinstance(solver, BestSubset), None
    problem = whiten(
        problem.rows() if greedy and isinstance(problem, Sampled | SampledField) else problem
    )
    if not greedy and problem.verdict is None and problem.system.kind != "regression":
        model, verdict = _judged_fit(padded(problem, solver), solver)
        problem = problem.with_pricing(verdict=verdict)
    return problem, solver, model


def prepare(problem: Problem, solver: Solver | None) -> tuple[Problem, Solver]:
    """The rows and the solver that a call will really use."""
    return _prepare(problem, solver)[:2]


def padded(problem: Problem, solver: Solver, members: int = 1) -> Problem:
    """On a rounded number of rows, where that saves compiling and the solver cannot tell."""
    rows, width = len(problem.features), problem.features.shape[1] + problem.targets.shape[1]
    slots = padded_length(rows, width**2 + members / 8, problem)
    if slots is None or problem.bundle > 1 or isinstance(solver, RowSolver):
        return problem
    return problem.filled(slots)


def with_prepared(
    problem: Problem, solver: Solver | None, run: Callable[[Problem, Solver], Model] | None = None
) -> tuple[Model, Verdict | None]:
    """One fit, or else `run`, on what `prepare` gives; and the verdict on that.

    Where only traced values can show whether the rows were edited, both routes are compiled.
    """

    def route(problem: Problem) -> tuple[Model, Verdict | None]:
        rows, chosen, model = _prepare(problem, solver)
        model = run(rows, chosen) if run else model or _fit(padded(rows, chosen), chosen)
        return model, rows.verdict

    if not (isinstance(solver, BestSubset | None) and isinstance(problem, Formulation)):
        return route(problem)
    if isinstance(unedited := problem.unedited(), bool):
        return route(problem)
    routes = lambda: route(problem.of(problem))[0], lambda: route(problem.rows())[0]
    return lax.cond(unedited, *routes), None


def _has_threshold(solver: Solver | None) -> bool:
    """Whether it, or a solver inside it, takes a threshold."""
    parts = jax.tree.leaves(solver, lambda part: isinstance(part, Thresholding))
    return any(isinstance(part, Thresholding) for part in parts)


@kernel
def _fit(problem: Problem, solver: Solver) -> Model:
    return assemble(problem, *solve_rows(problem, solver))


@kernel
def _judged_fit(problem: Problem, solver: Solver) -> tuple[Model, Verdict]:
    model = _fit(problem, solver)
    rows, coefficients = lax.stop_gradient((problem, jnp.nan_to_num(model.coefficients)))
    verdict = try_rows(rows, coefficients, rows.targets)
    return model.replace(status=jnp.maximum(model.status, verdict.status)), verdict


def fit(problem: Problem, solver: Solver | None = None) -> Model:
    """Solve Y ≈ Θ Ξᵀ. With no solver, terms are chosen by `BestSubset`, which has no units.

    That model is then judged as `discover`'s is. On concrete data it raises `FitError` where there
    is no usable result, and warns where the result stands with a caveat. Under `jit` or `vmap`,
    read `model.status`.

    Returns:
        One model, with its status.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.fit(js.ode(np.exp(-t), t), js.STLSQ(0.1)))
        x0' = -1.000 x0
    """
    model, verdict = with_prepared(problem, solver)
    announce(problem, model, verdict=verdict, threshold=_has_threshold(solver))
    return model
