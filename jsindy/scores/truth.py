"""A model against the true one."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from jsindy._numerics.linalg import or_infinite
from jsindy.core.model import Model
from jsindy.data.tables import named_columns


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
    return or_infinite(jnp.linalg.norm(found - true, axis=(-2, -1)) / jnp.linalg.norm(true))


def right_terms(model: Model, truth: Model | ArrayLike) -> Bool[Array, "*batch"]:
    """Whether the model has exactly the true terms."""
    found, true = _aligned(model, truth)
    return ((jnp.abs(found) > 0) == (true != 0)).all(axis=(-2, -1)) & model.ok
