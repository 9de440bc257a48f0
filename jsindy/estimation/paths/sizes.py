"""How large the coefficients of a search are likely to be: their Gaussian prior.

A right side is taken as the sum of two parts. In one, each of the library's terms is about as large
as the state times the record's pace. In the other, what each term adds to those before it is about
as large as the state's motion. Without that part, terms could not cancel as they must where a
sensor's zero lies far from the record, as with kelvins.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jsindy._numerics import column_norms, lapack, rank_tolerance, triangular_factor
from jsindy.estimation.paths.law import Law
from jsindy.estimation.pricing import degrees
from jsindy.forms.track import Track

LEEWAY = 2.0  # in `Law.units`: terms often cancel, so one may be a few times the typical rate
_HELD_BACK = 0.3  # An opening's prior narrows by this factor for each degree.
_POINTS = 512  # beyond the number of terms: enough to know a term's size to a tenth


def _new_parts(law: Law, track: Track, z: Array) -> Float[Array, "terms parts"]:
    """Sums of terms, each with those of lower degree, that are orthonormal around the record.

    Each variable is drawn from the record by itself. On the path alone, terms that it cannot tell
    apart would get no prior at all.
    """
    terms = law.system.terms
    order = np.argsort([len(term.factors) for term in terms.members], stable=True)
    variables = jax.vmap(law.variables, (0, 0, None))(z, track.drive, 0 * law.units)
    draws = np.random.default_rng(0).random((_POINTS + len(terms), variables.shape[1]))
    rows = (draws.astype(z.dtype) * track.real.sum()).astype(int)
    values = terms(jnp.take_along_axis(variables, rows, 0))[:, order]
    values = jnp.where(jnp.isfinite(values), values, 0)
    lengths, least = column_norms(values), rank_tolerance(z.dtype)
    upper = triangular_factor(
        jnp.vstack([values / lengths, least * jnp.eye(len(terms), dtype=z.dtype)])
    )
    parts = lapack.invert_upper(upper) * (jnp.abs(jnp.diagonal(upper)) > 4 * least)
    back = np.argsort(order)
    return (parts / lengths[:, None] * len(values) ** 0.5)[back][:, back]


def firmness(
    law: Law, track: Track, z: Array, spelling: Float[Array, "words unknowns"], places: np.ndarray
) -> Float[Array, "2 words words"]:
    """Roots of the words' precision: for a search, and for an opening.

    `spelling` takes w to the words' values, and `places` has each word's first coefficient.
    """
    equations = len(law.system.states)
    motion = jnp.diag(law.pace * law.spread[-equations:])
    shifted = spelling @ (jnp.kron(motion, _new_parts(law, track, z)) / law.units[:, None])

    def root(narrowing: Array) -> Array:
        rows = [narrowing[:, None] * shifted.T, jnp.diag(LEEWAY * narrowing[places])]
        return lapack.invert_upper(triangular_factor(jnp.vstack(rows))).T

    degree = np.tile(degrees(law.system), equations)
    return jax.vmap(root)(jnp.asarray(np.stack([degree**0, _HELD_BACK**degree]), z.dtype))
