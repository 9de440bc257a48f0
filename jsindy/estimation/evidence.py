"""The evidence for a set of terms, in units of χ²: −2 ln of its probability given the record.

It is the χ² that the terms leave, plus an Occam factor, plus the cost of naming each of them.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Inexact

from jsindy._numerics import lapack, squared
from jsindy.core import System
from jsindy.estimation.pricing import degrees

# Laws are mostly of low degree, so a further factor must win by the usual odds of significance.
_RARER = 20.0


def naming_costs(system: System) -> Float[np.ndarray, " terms"]:
    """−2 ln of each term's prior odds.

    An equation is expected to hold about one term of degree 1 or 0, and `_RARER` times fewer of
    each degree above. Terms of one degree share its odds, so higher ones cost lower ones nothing.
    """
    degree = degrees(system)
    return 2 * (np.log(np.bincount(degree)[degree]) + np.log(_RARER) * (degree - 1))


def occam_factor(
    columns: Inexact[Array, "rows columns"], kept: Bool[Array, " columns"]
) -> Float[Array, ""]:
    """ln det(I + AᴴA) over the kept columns A, for each of them; with none, for a column alone.

    The rows have variance 1, and so has each coefficient's prior. For one term it is
    ln(1 + prior variance / its variance).
    """
    stacked = jnp.vstack([columns * kept, jnp.eye(len(kept), dtype=columns.dtype)])
    together = 2 * jnp.log(jnp.abs(jnp.diagonal(lapack.qr_upper(stacked)))).sum()
    alone = jnp.log1p(squared(columns).sum(axis=0)).mean()
    return jnp.where(kept.any(), together / jnp.maximum(kept.sum(), 1).astype(alone.dtype), alone)


def allowance(
    system: System, model_error: Float[Array, " equations"]
) -> Float[Array, "equations terms"]:
    """What a term pays where so much of each equation's squared residual is model error.

    That does not average out as noise does, and a false term can remove all of it. So it counts
    for only one nat of a term's name.
    """
    return model_error[:, None] * jnp.asarray(naming_costs(system), model_error.dtype) / 2


def prices(
    system: System, occam: Array, chi: Array, model_error: Float[Array, " equations"]
) -> Float[Array, "equations terms"]:
    """What each term must take off a squared residual, in which `chi` counts as 1 in χ².

    All pay one Occam factor, so that the prior's scale, which is a guess, does not choose between
    rivals.
    """
    naming = jnp.asarray(naming_costs(system), chi.dtype)
    return (occam + naming) * chi + allowance(system, model_error)
