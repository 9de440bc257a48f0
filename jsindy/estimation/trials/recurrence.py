"""Tell model error from noise: only the first recurs when the state does."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Inexact

from jsindy._numerics import chunk_size, peaks, squared

_QUERIES, _CANDIDATES = 512, 2**12


def nearest_rows(points: Array, asked: Array, known: Array, apart: Array) -> Array:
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


def model_error(
    residuals: Inexact[Array, "rows targets"],
    states: Inexact[Array, "rows coordinates"],
    rows: Array,
    apart: int | Array,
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
    nearest = nearest_rows(points, asked, known, jnp.minimum(apart, rows // 3))
    products = (residuals[asked].conj() * residuals[nearest]).real
    chance = 3 * products.std(axis=0, where=counted) / counted.sum().astype(real) ** 0.5
    return rows.astype(real) * jnp.maximum(products.mean(axis=0, where=counted) - chance, 0)


def share(recurring: Array, squares: Array) -> Float[Array, ""]:
    """What part of all these squares recurs."""
    return jnp.clip(jnp.nan_to_num(recurring.sum() / squares.sum()), 0, 1)
