"""`discover`: the weak form, whitening and subset search behind one call."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from jsindy._numerics import HostArray, concrete, namespace, on_host
from jsindy.core import Model, Problem, kernel
from jsindy.data import Record, RunsLike, TableLike, TimesLike, read_record
from jsindy.discovery.report import Report
from jsindy.estimation.judgement import judge
from jsindy.estimation.rounds import estimate
from jsindy.fitting.diagnosis import announce, check_counts, judged
from jsindy.forms.observations import Observations
from jsindy.forms.rows import describe_system
from jsindy.forms.weak import WeakProblem, long_enough, weak_problem
from jsindy.library import Library, LibraryLike, as_library, polynomial
from jsindy.solvers import BestSubset

_MOST_DEGREE, _MOST_TERMS = 3, 1000


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Plan:
    """The choices that fix `discover`'s shapes, made once on concrete data by `plan`.

    `cell` is the number of samples between the test functions' knots.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> js.plan(np.exp(-t), t).library == js.library.polynomial(1)
        True
    """

    library: Library
    cell: int
    order: int = 1
    discrete: bool = False


def discover(
    x: RunsLike,
    t: TimesLike | None = None,
    library: LibraryLike | None = None,
    *,
    u: RunsLike | None = None,
    parameters: TableLike | None = None,
    order: int = 1,
    discrete: bool = False,
    names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
    plan: Plan | None = None,
) -> Model[Report]:
    """Find the equations behind noisy samples, with nothing to tune.

    It minimises rᴴC⁻¹r plus a price for each term, where r is the residual of the weak form, and C
    its covariance under the noise, which is estimated too. The terms do not depend on the units of
    the states or of time.

    Args:
        x: (time, state), or a list of such arrays or DataFrames, one a run.
        t: The times or the step, or a list of them. A map needs none.
        library: The candidate terms. By default polynomials, of the degree up to 3 that the data
            call for.
        u: Inputs, laid out as `x`.
        parameters: Values that differ between runs, as `{name: one value a run}`.
        order: The derivative on the left. The library also sees those below it, as x', x''.
        discrete: Whether to find a map, x[k+1] = f(x[k], u[k]).
        names: The states' names; by default a DataFrame's, or x0, x1 and so on.
        input_names: The inputs' names; by default a DataFrame's, or u0, u1 and so on.
        plan: From `js.plan`. It sets `library`, `order` and `discrete`, and lets the data be
            traced by `jit` and `vmap`.

    Returns:
        The model, with its standard errors, its status and its `Report`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.discover(2 / (1 + np.exp(-4 * t + 4)), t, names=["n"]))
        n' = 4.000 n - 2.000 n^2
    """
    data = {"u": u, "parameters": parameters, "names": names, "input_names": input_names}
    choices = library, order, discrete, None
    if plan is not None:
        if library is not None or order not in (1, plan.order) or discrete > plan.discrete:
            raise ValueError("A plan sets library, order and discrete. Give those to `js.plan`.")
        choices = plan.library, plan.order, plan.discrete, plan.cell
    problem, model, _ = _discover(x, t, *choices, data)
    announce(problem, model, verdict=model.report.verdict)
    return model


def plan(
    x: RunsLike,
    t: TimesLike | None = None,
    library: LibraryLike | None = None,
    *,
    order: int = 1,
    discrete: bool = False,
    **data: Any,
) -> Plan:
    """The library and test functions that `discover` chooses for this record, given the same.

    Returns:
        What `discover` takes as `plan=`, to run under `jit` and `vmap`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> plan = js.plan(np.exp(-t), t)
        >>> print(jax.jit(lambda x: js.discover(x, t, plan=plan))(np.exp(-2 * t)))
        x0' = -2.000 x0
    """
    problem, _, library = _discover(x, t, library, order, discrete, None, data)
    return Plan(library, problem.observations.cell, order, discrete)


def _discover(
    x: RunsLike,
    t: TimesLike | None,
    library: LibraryLike | None,
    order: int,
    discrete: bool,
    cell: int | None,
    data: dict[str, Any],
) -> tuple[WeakProblem, Model, Library]:
    if discrete and order != 1:
        raise ValueError("A map has order 1. Add delayed copies of the states as further columns.")
    if t is None and not discrete:
        raise ValueError("Give the times or the step as `t`, or say discrete=True for a map.")
    record = read_record(x, 1.0 if t is None else t, **data)
    record = (
        record.steps_only()._replace(time_unit=None) if discrete else long_enough(record, order)
    )
    chosen = _widest_polynomials(record, order) if library is None else as_library(library)
    system = describe_system(record, chosen, "map" if discrete else "ode", order)
    problem = weak_problem(record, system, cell)
    check_counts(problem, BestSubset())
    model = _reported(problem, record)
    if library is None and concrete(model):
        used = np.flatnonzero((np.abs(np.asarray(model.coefficients)) > 0).any(axis=0))
        chosen = polynomial(max([1, *(len(system.terms.members[j].factors) for j in used)]))
        model = _shortened(model, chosen)
    return problem, model, chosen


def _widest_polynomials(record: Record, order: int) -> Library:
    """Of the highest degree that the rows allow. Higher degrees pay more to enter a model."""
    variables = order * len(record.states) + len(record.inputs)
    samples = sum(len(part.t) for part in record.segments)
    fitting = [
        degree
        for degree in range(1, _MOST_DEGREE + 1)
        if math.comb(variables + degree, degree) <= min(samples / degree, _MOST_TERMS)
    ]
    return polynomial(max([1, *fitting]))


def _reported(problem: WeakProblem, record: Record) -> Model:
    model, figures, by_sample = _solve(*problem.parts())
    starts = np.cumsum([0, *record.lengths])
    rows = np.concatenate([starts[part.run] + part.rows for part in record.segments])
    sample = np.full(starts[-1], -1)  # for each row given
    sample[rows] = np.arange(len(rows))

    def by_row(values: HostArray, unused: object) -> HostArray:
        return namespace(values).where(sample[:, None] >= 0, values[sample], unused)

    states = on_host(lambda states: by_row(states, np.nan), by_sample[0])
    outliers = on_host(lambda aside: by_row(aside, False), by_sample[1])
    report = Report(**figures, states=states, outliers=outliers, system=model.system)
    return model.replace(report=report)


@kernel
def _solve(problem: Problem, seen: Observations) -> tuple[Model, dict[str, Any], tuple[Array, ...]]:
    """The model, the figures of its report, and the denoised states with the outliers."""
    found = estimate(problem, seen)
    model, (problem, seen, found) = found.model, lax.stop_gradient((problem, seen, found))
    verdict, near = judge(problem, seen, found)
    left = jnp.linalg.norm(problem.residuals(found.model.coefficients) / found.unit, axis=0)
    unexplained = jnp.nan_to_num(left / jnp.linalg.norm(problem.targets / found.unit, axis=0))
    figures = {
        "noise": found.noise,
        "misfit": found.misfit,
        "unexplained": jnp.where(model.support.any(axis=1), unexplained, 0).max(),
        "evidence": near.evidence,
        "rival_moves": near.moves,
        "rival_costs": near.costs,
        "dependency": verdict.dependency,
        "support": model.support,
        "verdict": verdict,
    }
    return judged(model, verdict), figures, (found.variables[:, : len(found.unit)], seen.aside)


def _shortened(model: Model, library: Library) -> Model:
    """The same model over the leading terms of its library. The report keeps them all."""
    system = dataclasses.replace(model.system, terms=library.bind(model.system.terms.variables))
    tables = {
        name: on_host(lambda table: table[:, : len(system.terms)], getattr(model, name))
        for name in ("coefficients", "standard_errors")
    }
    return model.replace(**tables, system=system)
