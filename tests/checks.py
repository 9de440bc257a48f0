import jax
import jax.numpy as jnp
import numpy as np
from systems import error, right_terms

import jsindy as js


def assert_recovers(model, truth, tolerance):
    """Exactly the true terms, with coefficients within a relative tolerance."""
    assert right_terms(model.coefficients, truth), str(model)
    assert error(model.coefficients, truth) < tolerance, str(model)


def kept(model):
    """The terms of each equation, by name."""
    return [[model.terms[j] for j in np.flatnonzero(row)] for row in np.asarray(model.support)]


def growths(rates):
    """Members x' = rate × x."""
    return jax.vmap(
        lambda rate: js.Model.from_equations({"x": {"x": rate}}, js.library.polynomial(1))
    )(jnp.asarray(rates))
