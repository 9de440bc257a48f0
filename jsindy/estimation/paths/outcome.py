"""What a finished fit says: its rows, and its path with that path's doubt."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import compiled, peaks
from jsindy.estimation.paths import noises, smoother
from jsindy.estimation.paths.descent import Fit, regression
from jsindy.estimation.paths.flow import carried, transitions
from jsindy.estimation.paths.law import Law
from jsindy.forms.track import Track


class Outcome(NamedTuple):
    """In the user's units. `w` and `rows` carry the gradient in the values."""

    w: Float[Array, " unknowns"]
    rows: Float[Array, "values unknowns+1"]  # [A b] of A w ≈ b, with variance 1; zeros where unseen
    states: Float[Array, "rows z"]  # with the constants that differ by run, as sinh⁻¹
    errors: Float[Array, "rows z"]
    outliers: Bool[Array, "rows measured"]
    magnitudes: Float[Array, " variables"]
    samples: Int[Array, ""]


@compiled
def outcome(law: Law, track: Track, fit: Fit, values: Array, forecast: bool = False) -> Outcome:
    """With `forecast`, the path goes on over the rows that lie ahead of the last value."""
    (z, w, _, variances), links, solved = fit.guess, fit.links, fit.solved
    if forecast:
        tolerance = noises.tolerance(law, track, variances)
        z = carried(law, track, solved.z, w, tolerance, track.ahead[:, None] & (z == z))
        solved, lost = solved._replace(z=z), jnp.isnan(z).any(axis=1)
        track, z = track.replace(ahead=lost), jnp.nan_to_num(z)
        links = transitions(law, track, z, w, tolerance)
    found = smoother.eliminate(links, z, values, noises.weights(law, track, variances))
    table = found.table.reshape(-1, len(w) + 1)
    slopes, misses = lax.stop_gradient(table[:, :-1]), table[:, -1]
    moved = fit.root @ (fit.root.T @ (slopes.T @ (lax.stop_gradient(misses) - misses)))
    centre = jnp.pad(law.centre, (0, len(law.varying)))
    spread = jnp.pad(law.spread, (0, len(law.varying)), constant_values=1)
    unknown = jnp.where(track.ahead[:, None], jnp.nan, 0)
    errors = jnp.sqrt(smoother.path_variances(lax.stop_gradient(found), fit.root))
    variables = jax.vmap(law.variables, (0, 0, None))(solved.z, track.drive, w)
    return Outcome(
        solved.w + moved,
        regression(jnp.column_stack([slopes, misses]), w),
        centre + spread * solved.z + unknown,
        spread * errors + unknown,
        variances.wild > noises.OUTLIER,
        peaks(jnp.where(track.seen.any(axis=1)[:, None], variables, 0)),
        track.seen.any(axis=1).sum().astype(jnp.int32),
    )
