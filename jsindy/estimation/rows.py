"""One round's whitened rows, and the way back from their residual to the samples."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Inexact

from jsindy._numerics import column_norms, draws, squared
from jsindy.core import Problem
from jsindy.estimation import linearisation
from jsindy.estimation.candidates import candidates
from jsindy.estimation.variances import PROBES, Variances
from jsindy.forms.observations import Observations
from jsindy.forms.operators import Windows

_WHITE, _ENOUGH_TO_TELL = 3.5, 100  # standard errors of an autocorrelation, and samples


class Frame(NamedTuple):
    """What stays the same from round to round.

    Rows count in their own white noise, and states in theirs, so that no unit can overflow.
    """

    problem: Problem
    seen: Observations
    windows: Windows
    unit: Float[Array, " states"]
    sizes: Float[Array, "equations terms"]  # the coefficient at which a term matches its left side
    places: Array | None
    crowded: Array | None


def _still(seen: Observations) -> Bool[Array, " states"]:
    """Which states are white noise about a constant. A quick decay could fit any first sample."""
    centred = (seen.x - seen.x.mean(axis=0, where=seen.real)) * seen.real
    centred /= column_norms(centred)
    alike = jnp.stack([(centred[lag:] * centred[:-lag].conj()).sum(axis=0) for lag in (1, 2)])
    return (squared(alike) * seen.samples < _WHITE**2).all(axis=0) & (
        seen.samples > _ENOUGH_TO_TELL
    )


def _redundant(problem: Problem, x: Array) -> Bool[Array, "equations terms"]:
    """Terms that a constant state makes copies of shorter ones: round-off must not choose."""
    system = problem.system
    place = {term.factors: j for j, term in enumerate(system.terms.members)}
    shorter = np.array(
        [
            [place.get(tuple(f for f in factors if f != state), j) for factors, j in place.items()]
            for state in system.states
        ]
    )
    allowed = jnp.ones(system.shape, bool) if problem.allowed is None else problem.allowed
    constant = (x == x[0]).all(axis=0)[:, None] & (shorter != np.arange(len(place)))
    return (constant & allowed[:, shorter]).any(axis=1)


def frame(problem: Problem, seen: Observations) -> Frame:
    system = problem.system
    idle = _redundant(problem, seen.x) | (_still(seen)[:, None] & (system.kind == "ode"))
    problem = problem.restrict(~idle | system.prior.never_dropped(system.shape))
    windows = seen.windows
    own = windows.weights[-1, :, windows.size :]
    length = column_norms(own.reshape(-1, own.shape[-1]).T).reshape(own.shape[:2])
    lengths = jnp.concatenate([jnp.roll(length, 1, axis=0), length], axis=1)
    windows = Windows(windows.first, windows.weights / lengths[..., None], windows.count)
    unit = jnp.maximum(seen.floor, seen.noise)
    sizes = column_norms(problem.targets)[:, None] / column_norms(problem.features)
    return Frame(problem, seen, windows, unit, sizes, *candidates(problem))


def _signs(shape: tuple[int, ...], stream: int, like: Array) -> Array:
    """Simulated noise of variance 1. It is the same every time, so `discover` needs no key."""
    key = jax.random.wrap_key_data(jnp.array([1, 2], jnp.uint32), impl="threefry2x32")
    words = draws.words(key, math.prod(shape) * PROBES, stream).reshape(*shape, PROBES)
    return jnp.where(words >> 31, 1, -1).astype(like.dtype)


class Whitened(NamedTuple):
    table: Inexact[Array, "rows equations columns+1"]
    probes: Inexact[Array, "rows equations 2*probes"]  # simulated noise, then process error
    gains: linearisation.Gains
    factor: linearisation.Factor
    deviations: Float[Array, "samples sensors"]


def whitened_rows(
    frame: Frame, x: Array, variables: Array, coefficients: Array, variances: Variances
) -> Whitened:
    """Linearise the weak rows around the path in `variables`, and whiten them.

    The features are taken on the path, where they hold little noise. The samples enter the
    target alone, through L(x − x̂).
    """
    problem, seen, windows, unit, _, places, _ = frame
    system = problem.system
    (states, terms), path = system.shape, variables[:, : len(unit)]
    units = jnp.concatenate([unit, variances.input_unit])
    gains = linearisation.gains(seen, system, variables, coefficients) * (units / unit[:, None])
    deviations = jnp.hypot(jnp.sqrt(variances.noise), seen.doubt / unit)
    deviations = jnp.hstack([deviations, jnp.ones(seen.u.shape, deviations.dtype)])
    factor = linearisation.factorise(windows, gains, deviations, variances.slack)

    off = jnp.hstack([x - path, seen.u - variables[:, states * system.order :]])
    off /= jnp.where(units > 0, units, 1)
    noise = [off[..., None], deviations[..., None] * _signs(off.shape, 0, x)]
    moved = linearisation.propagate(windows, gains, jnp.concatenate(noise, axis=2))
    target = seen.left_side(windows, path)[..., None] / unit[:, None] + moved[..., :1]
    kicks = _signs(moved.shape[:2], 1, x) * (jnp.arange(len(moved)) < seen.rows)[:, None, None]
    probes = moved[..., 1:] + jnp.sqrt(variances.local)[..., None] * kicks

    places = jnp.arange(states * terms) if places is None else places
    owner = (places // terms == jnp.arange(states)[:, None]) / unit[:, None]
    columns = windows.apply(0, system.terms(variables))[:, None, places % terms] * owner
    white = linearisation.forward(factor, jnp.concatenate([columns, target, probes, kicks], axis=2))
    return Whitened(white[..., : -2 * PROBES], white[..., -2 * PROBES :], gains, factor, deviations)


def back_to_samples(frame: Frame, white: Whitened, residual: Array) -> tuple[Array, Array]:
    """LᴴC⁻¹r at the samples and C⁻¹r at the rows, for the whitened residual and the probes."""
    both = jnp.concatenate([residual[..., None], white.probes], axis=2)
    pull = linearisation.backward(white.factor, both)
    transpose = jax.linear_transpose(
        lambda noise: linearisation.propagate(frame.windows, white.gains, noise),
        jnp.zeros((*white.deviations.shape, both.shape[2]), both.dtype),
    )
    return transpose(pull.conj())[0].conj(), pull[: frame.windows.count]
