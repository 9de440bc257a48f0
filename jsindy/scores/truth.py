"""A model against the true one."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Inexact

from jsindy._numerics import namespace, or_infinite
from jsindy.core import Model, System
from jsindy.data import TableLike, named_columns, unpack


def true_table(system: System, truth: Model | TableLike) -> Inexact[Array, "equations columns"]:
    """The true coefficients of the system's terms, and then of any terms that it lacks."""
    for each in system, truth.system if isinstance(truth, Model) else system:
        each.refuse_constants("A score of terms", "Compare `model.constants` with the truth.")
    if not isinstance(truth, Model):
        if (shape := unpack(truth).values.shape) != system.shape:
            raise ValueError(f"The truth has shape {shape}, but the model {system.shape}.")
        return named_columns(truth, system.terms.names)
    place = dict.fromkeys(system.terms.names, -1) | {name: j for j, name in enumerate(truth.terms)}
    rows = [truth.system.equation(name) for name in system.states]
    xp = namespace(truth.coefficients)
    return xp.pad(truth.coefficients, ((0, 0), (0, 1)))[np.ix_(rows, list(place.values()))]


def _widened(found: Array, true: Array) -> Array:
    return jnp.pad(found, [(0, 0)] * (found.ndim - 1) + [(0, true.shape[1] - found.shape[-1])])


def same_terms(
    support: Bool[Array, "*batch equations terms"], true: Array
) -> Bool[Array, "*batch"]:
    """Whether these are exactly the terms of a `true_table`."""
    return (_widened(support, true) == (true != 0)).all(axis=(-2, -1))


def coefficient_error(model: Model, truth: Model | TableLike) -> Float[Array, "*batch"]:
    """‖found − true‖ / ‖true‖. The truth is a table, or a model whose terms are matched by name.

    Returns:
        One error for each model, in `model.shape`.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1.5}}, js.library.polynomial(2))
        >>> print(f"{js.scores.coefficient_error(model, [[0, -1, 0]]):.2f}")
        0.50
    """
    true = true_table(model.system, truth)
    errors = _widened(model.coefficients, true) - true
    return or_infinite(jnp.linalg.norm(errors, axis=(-2, -1)) / jnp.linalg.norm(true))


def right_terms(model: Model, truth: Model | TableLike) -> Bool[Array, "*batch"]:
    """Whether the model has exactly the true terms.

    Returns:
        One answer for each model, in `model.shape`. It is False where the fit failed.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1.5}}, js.library.polynomial(2))
        >>> bool(js.scores.right_terms(model, [[0, -1, 0]]))
        True
    """
    return same_terms(model.support, true_table(model.system, truth)) & model.ok
