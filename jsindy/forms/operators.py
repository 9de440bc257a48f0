"""Banded operators on a record's samples, laid out for an accelerator."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.scipy.sparse.linalg import cg
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Inexact, Int
from numpy.lib.stride_tricks import sliding_window_view

from jsindy._numerics import Data, peaks
from jsindy.forms.splines import Bands


class Windows(Data):
    """Test functions in blocks, each of which overlaps only the block before and the block after.

    Attributes:
        first: Each block's first sample.
        weights: For each derivative and block: the previous block's rows, then its own, over the
            block's span of samples.
        count: How many rows there are. The last block is filled up with zeros.
    """

    first: Int[Array, " blocks"]
    weights: Float[Array, "derivatives blocks 2*size span"]
    count: int = eqx.field(static=True)

    @staticmethod
    def of(bands: Bands, dtype: DTypeLike) -> "Windows":
        first, values = bands
        count, width = values.shape[1:]
        ends = first + width - np.argmax(values[..., ::-1].any(axis=0), axis=1)
        size = max(1, int((np.searchsorted(first, ends) - np.arange(count)).max()) - 1)
        rows = np.arange(0, count, size)[:, None] + np.arange(-size, size)
        real, rows = (rows >= 0) & (rows < count), np.clip(rows, 0, count - 1)
        shifts = first[rows] - first[rows[:, size, None]]
        span, before = shifts.max() + width, -shifts.min()
        # Each row is read through a window on its zero-padded self. The last is all zeros.
        padded = np.pad(
            values.astype(dtype), ((0, 0), (0, 1), (span - width, before + span - width))
        )
        views = sliding_window_view(padded, span, axis=2)
        weights = views[:, np.where(real, rows, count), span - width - shifts]
        first = first[rows[:, size]].astype(np.int32)
        return Windows.unchecked(first=first, weights=weights, count=count)

    @property
    def size(self) -> int:
        return self.weights.shape[2] // 2

    def spans(self, values: Inexact[Array, "samples ..."]) -> Inexact[Array, "blocks span ..."]:
        rows = self.first[:, None] + jnp.arange(self.weights.shape[-1])
        return jnp.take(values, rows, axis=0, mode="clip")

    def apply(self, derivative: int, values: Inexact[Array, "samples ..."]) -> Array:
        """(blocks × size, ...): each test function's average of that derivative of the values."""
        own = self.weights[derivative, :, self.size :].astype(values.dtype)
        averages = own @ self.spans(values.reshape(len(values), -1))
        return averages.reshape(-1, *values.shape[1:])


class Smoother(Data):
    """The least-squares spline through a record's samples."""

    first: Int[Array, " samples"]
    values: Float[Array, "derivatives samples width"]
    gram: Float[Array, "splines 2*width-1"]

    @staticmethod
    def of(bands: Bands, count: int, dtype: DTypeLike) -> "Smoother":
        first, values = bands
        width = values.shape[2]
        gram = np.zeros((count + width, 2 * width - 1))
        for i, j in np.ndindex(width, width):
            products = values[0, :, i] * values[0, :, j]
            gram[:, width - 1 + j - i] += np.bincount(first + i, products, len(gram))
        values, gram = values.astype(dtype), gram.astype(dtype)
        return Smoother.unchecked(first=first.astype(np.int32), values=values, gram=gram)

    def __call__(
        self, x: Inexact[Array, "samples d"], real: Bool[Array, "samples 1"]
    ) -> Inexact[Array, "samples derivatives*d"]:
        """The spline through the `real` samples and its derivatives, side by side."""
        width, mean, splines = self.values.shape[2], x.mean(axis=0), len(self.gram)
        rows, scale = self.first[:, None] + jnp.arange(width), peaks(x - mean)
        parts = self.values[0, :, :, None] * ((x - mean) / scale * real)[:, None]
        moments = jnp.zeros((splines, x.shape[1]), x.dtype).at[rows].add(parts)
        bands = self.gram.T

        # Sums over the short axis are written out: as reductions they are ten times slower.
        def times_gram(c: Array) -> Array:
            c = jnp.pad(c, ((0, 0), (width - 1, width - 1)))
            return jnp.asarray(sum(band * c[:, k : k + splines] for k, band in enumerate(bands)))

        diagonal = jnp.where(bands[width - 1] > 0, bands[width - 1], 1)
        fitted, _ = cg(times_gram, moments.T, M=lambda r: r / diagonal, tol=1e-6, maxiter=100)
        near = fitted.T[rows]
        jet = sum(self.values[..., k, None] * near[:, k] for k in range(width)) * scale
        return jnp.hstack([jet[0] + mean, *jet[1:]])
