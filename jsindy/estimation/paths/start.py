"""From a system and a track to the scaled equations and a first path, with no fit yet."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jsindy._numerics import column_norms, compiled, squared
from jsindy.core import System
from jsindy.estimation.paths.flow import carried
from jsindy.estimation.paths.law import Law
from jsindy.forms.track import Track

_ROUGH = 1e-3  # a tolerance that is enough for a first path
# A constant moves by factors down to this many times less than its guess, and linearly below.
LINEAR_BELOW = 30.0


def held_apart(system: System) -> tuple[System, np.ndarray]:
    """It with no names and no held inputs, and which columns of the drive are held.

    So both ways of joining an input's samples share their compiled code.
    """
    held = [name in system.held for name in system.inputs] + [False] * system.timed
    return dataclasses.replace(system, held=()).nameless, np.array(held, bool)


def _slopes(track: Track, lines: Array) -> tuple[Array, Array]:
    """The lines' slopes, and each one's typical size, over the shortest lag that rises above noise.

    That is the first lag over which some state moves by half its variance.
    """
    places, stretch, times = (
        jnp.arange(len(lines)),
        jnp.cumsum(track.first),
        jnp.cumsum(track.steps),
    )
    lags = 2 ** np.arange(max(len(lines).bit_length() - 1, 1))[:, None]
    low = jnp.maximum(places - lags // 2, jnp.searchsorted(stretch, stretch))
    high = jnp.minimum(places + (lags + 1) // 2, jnp.searchsorted(stretch, stretch, "right") - 1)
    counted = ((high > low) & ~track.ahead)[..., None]
    moves = (lines[high] - lines[low]) * counted
    slopes = moves / jnp.maximum(times[high] - times[low], track.steps[high])[..., None]
    slopes = jnp.where(counted, slopes, 0)
    sizes = squared(moves).sum(axis=1).max(axis=1) / counted[0].sum()
    lag = jnp.argmax(sizes >= jnp.minimum(0.5, sizes.max()))
    # A quarter of that lag still averages much noise, and follows the turns.
    return slopes[jnp.maximum(lag - 2, 0)], column_norms(slopes[lag]) * slopes[lag].any(
        axis=0
    ) / jnp.sqrt(counted[lag].sum().astype(lines.dtype))


def typical(values: Float[Array, "rows n"], track: Track) -> Float[Array, " n"]:
    """Each column's root mean square where it is finite; 1 over the root of the count if zero."""
    counted = jnp.isfinite(values) & (track.real & ~track.ahead)[:, None]
    count = jnp.maximum(counted.sum(axis=0), 1).astype(values.dtype)
    return column_norms(jnp.where(counted, values, 0)) / jnp.sqrt(count)


@compiled
def scaled(
    system: System,
    track: Track,
    known: Float[Array, "equations terms"],
    places: Int[Array, " coefficients"],
    guesses: Float[Array, " constants"],
    starts: Float[Array, "rows states"],
    held: Array,
    varying: tuple[int, ...],
) -> tuple[Law, Float[Array, "rows z"], Float[Array, " constants"]]:
    """The law, straight lines through the samples as a path, and the constants' part of w.

    A coefficient's unit makes its term as large as the state itself times the record's pace. A
    hidden state starts level, at its known start or else at the size of the measured ones.
    """
    lines = track.joined(jnp.where(track.suspect, jnp.nan, track.values))
    hidden = ~track.seen.any(axis=0)
    slopes, paces = _slopes(track, lines)
    pace = jnp.fmax(paces.max(), (track.first & track.real).sum() / track.steps.sum() / 4)
    given = starts[:, : len(hidden)]
    level = jnp.hypot(track.centre, track.spread).max(where=~hidden, initial=0)
    level = jnp.where(jnp.nan_to_num(given).any(axis=0), typical(given, track), level)
    spreads = [jnp.where(hidden, level, track.spread)]
    path = [jnp.where(hidden, track.joined(given / level, 1), lines)]
    for _ in range(1, system.order):
        spreads.append(spreads[-1] * pace)
        path.append(slopes / pace)
        slopes = _slopes(track, path[-1])[0]
    spread = jnp.concatenate(spreads)
    centre = jnp.pad(track.centre, (0, len(spread) - len(hidden)))

    sizes = jnp.where(guesses == 0, 1, jnp.abs(guesses)) / LINEAR_BELOW
    levels = jnp.arcsinh(guesses / sizes)
    variables = [
        centre + spread * jnp.hstack(path),
        track.drive,
        jnp.tile(guesses, (len(lines), 1)),
    ]
    rates = (pace if system.kind == "ode" else 1) * jnp.hypot(centre, spread)[-len(hidden) :]
    units = (rates[:, None] / typical(system.terms(jnp.hstack(variables)), track)).ravel()[places]
    law = Law(
        system,
        known,
        places,
        units,
        sizes,
        centre,
        spread,
        held,
        (starts - centre) / spread,
        pace,
        varying,
    )
    own = jnp.tile(levels[np.array(varying, int)], (len(lines), 1))
    return law, jnp.hstack([*path, own]), levels


@compiled
def with_hidden(law: Law, track: Track, z: Array, w: Array) -> Float[Array, "rows z"]:
    """The path, with each hidden state driven by the measured ones. Where that fails it stays."""
    measured = jnp.tile(track.seen.any(axis=0), law.system.order)
    free = jnp.broadcast_to(jnp.pad(~measured, (0, len(law.varying))), z.shape)
    z = z.at[:, len(law.centre) :].set(w[len(law.places) + np.array(law.varying, int)])
    found = carried(law, track, z, w, jnp.asarray(_ROUGH, z.dtype), free)
    return jnp.where(jnp.isfinite(found).all(), found, z)
