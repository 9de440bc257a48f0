"""A model whose terms are given, set on a track and ready for a descent."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jsindy._numerics import HostArray, compiled, equalities, namespace
from jsindy.core import Model, System
from jsindy.estimation.paths import noises
from jsindy.estimation.paths.descent import (
    VAGUE,
    Belief,
    Guess,
)
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.start import held_apart, scaled
from jsindy.forms.track import Track

_FACTORS = 10.0  # a constant's prior deviation, in factors of e: it only keeps the solve finite


class Setting(NamedTuple):
    """A model on a track, ready for a descent."""

    law: Law
    belief: Belief
    start: Guess
    hidden: bool  # whether some state has no values


@compiled
def _setting(
    system: System,
    track: Track,
    coefficients: Array,
    places: Int[Array, " coefficients"],
    values: Float[Array, "constants runs"],
    starts: Array,
    held: Array,
    varying: tuple[int, ...],
) -> tuple[Law, Belief, Guess]:
    real = track.values.dtype
    flat, values = coefficients.astype(real).ravel(), values.astype(real)
    known = flat.at[places].set(0).reshape(system.shape)
    guesses = jnp.median(values, axis=1)
    law, z, levels = scaled(
        system, track, known, places, guesses, starts.astype(real), held, varying
    )
    w = jnp.append(flat[places] / law.units, levels)
    leeway = jnp.append(VAGUE * jnp.maximum(jnp.abs(w[: len(places)]), 1), 0 * levels + _FACTORS)
    belief = Belief(w, jnp.eye(len(w), dtype=real), jnp.diag(1 / leeway))
    if system.prior.equalities:
        matrix, totals = (
            jnp.asarray(part, real) for part in system.prior.equality_system(system.shape)
        )
        matrix, totals = matrix[:, places] * law.units, totals
        belief = belief.under(
            equalities.rescale((jnp.pad(matrix, ((0, 0), (0, len(levels)))), totals), 1 + 0 * w)
        )
    return law, belief, Guess(z, w, 0 * w, noises.initial(law, track))


def setting(
    model: Model,
    track: Track,
    starts: HostArray,
    free: np.ndarray,
    varying: tuple[str, ...],
    hidden: bool,
) -> Setting:
    """`free` marks the coefficients to fit. `starts` has the known states at each row, or NaN."""
    system, names = model.system, model.system.constants
    values = [model.constants[name] for name in names]
    xp = namespace(values)
    values = (
        xp.stack([xp.broadcast_to(x, model.runs or 1) for x in values])
        if names
        else np.zeros((0, 1))
    )
    # With nothing to fit, one coefficient stands in, so that no array is empty.
    places = np.flatnonzero(free) if free.any() or names else np.zeros(1, int)
    bare, held = held_apart(system)
    own = tuple(i for i, name in enumerate(names) if name in varying)
    return Setting(
        *_setting(bare, track, model.coefficients, places, values, starts, held, own), hidden
    )
