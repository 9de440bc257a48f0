"""Derivatives by penalised least squares, solved in linear time by a square-root smoother."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Inexact

from jsindy._numerics import (
    HostArray,
    compiled,
    hyperparameter,
    in_turn,
    lapack,
    namespace,
    peaks,
    squared,
)
from jsindy.derivatives.base import Derivative, Values

_PIECE, _PIECES = 1000, 3  # the stretches on which the strength is chosen


def _smooth(
    y: Inexact[Array, "time n"], steps: Float[Array, " time"], kicks: Float[Array, "time m w"]
) -> tuple[Inexact[Array, "time m n"], Float[Array, " n"]]:
    """Minimise Σ|s₀ − y|² + Σ|w|² over jets s that follow Taylor's series, plus kicks @ w a step.

    Returns the jets, and −2 log of the likelihood with the noise level profiled out. This is
    Bierman's square-root information smoother, which float32 can run.
    """
    (size, sources), dtype = kicks.shape[1:], y.dtype
    power = np.maximum(np.arange(size) - np.arange(size)[:, None], 0)
    factorials = np.triu(1 / np.vectorize(math.factorial)(power)).astype(steps.dtype)
    back = ((-steps[:, None, None]) ** power.astype(np.int32) * factorials).astype(dtype)
    # The jet before each sample, in terms of that step's w and the jet at the sample.
    before = jnp.concatenate([-back @ kicks, back], axis=2)
    width = sources + size

    def forward(known: Array, part: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        before, sample = part
        rows = [
            jnp.eye(sources, width + len(sample), dtype=dtype),
            jnp.hstack([known[:, :size] @ before, known[:, size:]]),
            jnp.concatenate([jnp.eye(width, dtype=dtype)[sources], sample])[None],
        ]
        table = jnp.vstack(rows)
        for k in range(width):  # Householder by hand: a LAPACK call a sample would cost far more.
            column = table[:, k] * (jnp.arange(len(table)) >= k)
            length = jnp.sqrt(squared(column).sum() + 1e-36)
            shift = jnp.where(column[k].real < 0, -length, length)
            mirror = (column + shift * (jnp.arange(len(table)) == k))[:, None]
            table -= mirror * (2 * (mirror * table).sum(axis=0) / squared(mirror).sum())
        return table[sources:width, sources:], (table[:sources], squared(table[-1, width:]))

    nothing = jnp.zeros((size, size + y.shape[1]), dtype)
    last, (rows, residuals) = lax.scan(forward, nothing, (before, y))
    gains = jax.vmap(lapack.solve_upper)(rows[:, :, :sources], rows[:, :, sources:])

    def backward(jet: Array, part: tuple[Array, Array]) -> tuple[Array, Array]:
        before, gain = part
        return before @ jnp.vstack([gain[:, size:] - gain[:, :size] @ jet, jet]), jet

    end = lapack.solve_upper(last[:, :size], last[:, size:])
    pivots = jnp.append(jnp.diagonal(rows, axis1=1, axis2=2), jnp.diagonal(last))
    misfit = jnp.log(residuals.sum(axis=0) + 1e-30)
    score = 2 * jnp.log(jnp.abs(pivots)).sum() + (len(y) - size) * misfit
    return lax.scan(backward, end, (before, gains), reverse=True)[1], score


def _in_own_units(x: HostArray, t: HostArray) -> tuple[HostArray, HostArray, HostArray, HostArray]:
    """Centred columns, the step before each sample in units of a typical one, and those units."""
    xp = namespace(x, t)
    table, steps = x.reshape(len(x), -1), xp.diff(t, prepend=t[:1])
    mean, unit = table.mean(axis=0), xp.median(steps[1:])
    return table - mean, (steps / unit).astype(x.real.dtype), mean, unit


class Smoothing(Derivative):
    """A smoothing spline that picks its own strength for each state, on even or uneven times.

    For a derivative of order n it minimises Σ|s(tₖ) − xₖ|² + λ∫|s⁽ⁿ⁺²⁾|² over s, and takes the
    λ of greatest likelihood. The library is evaluated on the smoothed states too.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> np.allclose(js.derivatives.Smoothing()(np.exp(-t), t), -np.exp(-t), atol=0.01)
        True
    """

    def samples_needed(self, order: int) -> int:
        return order + 4

    def jet(self, x: Values, t: Values, order: int) -> list[Values]:
        centred, steps, mean, unit = _in_own_units(x, t)
        jets = _spline(centred, steps, order + 2)
        jets = namespace(jets).asarray(jets)
        return [(jets[:, k] / unit**k + mean * (k == 0)).reshape(x.shape) for k in range(order + 1)]


@compiled
def _spline(y: Array, steps: Array, size: int) -> Array:
    # The covariance of Brownian motion integrated size − 1 times, over a step of 1.
    depth = np.arange(size)[::-1]
    factorials = np.vectorize(math.factorial)(depth)
    root = np.linalg.cholesky(1 / ((depth[:, None] + depth + 1) * np.outer(factorials, factorials)))
    powers = (depth[:, None] + 0.5).astype(steps.dtype)
    kicks = steps[:, None, None] ** powers * root.astype(steps.dtype)
    scale, length = peaks(y), min(len(y), _PIECE)
    strengths = jnp.asarray(np.geomspace(0.2, length / 4, 20) ** -size, steps.dtype)
    firsts = np.linspace(0, len(y) - length, min(_PIECES, -(-len(y) // length))).astype(int)
    pieces = firsts[:, None] + np.arange(length)

    @in_turn
    def search(y: Array, steps: Array, kicks: Array, strengths: Array) -> Array:
        def score(strength: Array, rows: HostArray) -> Array:
            return _smooth(y[rows], steps[rows], strength * kicks[rows])[1]

        scores = jax.vmap(jax.vmap(score, (None, 0)), (0, None))(strengths, pieces).sum(axis=1)
        return jnp.nanargmin(scores, axis=0)

    best = strengths[search(*lax.stop_gradient((y / scale, steps, kicks)), strengths)]

    def one(y: Array, strength: Array) -> Array:
        return _smooth(y[:, None], steps, strength * kicks)[0][..., 0]

    return jax.vmap(one, (1, 0), 2)(y / scale, best) * scale


class TotalVariation(Derivative):
    """Chartrand's derivative, which may jump: minimise α∫|u'| + ½∫(∫u − x)² over u.

    Args:
        alpha: α, in the user's units.
        iterations: Rounds of lagged diffusivity.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.derivatives.TotalVariation(1e-4)(abs(t - 1), t)[[25, 75]].round(2))
        [-1.  1.]
    """

    alpha: Array
    iterations: int = eqx.field(static=True)

    def __init__(self, alpha: ArrayLike, iterations: int = 50) -> None:
        self.alpha, self.iterations = hyperparameter("alpha", alpha, low=1e-300), iterations

    def samples_needed(self, order: int) -> int:
        return 4

    def jet(self, x: Values, t: Values, order: int) -> list[Values]:
        centred, steps, mean, unit = _in_own_units(x, t)
        jets = _total_variation(centred, steps, self.alpha / unit**2, self.iterations)
        jets = namespace(jets).asarray(jets)
        rate = (jets[:, 1] / unit).reshape(x.shape)
        higher = self.jet(rate, t, order - 1)[1:] if order > 1 else []
        return [(jets[:, 0] + mean).reshape(x.shape), rate, *higher]


@compiled
def _total_variation(y: Array, steps: Array, alpha: Array, iterations: int) -> Array:
    def one(y: Array, alpha: Array) -> Array:
        def lagged(jets: Array, _: None) -> tuple[Array, None]:
            jumps = jnp.sqrt(squared(jnp.diff(jets[:, 1], prepend=jets[:1, 1])) + 1e-18)
            kicks = jnp.sqrt(jumps / alpha)[:, None, None] * jnp.array([[0], [1]], y.dtype)
            return _smooth(y[:, None], steps, kicks)[0][..., 0], None

        slopes = jnp.diff(y, append=y[-1:]) / jnp.append(steps[1:], 1)
        jets = lax.scan(lagged, jnp.column_stack([y, slopes]), length=iterations)[0]
        # Each slope holds until the next sample, so a sample's own is the mean of two.
        return jets.at[1:, 1].set((jets[1:, 1] + jets[:-1, 1]) / 2)

    scale = peaks(y)
    return jax.vmap(one, (1, 0), 2)(y / scale, alpha.astype(scale.dtype) / scale) * scale
