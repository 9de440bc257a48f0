"""A model against the rows of a problem."""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jsindy._numerics import factor, member_factor, or_infinite, share_table
from jsindy.core import Model, Problem, kernel
from jsindy.ensembles.bootstrap import over_members
from jsindy.ensembles.resampling import Resampler, Rows, with_names
from jsindy.solvers.solve import relative_misfit


def _row_error(problem: Problem, table: Array, coefficients: Array) -> Array:
    return or_infinite(jnp.sqrt(relative_misfit(problem, table, coefficients)))


def _check_terms(model: Model, problem: Problem) -> None:
    model.system.refuse_constants("A score on rows", "Use `js.scores.run_error`.")
    if (model.terms, model.names) != (problem.terms, problem.system.states):
        raise ValueError(
            f"The model has terms {model.terms} of {model.names}, but the problem has "
            f"{problem.terms} of {problem.system.states}. Build it with `model.library`."
        )


def derivative_error(model: Model, problem: Problem) -> Float[Array, "*batch"]:
    """‖y − Θξ‖ / ‖y‖ on a problem's rows, as a root mean square over the equations.

    Build the problem from held-out data, with `model.library`.

    Returns:
        One error for each model, in `model.shape`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> model = js.Model.from_equations({"x": {"x": -1.5}}, js.library.polynomial(2))
        >>> problem = js.ode(np.exp(-t), t, model.library, names=["x"])
        >>> print(f"{js.scores.derivative_error(model, problem):.2f}")
        0.50
    """
    _check_terms(model, problem)
    problem.refuse_empty()
    return _derivative_error(model, problem)


@kernel
def _derivative_error(model: Model, problem: Problem) -> Array:
    rows = factor(problem.table) if model.shape else problem.table
    score = jnp.vectorize(lambda table: _row_error(problem, rows, table), signature="(e,t)->()")
    return score(model.coefficients)


def out_of_bag_error(
    models: Model, problem: Problem, *, key: PRNGKeyArray, resampler: Resampler | None = None
) -> Float[Array, " members"]:
    """`derivative_error` of each member, on the rows that it did not draw.

    Give the problem, key and resampler that made the ensemble. If it had no solver, that problem
    is `js.whiten(problem)`.

    Returns:
        The errors, (members,). One is infinite if its member drew every row.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> models = js.ensemble(problem, js.STLSQ(0.1), key=key)
        >>> print(f"{js.scores.out_of_bag_error(models, problem, key=key).max():.2f}")
        0.00
    """
    _check_terms(models, problem)
    problem.refuse_empty()
    if len(models.shape) != 1 or models.rows is None:
        raise ValueError(f"Expected one ensemble, not models of shape {models.shape}.")
    return _out_of_bag_error(models, problem, key, with_names(resampler or Rows(), problem))


@kernel
def _out_of_bag_error(
    models: Model, problem: Problem, key: PRNGKeyArray, resampler: Resampler
) -> Array:
    shared = share_table(problem.table)

    def member(weights: Array | None, _: Array | None, coefficients: Array) -> Array:
        if weights is None:
            raise ValueError("This resampler leaves no row out.")
        unseen = (weights == 0).astype(weights.dtype)
        error = _row_error(problem, member_factor(shared, unseen), coefficients)
        return jnp.where(unseen.any(), error, jnp.inf)

    return over_members(member, problem, resampler, key, models.shape[0], None, models.coefficients)
