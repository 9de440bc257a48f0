"""`discover`: the library, the estimator and the report behind one call."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jsindy._numerics import concrete, on_host
from jsindy.core import SLIGHT, Model, Prior, Problem, Status, System
from jsindy.data import (
    Record,
    RunsLike,
    Segment,
    TableLike,
    TimesLike,
    Totals,
    read_record,
)
from jsindy.discovery.figures import from_rows, from_track
from jsindy.discovery.report import Report
from jsindy.estimation.paths.terms import choose_terms
from jsindy.fitting.diagnosis import announce, check_counts
from jsindy.forms.route import can_follow, conserved, conserving, holdings, tracked
from jsindy.forms.rows import describe_system
from jsindy.forms.weak import follows_track, long_enough, weak_problem
from jsindy.library import Library, LibraryLike, as_library, polynomial
from jsindy.solvers import BestSubset

_MOST_DEGREE, _MOST_TERMS = 3, 1000
_MOST_ALONG_A_TRACK = 300  # coefficients in the default library: the search is cubic in them
_SECOND_TRY = 5000  # values: a search that may well be in vain can add seconds, and no more


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Plan:
    """The choices that fix `discover`'s shapes, made once on concrete data by `plan`.

    Attributes:
        cell: The samples between the test functions' knots; 0 where the estimator follows the
            samples themselves.
        held: The inputs that keep their value between samples, by place.
        totals: The states in each sum that is conserved, by place.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> js.plan(np.exp(-t), t).library == js.library.polynomial(1)
        True
    """

    library: Library
    cell: int
    order: int = 1
    discrete: bool = False
    held: tuple[int, ...] = ()
    totals: Totals = ()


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

    It chooses the terms with the best evidence, and estimates the noise too. A dense record takes
    the fast weak form. A short, patchy or coarse one is followed from sample to sample. The terms
    do not depend on the units of the states or of time.

    Args:
        x: (time, state), or a list of such arrays or DataFrames, one a run. NaN marks a missing
            value.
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
    if plan is not None:
        if library is not None or order not in (1, plan.order) or discrete > plan.discrete:
            raise ValueError("A plan sets library, order and discrete. Give those to `js.plan`.")
        library, order, discrete = plan.library, plan.order, plan.discrete
    problem, model, _ = _discover(x, t, library, order, discrete, plan, data)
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
    """The library and the estimator that `discover` chooses for this record, given the same.

    Returns:
        What `discover` takes as `plan=`, to run under `jit` and `vmap`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> plan = js.plan(np.exp(-t), t)
        >>> print(jax.jit(lambda x: js.discover(x, t, plan=plan))(np.exp(-2 * t)))
        x0' = -2.000 x0
    """
    return _discover(x, t, library, order, discrete, None, data).plan


class _Found(NamedTuple):
    problem: Problem
    model: Model[Report]
    plan: Plan


def _discover(
    x: RunsLike,
    t: TimesLike | None,
    library: LibraryLike | None,
    order: int,
    discrete: bool,
    plan: Plan | None,
    data: dict[str, Any],
) -> _Found:
    if discrete and order != 1:
        raise ValueError("A map has order 1. Add delayed copies of the states as further columns.")
    if t is None and not discrete:
        raise ValueError("Give the times or the step as `t`, or say discrete=True for a map.")
    record = read_record(x, 1.0 if t is None else t, **data)
    given = None if library is None else as_library(library)
    narrow = given or _widest_polynomials(record, order, _MOST_ALONG_A_TRACK // len(record.states))
    system = describe_system(record, narrow, "ode", order)
    if not discrete and follows_track(record, system, plan and plan.cell):
        found = _along_track(record, system, narrow, plan)
    else:
        wide = given or _widest_polynomials(record, order, _MOST_TERMS)
        found = _by_rows(record, wide, order, discrete, plan and plan.cell)
        if not discrete and plan is None and _deserves_track(record, system, found):
            second = _along_track(record, system, narrow, None)
            found = min(second, found, key=lambda each: int(each.model.status))
    if given is None and concrete(found.model):
        members = found.model.system.terms.members
        used = np.flatnonzero((np.abs(np.asarray(found.model.coefficients)) > 0).any(axis=0))
        least = polynomial(max([1, *(len(members[j].factors) for j in used)]))
        plan = dataclasses.replace(found.plan, library=least)
        return _Found(found.problem, _shortened(found.model, least), plan)
    return found


def _widest_polynomials(record: Record, order: int, most: int) -> Library:
    """Of the highest degree that the values allow. Higher degrees pay more to enter a model."""
    variables = order * len(record.states) + len(record.inputs)
    values = sum(
        np.isfinite(run.x).sum() if concrete(run.x) else run.x.size for run in record.whole
    )
    fitting = [
        degree
        for degree in range(1, _MOST_DEGREE + 1)
        if math.comb(variables + degree, degree) <= min(values / len(record.states) / degree, most)
    ]
    return polynomial(max([1, *fitting]))


def _by_rows(
    record: Record, library: Library, order: int, discrete: bool, cell: int | None
) -> _Found:
    record = (
        record.steps_only()._replace(time_unit=None) if discrete else long_enough(record, order)
    )
    system = describe_system(record, library, "map" if discrete else "ode", order)
    problem = weak_problem(record, system, cell)
    check_counts(problem, BestSubset())
    return _Found(
        problem,
        from_rows(problem, record),
        Plan(library, problem.observations.cell, order, discrete),
    )


def _deserves_track(record: Record, system: System, found: _Found) -> bool:
    """Whether the weak rows show a fault that following the samples may mend.

    A misfit that does not recur with the state may be noise that drives the system, or quick
    moments that the splines missed.
    """
    verdict = found.model.report.verdict
    if verdict is None or not (concrete(found.model) and can_follow(record, system)):
        return False
    quick = sum(record.lengths) * len(record.states) <= _SECOND_TRY
    misfits = int(found.model.status) >= Status.MISFIT and verdict.missed.any()
    if quick and misfits and not verdict.recurs:
        return True
    return len(holdings(system, record)) > 1 and _seems_held(record, found)


def _seems_held(record: Record, found: _Found) -> bool:
    """Whether the weak rows do better with the inputs half a step late, as holding makes them.

    That delay leaves a misfit or slight terms, so a model with neither is not tried again.
    """
    first = found.model.report
    evidence = np.asarray(first.evidence)[np.asarray(first.support)]
    if not evidence.size or (
        first.misfit < 1 + SLIGHT and evidence.min() > SLIGHT**2 * evidence.max()
    ):
        return False

    def late(run: Segment) -> Segment:
        return run._replace(u=run.u - np.diff(run.u, axis=0, prepend=run.u[:1]) / 2)

    record = record._replace(
        segments=tuple(map(late, record.segments)), whole=tuple(map(late, record.whole))
    )
    second = _by_rows(
        record, found.plan.library, found.plan.order, False, found.plan.cell
    ).model.report
    return bool(
        np.sum(second.support) < evidence.size or second.misfit < (1 - SLIGHT) * first.misfit
    )


def _along_track(record: Record, system: System, library: Library, plan: Plan | None) -> _Found:
    if plan is None:
        ways, totals = holdings(system, record), conserved(record, system)
    else:
        held = tuple(system.inputs[i] for i in plan.held)
        ways, totals = [dataclasses.replace(system, held=held)], plan.totals
    problems = [conserving(tracked(record, way), totals) for way in ways]
    found = [(choose_terms(problem), problem) for problem in problems]
    chosen, problem = min(found, key=lambda pair: pair[0].cost)
    held = tuple(system.inputs.index(name) for name in problem.system.held)
    model = from_track(chosen, problem.track, sum(record.lengths))
    return _Found(chosen.whitened, model, Plan(library, 0, system.order, False, held, totals))


def _shortened(model: Model, library: Library) -> Model:
    """The same model over the leading terms of its library. The report keeps them all."""
    system = dataclasses.replace(model.system, terms=library.bind(model.system.terms.variables))
    tables = {
        name: on_host(lambda table: table[:, : len(system.terms)], getattr(model, name))
        for name in ("coefficients", "standard_errors")
    }
    width, short = len(model.terms), len(system.terms)
    # A conserved total has an equality for each term. Those of the terms that go, go with them.
    equalities = tuple(
        (
            tuple((place // width * short + place % width, weight) for place, weight in entries),
            total,
        )
        for entries, total in system.prior.equalities
        if all(place % width < short for place, _ in entries)
    )
    return model.replace(
        **tables, system=dataclasses.replace(system, prior=Prior(equalities=equalities))
    )
