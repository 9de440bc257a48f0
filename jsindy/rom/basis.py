"""The proper orthogonal decomposition."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact

from jsindy._numerics import Module, compiled, concrete, factor, namespace
from jsindy.data import RunsLike, TableLike, in_order, read_numbers, read_table, stack_names, unpack


class Basis(Module):
    """x ≈ centre + scale × (coordinates @ vectors).

    Attributes:
        vectors: The modes, orthonormal, one a row.
        centre: What is subtracted from each state first.
        scale: What each state is then divided by.
        singular_values: All of them, kept or not.
        names: The snapshots' column names, by which later tables are matched; or None.

    Examples:
        >>> basis = js.rom.pod([[3.0, 4.0], [6.0, 8.0]], rank=1)
        >>> [round(x, 3) for x in basis.decompress(basis.compress([25.0, 0.0])).tolist()]
        [9.0, 12.0]
    """

    vectors: Inexact[Array, "rank states"]
    centre: Inexact[Array, " states"]
    scale: Float[Array, " states"]
    singular_values: Float[Array, " modes"]
    names: tuple[str, ...] | None = eqx.field(static=True, default=None)

    @property
    def rank(self) -> int:
        return self.vectors.shape[-2]

    @property
    def energy(self) -> Float[Array, ""]:
        """The share of the squared singular values that the modes hold."""
        shares = (self.singular_values / self.singular_values[0]) ** 2
        return shares[: self.rank].sum() / shares.sum()

    def compress(self, x: TableLike, *, rates: bool = False) -> Inexact[Array, "... rank"]:
        """The coordinates of states, or with `rates` of their time derivatives."""
        values = read_numbers(in_order(x, self.names) if self.names else x, "x").values
        if values.shape[-1:] != (states := len(self.centre),):
            raise ValueError(f"Shape {values.shape} does not end in the basis's {states} states.")
        return _compress(values, self.vectors, self.centre, self.scale, rates)

    def decompress(self, coordinates: TableLike) -> Inexact[Array, "... states"]:
        """The states that these coordinates stand for."""
        values = read_numbers(coordinates, "coordinates").values
        return _decompress(values, self.vectors, self.centre, self.scale)


@compiled
def _compress(x: Array, vectors: Array, centre: Array, scale: Array, rates: bool) -> Array:
    return (x - centre * (not rates)) / scale @ vectors.conj().T


@compiled
def _decompress(coordinates: Array, vectors: Array, centre: Array, scale: Array) -> Array:
    return coordinates @ (vectors * scale) + centre


def as_runs(x: Any) -> list[TableLike]:
    """One (time, state) table, or several, as a list."""
    listed = isinstance(x, list | tuple)
    many = unpack(x[0]).values.ndim == 2 if listed else getattr(x, "ndim", 2) == 3
    return list(x) if many else [x]


@compiled
def _decompose(x: Array, centre: bool, scale: Array | bool) -> tuple[Array, ...]:
    mean = x.mean(axis=0) * centre
    if isinstance(scale, bool):
        spread = x.std(axis=0)
        scale = jnp.where(scale & (spread > 0), spread, 1)
    scale = jnp.broadcast_to(scale, mean.shape).astype(x.real.dtype)
    x = (x - mean) / scale
    if len(x) >= x.shape[1]:
        _, sizes, vectors = jnp.linalg.svd(factor(x))
        return vectors, mean, scale, sizes
    vectors, sizes, _ = jnp.linalg.svd(x.T, full_matrices=False)
    return vectors.T, mean, scale, sizes


def pod(
    x: RunsLike,
    rank: int | None = None,
    *,
    energy: float | None = None,
    centre: bool = False,
    scale: ArrayLike | Sequence[float] | bool = False,
) -> Basis:
    """The leading modes of snapshots `x`: (time, state), or a list of runs.

    Args:
        x: The snapshots. Those with a missing value are left out.
        rank: How many modes to keep.
        energy: Or keep the fewest that hold this share of the squared singular values.
        centre: Whether to subtract the mean snapshot.
        scale: What to divide each state by, or True for its standard deviation. Use it where
            states have different units.

    Returns:
        A `Basis`, whose `vectors` are (rank, states): the first rows of Vᴴ in (x − centre) / scale
        = UΣVᴴ.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.outer(np.exp(-t), [3, 4])
        >>> print(np.round(abs(js.rom.pod(x, energy=0.999).vectors).tolist(), 3))
        [[0.6 0.8]]
    """
    if (rank is None) == (energy is None):
        raise ValueError("Give either `rank` or `energy`.")
    tables = [read_table(run, "x") for run in as_runs(x)]
    names, runs = None, [table.values for table in tables]
    if any(table.labels for table in tables):
        names, runs = stack_names(tables, None, "x", "x")
    values = namespace(runs).concatenate(runs, dtype=tables[0].dtype)
    if concrete(values) and (missing := np.isnan(values).any(axis=1)).any():
        values = values[~missing]
    if not isinstance(scale, bool):
        scale = namespace(scale).asarray(scale, dtype=float)
    vectors, mean, scale, sizes = _decompose(values, centre, scale)
    if rank is None:
        if not concrete(sizes) or energy is None or not 0 < energy <= 1:
            raise ValueError("energy must be above 0 and at most 1, and needs concrete data.")
        held = np.cumsum(np.asarray(sizes, float) ** 2)
        rank = int(np.searchsorted(held, energy * held[-1])) + 1
    if not 1 <= rank <= (most := len(sizes)):
        raise ValueError(f"rank must be from 1 to {most} for shape {values.shape}, not {rank}.")
    return Basis(vectors[:rank], mean, scale, sizes, names)
