"""Statuses in words: a single concrete call raises or warns with the cause and the remedy."""

import warnings

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jsindy._numerics import compiled, concrete, rank_tolerance, unless_traced
from jsindy.core import Model, Problem, Status, Verdict, linear_combination, usable
from jsindy.errors import FLOAT64_HINT, FitError, FitWarning
from jsindy.fitting import causes
from jsindy.solvers import Solver


def check_counts(problem: Problem, solver: Solver) -> None:
    """Refuse a sparse fit that has too few rows to tell its terms apart."""
    rows, terms = problem.features.shape
    if solver.needs_more_rows_than_terms and rows <= terms:
        _refuse_few_rows(rows, terms, problem.allowed, type(solver).__name__)


@unless_traced
def _refuse_few_rows(rows: int, terms: int, allowed: Array | None, solver: str) -> None:
    terms = terms if allowed is None else np.reshape(allowed, (-1, terms)).sum(axis=1).max()
    if rows <= terms:
        raise FitError(
            f"There are {rows} rows for {terms} terms, and {solver} needs more "
            "rows than terms. Use a smaller library or more data."
        )


@compiled
def _judged_status(status: Array, verdict: Verdict) -> Array:
    # A dependency among the candidates matters only if it gives this model an equal.
    return jnp.maximum(jnp.where(status == Status.NOT_UNIQUE.value, 0, status), verdict.status)


def judged(model: Model, verdict: Verdict | None) -> Model:
    """The model with its status in the light of the verdict on it."""
    return model.replace(status=_judged_status(model.status, verdict))


def announce(
    problem: Problem, model: Model, *, verdict: Verdict | None = None, threshold: bool = False
) -> None:
    """Raise if one concrete model is unusable, and warn if it stands with a caveat.

    `threshold` is whether the user gave one, and so could lower it.
    """
    if concrete(model) and (status := Status(int(model.status))) and concrete(problem):
        if not usable(status):
            raise FitError(explain(problem, model, status))
        empty, verdict = ~np.asarray(model.support).any(axis=1), verdict or problem.verdict
        found = "" if verdict is None else causes.explain(verdict, problem.system, empty)
        warnings.warn(explain(problem, model, status, found, threshold), FitWarning, stacklevel=3)


def explain(
    problem: Problem, model: Model, status: Status, found: str = "", threshold: bool = False
) -> str:
    """The cause of a status and its remedy, given what a verdict `found`."""
    match status:
        case Status.NOT_CONVERGED:
            return (
                "The fit had not converged when it stopped. If it has a solver, raise its max_iter."
            )
        case Status.NOT_UNIQUE | Status.MISFIT:
            return found or _dependency(problem)
        case Status.EMPTY_EQUATION:
            empty = ~np.asarray(model.support).any(axis=1)
            sides = ", ".join(np.array(problem.system.left_sides)[empty])
            remedy = "lower the threshold" if threshold else "add to the library or to the data"
            advice = f"Unless that state is constant, {remedy}. " + _dependency(problem, "")
            return f"No term is left in the equation for {sides}. {found or advice}".strip()
        case Status.NOT_FINITE:
            return _not_finite(problem)
        case Status.ILL_CONDITIONED:
            return ill_conditioned(
                np.linalg.cond(_unit_columns(problem)[0]), problem.features.real.dtype
            )
        case _:
            return (
                "This problem has no solution. Its constraints contradict each other or the "
                "allowed terms, no row has weight, a rank is out of range, or total least "
                "squares met dependent terms. " + _dependency(problem, otherwise="")
            )


def ill_conditioned(condition: float, dtype: np.dtype) -> str:
    return (
        f"The terms have condition number {condition:.1e} once scaled to one length, and this "
        f"is too ill-conditioned for {dtype}. Use fewer terms, centre and scale the states"
        + (f", or {FLOAT64_HINT}." if dtype == np.float32 else ".")
    )


def _column_names(problem: Problem) -> np.ndarray:
    places = problem.pricing.places
    places = np.arange(problem.features.shape[1]) if places is None else places
    return np.array(problem.terms)[np.asarray(places) % len(problem.terms)]


def _unit_columns(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    table = np.asarray(problem.table)[:, : problem.features.shape[1]]
    factor = np.linalg.qr(table.astype(np.result_type(table, float)), mode="r")
    lengths = np.linalg.norm(factor, axis=0)
    lengths[lengths == 0] = 1
    return factor / lengths, lengths


def _dependency(problem: Problem, otherwise: str = "The terms are nearly dependent.") -> str:
    (a, lengths), names = _unit_columns(problem), _column_names(problem)
    tolerance = 4 * rank_tolerance(problem.features.dtype)
    pivots = np.abs(np.diagonal(a))
    weak = np.flatnonzero(np.pad(pivots, (0, len(names) - len(pivots))) < tolerance)
    if not len(weak):
        return otherwise
    column = weak[0]
    parts = np.linalg.lstsq(a[:, :column], a[:, column])[0]
    parts = np.where(np.abs(parts) > 1e-3, parts, 0) * lengths[column] / lengths[:column]
    single = problem.features.real.dtype == np.float32
    return (
        f"The terms have rank {np.linalg.matrix_rank(a, tolerance)} of {len(names)}: in these data "
        f"{names[column]} = {linear_combination(parts, list(names[:column]))}, so other equations "
        "fit as well. Drop a redundant state or term, or add a run that breaks the dependency."
        + (f" If it holds only to float32's precision, {FLOAT64_HINT}." if single else "")
    )


def _not_finite(problem: Problem) -> str:
    bad = np.argwhere(~np.isfinite(np.asarray(problem.table)))
    hint = f" If it overflows, rescale the data or {FLOAT64_HINT}."
    if not len(bad):
        return "The solver's answer is not finite." + hint
    row, column = bad[0]
    names = [*(f"term {name}" for name in _column_names(problem)), *problem.system.left_sides]
    return f"The {names[column]} is not finite in row {row}: check its domain.{hint}"
