"""How good a model is, or each of many. Errors are relative, and infinite for a failed member."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from jsindy.data import Record, in_order, named_columns, read_record
from jsindy.derivatives import Smoothing
from jsindy.engine import relative_misfit
from jsindy.factors import basis, factor, member_factor
from jsindy.linalg import squared
from jsindy.members import over_members
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.resampling import Resampler, Rows
from jsindy.simulation import simulate
from jsindy.tracing import compiled, namespace


def _or_infinite(error: Array) -> Array:
    return jnp.where(jnp.isnan(error), jnp.inf, error)


def _row_error(problem: Problem, table: Array, coefficients: Array) -> Array:
    return _or_infinite(jnp.sqrt(relative_misfit(problem, table, coefficients)))


def _check_terms(model: Model, problem: Problem) -> None:
    if (model.terms, model.names) != (problem.terms, problem.system.states):
        raise ValueError(
            f"The model has terms {model.terms} of {model.names}, but the problem has "
            f"{problem.terms} of {problem.system.states}. Build it with `model.library`."
        )


@compiled
def derivative_error(model: Model, problem: Problem) -> Float[Array, "*batch"]:
    """‖y − Θξ‖ / ‖y‖ on a problem's rows, as a root mean square over the equations.

    Build the problem from held-out data, with `model.library`.
    """
    _check_terms(model, problem)
    rows = factor(problem.table) if model.shape else problem.table
    score = jnp.vectorize(lambda table: _row_error(problem, rows, table), signature="(e,t)->()")
    return score(model.coefficients)


@compiled
def out_of_bag_error(
    models: Model, problem: Problem, *, key: PRNGKeyArray, resampler: Resampler | None = None
) -> Float[Array, " members"]:
    """`derivative_error` of each member, on the rows that it did not draw.

    Give the problem, key and resampler that made the ensemble. If it had no solver, that problem
    is `js.whiten(problem)`.
    """
    _check_terms(models, problem)
    if len(models.shape) != 1 or models.rows is None:
        raise ValueError(f"Expected one ensemble, not models of shape {models.shape}.")
    shared = basis(problem.table)

    def member(weights: Array | None, _: Array | None, coefficients: Array) -> Array:
        if weights is None:
            raise ValueError("This resampler leaves no row out.")
        unseen = (weights == 0).astype(weights.dtype)
        error = _row_error(problem, member_factor(shared, unseen), coefficients)
        return jnp.where(unseen.any(), error, jnp.inf)

    resampler = resampler or Rows()
    return over_members(member, problem, resampler, key, models.shape[0], None, models.coefficients)


def run_error(
    model: Model, x: Any, t: Any = 1.0, *, u: Any = None, **options: Any
) -> Float[Array, "*batch"]:
    """The error of free runs from the first sample of each run in `x`, and from each gap's end.

    It is the root mean square over all samples and states, in units of each state's standard
    deviation. At a higher order the starting derivatives are estimated. `options` go to `simulate`.
    """
    return record_run_error(model, read_for(model, x, t, u), **options)


def read_for(model: Model, x: Any, t: Any, u: Any) -> Record:
    """A record to compare a model with. DataFrames' columns are matched to it by name."""
    model.system.check_inputs(u)
    x, u = in_order(x, model.names), in_order(u, model.system.inputs)
    return read_record(x, t, u=u, names=model.names, input_names=model.system.inputs)


def record_run_error(model: Model, record: Record, pooled: bool = False, **options: Any) -> Array:
    """`run_error` on a record. `pooled` measures all states against their joint size instead."""
    order = model.system.order
    segments = record.at_least(2 if order == 1 else order + 3, "a run").segments
    xp = namespace(segments)
    samples = xp.concatenate([part.x for part in segments])
    size = xp.sqrt(squared(samples).mean()) if pooled else samples.std(axis=0)
    total = 0
    for part in segments:
        start = part.x[0]
        if order > 1:
            jet = Smoothing().jet(part.x[:1000], part.t[:1000], order - 1)
            start = namespace(jet).concatenate([derivative[0] for derivative in jet])
        run = simulate(model, start[None], part.t, u=part.u if record.inputs else None, **options)
        errors = (run.states[..., 0, :, : len(model.names)] - part.x) / xp.where(size > 0, size, 1)
        total += squared(errors).sum(axis=(-2, -1))
    return _or_infinite(jnp.sqrt(total / samples.size))


def _aligned(model: Model, truth: Model | ArrayLike) -> tuple[Array, Array]:
    """Both tables of coefficients over the same terms."""
    if not isinstance(truth, Model):
        if np.shape(truth) != model.system.shape:
            raise ValueError(
                f"The truth has shape {np.shape(truth)}, but the model {model.system.shape}."
            )
        return model.coefficients, jnp.asarray(named_columns(truth, model.terms))
    terms = list(dict.fromkeys(model.terms + truth.terms))
    rows = np.array([truth.system.equation(name) for name in model.names])

    def widened(table: Array, names: tuple[str, ...]) -> Array:
        zeros = jnp.zeros((*table.shape[:-1], len(terms)), table.dtype)
        return zeros.at[..., np.array([terms.index(name) for name in names])].set(table)

    return widened(model.coefficients, model.terms), widened(truth.coefficients[rows], truth.terms)


def coefficient_error(model: Model, truth: Model | ArrayLike) -> Float[Array, "*batch"]:
    """‖found − true‖ / ‖true‖. The truth is a table, or a model whose terms are matched by name."""
    found, true = _aligned(model, truth)
    return _or_infinite(jnp.linalg.norm(found - true, axis=(-2, -1)) / jnp.linalg.norm(true))


def right_terms(model: Model, truth: Model | ArrayLike) -> Bool[Array, "*batch"]:
    """Whether the model has exactly the true terms."""
    found, true = _aligned(model, truth)
    return ((jnp.abs(found) > 0) == (true != 0)).all(axis=(-2, -1)) & model.ok
