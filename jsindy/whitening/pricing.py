"""What a term must explain to be kept: more than noise would, and more than model error would."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Inexact

from jsindy import engine, lapack
from jsindy.batching import chunk_size
from jsindy.factors import factor
from jsindy.forms.observations import Observations
from jsindy.linalg import column_norms, peaks, rank_tolerance, squared
from jsindy.problem import Problem
from jsindy.reduced import Reduced, reduce
from jsindy.solvers import refit
from jsindy.solvers.subset import default_penalty, noise_variance
from jsindy.system import System
from jsindy.tracing import compiled

_QUERIES, _CANDIDATES, _STRETCHES = 512, 2**12, 24
TOKEN_PRICE = 1e-3  # sheds terms that only round-off tells apart, whose Jacobian would be wild


class Excess(NamedTuple):
    """How whitened residuals fall short of independent noise."""

    inflation: Float[Array, ""]  # of the terms' χ²
    model_error: Float[Array, " equations"]  # the part of the squared residual that is systematic


def settled(new: Array, old: Array, errors: Any) -> Array:
    """Whether a round moved no coefficient by more than a fifth of its standard error."""
    return (jnp.abs(new - old) <= 0.2 * errors + 1e-5 * jnp.abs(new)).all()


def degrees(system: System) -> np.ndarray:
    """Each term's number of factors, with the constant counted as one."""
    return np.array([max(1, len(term.factors)) for term in system.terms.members])


def whitened_prices(
    system: System, triangle: Array, rows: Array, variance: Array, excess: Excess
) -> Float[Array, "equations terms"]:
    """What each term must take off the χ² of whitened rows.

    Against noise it pays for being named among all terms of its degree or less, 6 for each
    degree, and an Occam factor that grows with the signal's own χ². The Occam factor's slope and
    origin balance false against missed terms on simulated systems. Against model error it must
    explain degree² times what is left of that, since higher powers can mimic more of it.
    """
    degree, scale = degrees(system), jnp.maximum(variance, 1)
    peers = np.maximum(len(system.states) * (degree[:, None] >= degree).sum(axis=1), 12)
    signal = squared(triangle[:, -1]).sum() / scale
    penalty = jnp.asarray(2 * np.log(peers) + 6 * (degree - 1), scale.dtype)
    penalty += 1.6 * jnp.log(jnp.maximum(signal / 2.3e4, 1))
    # With few rows to spare, the fit on all terms understates the noise.
    penalty *= rows / jnp.maximum(rows - 2 * len(triangle), rows / 3)
    return penalty * scale * excess.inflation + excess.model_error[:, None] * (degree**2).astype(
        scale.dtype
    )


def excess(
    whitened: Problem, reduced: Reduced, residuals: Array, seen: Observations, variables: Array
) -> Excess:
    places = seen.windows.apply(0, variables)[: len(residuals)]
    return Excess(
        _inflation(whitened, reduced, residuals, seen.rows),
        _model_error(residuals, places, seen.rows, 3 * seen.windows.size),
    )


def _inflation(
    whitened: Problem, reduced: Reduced, residuals: Array, rows: Array
) -> Float[Array, ""]:
    """By how much the terms' χ² exceed those of independent rows of one variance.

    It is the sandwich estimate over stretches of time, averaged over the terms' directions.
    """
    columns, stretches = reduced.features.shape[1], jnp.minimum(_STRETCHES, rows // 3 + 1)
    scores = whitened.features.conj() * residuals.reshape(-1, 1) / column_norms(whitened.features)
    stretch = jnp.arange(len(scores)) // -(-rows * residuals.shape[1] // stretches)
    scores = (stretch == jnp.arange(_STRETCHES)[:, None]).astype(scores.dtype) @ scores
    upper = reduced.features[:columns] / reduced.scale
    sound = jnp.abs(jnp.diagonal(upper)) > 10 * rank_tolerance(upper.dtype)
    upper = jnp.where(sound[:, None] & sound, upper, jnp.eye(columns, dtype=upper.dtype))
    spread = squared(lapack.solve_lower(upper.conj().T, scores.T * sound[:, None])).sum()
    return jnp.fmax(spread * reduced.rows / (sound.sum() * squared(residuals).sum()), 1)


def _nearest(points: Array, asked: Array, known: Array, apart: Array) -> Array:
    """For each row in `asked`, the row in `known` with the nearest point, `apart` rows or more off.

    A distance's last bits give way to the candidate's number, so that one minimum finds both.
    """
    queries, at_once = points[asked].T, min(len(known), chunk_size(1, 32))
    known = jnp.pad(known, (0, -len(known) % at_once), mode="edge")
    asked, known, apart = (rows.astype(jnp.int32) for rows in (asked, known, apart))

    def closer(best: Array, block: tuple[Array, ...]) -> tuple[Array, None]:
        candidates, rows, numbers = block
        distance = sum(squared(q - c[:, None]) for q, c in zip(queries, candidates.T, strict=True))
        distance = jnp.where(jnp.abs(rows[:, None] - asked) >= apart, distance, jnp.inf)
        bits = lax.bitcast_convert_type(distance, jnp.int32) & -_CANDIDATES
        return jnp.minimum(best, (bits | numbers[:, None]).min(axis=0)), None

    columns = points[known], known, jnp.arange(len(known), dtype=jnp.int32)
    blocks = tuple(column.reshape(-1, at_once, *column.shape[1:]) for column in columns)
    worst = jnp.full(len(asked), jnp.iinfo(jnp.int32).max, jnp.int32)
    return known[lax.scan(closer, worst, blocks)[0] % _CANDIDATES]


def _model_error(
    residuals: Inexact[Array, "rows targets"],
    states: Inexact[Array, "rows coordinates"],
    rows: Array,
    apart: int,
) -> Float[Array, " targets"]:
    """How much of the squared residual is a function of the state, and so model error.

    Noise, however correlated in time, differs between two visits to the same state. Model error
    does not. So this correlates each residual with that of the nearest state at least `apart`
    rows away, and counts what is beyond chance.
    """

    def spread_out(most: int) -> tuple[Array, Array]:
        """Evenly spaced rows, and which of them count."""
        places, count = jnp.arange(min(len(residuals), most)), jnp.minimum(rows, most)
        stride = (rows - 1).astype(real) / jnp.maximum(count - 1, 1).astype(real)
        return jnp.minimum((places * stride).astype(int), rows - 1), (places < count)[:, None]

    real = residuals.real.dtype
    (asked, counted), (known, _) = spread_out(_QUERIES), spread_out(_CANDIDATES)
    used = (jnp.arange(len(states)) < rows)[:, None]
    points = (states - states.mean(axis=0, where=used)) * used
    points = (points / peaks(points)).astype("complex64" if jnp.iscomplexobj(points) else "float32")
    nearest = _nearest(points, asked, known, jnp.minimum(apart, rows // 3))
    products = (residuals[asked].conj() * residuals[nearest]).real
    chance = 3 * products.std(axis=0, where=counted) / counted.sum().astype(real) ** 0.5
    return rows.astype(real) * jnp.maximum(products.mean(axis=0, where=counted) - chance, 0)


def _truncation_error(rates: Array) -> Array:
    """That of central differences: a sixth of their second difference, where they are smooth."""
    steps = jnp.diff(rates, axis=0)
    bend, size = jnp.diff(steps, axis=0), jnp.maximum(jnp.abs(steps[1:]), jnp.abs(steps[:-1]))
    return jnp.pad(jnp.where(jnp.abs(bend) < size / 2, bend / 6, 0), ((1, 1), (0, 0)))


@compiled
def priced(problem: Problem) -> Problem:
    """With prices for rows whose noise is not known, from the residuals of a fit on all terms."""
    frozen = lax.stop_gradient(problem)
    unconstrained = frozen.replace(system=frozen.system.without_prior())
    table, columns = frozen.table, frozen.features.shape[1]
    errors = [_truncation_error(table[:, columns:])] if problem.differenced else []
    triangle, width = factor(jnp.hstack([table, *errors])), table.shape[1]
    reduced = reduce(unconstrained, triangle[:width, :width], engine.rows_used(frozen))
    full = refit(reduced)
    residuals = table[:, columns:] - table[:, :columns] @ full.coefficients.T
    # Smooth residuals hold fewer independent values than rows.
    total = squared(residuals).sum(axis=0)
    roughness = squared(jnp.diff(residuals, axis=0)).sum(axis=0)
    dependence = jnp.clip(jnp.nan_to_num(4 * total / roughness - 1), 1, reduced.rows / 4)
    price = default_penalty(reduced) * noise_variance(reduced, full) * dependence
    if problem.differenced:
        # The library can mimic truncation error so well that no residual shows it.
        mimicked = refit(reduced.replace(targets=triangle[:width, width:]))
        price = jnp.maximum(
            price, 4 * squared(reduced.features @ mimicked.coefficients.T).sum(axis=0)
        )
    prices = jnp.broadcast_to(price[:, None], reduced.required.shape)
    return problem.replace(prices=reduced.per_term(prices))
