"""B-spline test functions on a grid, as sparse matrices that act on its samples."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jsindy.data import even_step
from jsindy.derivatives.stencils import local_polynomial

_TEMPLATE_CELLS = 40
Sparse = Any  # SciPy's sparse arrays, which are imported late and have no common type


class Bands(NamedTuple):
    """Matrices with the same pattern, whose rows each cover one stretch of columns."""

    first: np.ndarray  # (rows,): where each stretch starts; never decreasing
    values: np.ndarray  # (matrices, rows, width)

    @staticmethod
    def of(matrices: list[Sparse]) -> "Bands":
        entries = [matrix.tocoo() for matrix in matrices]
        first = np.full(matrices[0].shape[0], matrices[0].shape[1])
        for part in entries:
            np.minimum.at(first, part.row, part.col)
        first = np.minimum.accumulate(first[::-1])[::-1]
        width = max((part.col - first[part.row]).max() for part in entries) + 1
        values = np.zeros((len(entries), len(first), width))
        for table, part in zip(values, entries, strict=True):
            table[part.row, part.col - first[part.row]] = part.data
        return Bands(first, values)

    def dense(self, columns: int) -> np.ndarray:
        matrices, rows, width = self.values.shape
        table = np.zeros((matrices, rows, columns + width))
        np.put_along_axis(
            table, (self.first[:, None] + np.arange(width))[None], self.values, axis=2
        )
        return np.ascontiguousarray(table[..., :columns])

    @staticmethod
    def join(parts: list["Bands"], columns: list[int]) -> "Bands":
        """Block-diagonal matrices, given each part's number of columns."""
        width, offsets = max(part.values.shape[2] for part in parts), np.cumsum([0, *columns[:-1]])
        padded = [np.pad(p.values, ((0, 0), (0, 0), (0, width - p.values.shape[2]))) for p in parts]
        firsts = [part.first + offset for part, offset in zip(parts, offsets, strict=True)]
        return Bands(np.concatenate(firsts), np.concatenate(padded, axis=1))


def _cells(samples: int, cell: int, order: int) -> int:
    """At least enough for one spline to vanish at both ends."""
    return max(1, order - 1, round((samples - 1) / cell))


def spline_count(samples: int, cell: int, order: int) -> int:
    return _cells(samples, cell, order) + order + 2


def _basis(
    t: np.ndarray, cell: int, order: int, points: np.ndarray, derivatives: int
) -> list[Sparse]:
    """(points, splines) tables of clamped B-splines of degree order + 2, and their derivatives."""
    from scipy import sparse
    from scipy.interpolate import BSpline

    degree, cells = order + 2, _cells(len(t), cell, order)
    spacing = cell if cell * (cells - 0.5) <= len(t) - 1 else (len(t) - 1) // cells
    inner = t[np.append(spacing * np.arange(cells), len(t) - 1)]
    knots = np.pad(inner, degree, mode="edge")
    lower, matrices = sparse.eye_array(len(knots) - degree - 1), []
    for k in range(degree, degree - derivatives, -1):
        matrices.append(BSpline.design_matrix(points, knots, k, extrapolate=True) @ lower)
        knots = knots[1:-1]
        slope = k / (knots[k:] - knots[:-k])
        shape = (len(slope), len(slope) + 1)
        lower = sparse.diags_array([-slope, slope], offsets=(0, 1), shape=shape) @ lower  # pyright: ignore
    return matrices


def _quadrature(t: np.ndarray) -> tuple[np.ndarray, Sparse]:
    """Gauss points in each step, and the matrix from samples to their weighted values there.

    Uneven times get a fitted polynomial: an interpolant swings wildly where samples bunch.
    """
    from scipy import sparse

    steps, (nodes, weights) = np.diff(t), np.polynomial.legendre.leggauss(6)
    width = min(8, len(t))
    degree = width - 1 if np.abs(np.diff(np.log(steps))).max(initial=0) < 0.5 else min(5, width - 1)
    near = np.clip(np.arange(len(steps)) - 3, 0, len(t) - width)[:, None] + np.arange(width)
    centre, reach = (t[near[:, -1:]] + t[near[:, :1]]) / 2, (t[near[:, -1:]] - t[near[:, :1]]) / 2
    points = t[:-1, None] + steps[:, None] * (nodes + 1) / 2
    powers = np.polynomial.polynomial.polyvander((points - centre) / reach, degree)
    values = powers @ local_polynomial((t[near] - centre) / reach, degree)
    values *= (steps[:, None] * weights / 2)[..., None]
    pattern = np.repeat(near, len(nodes), axis=0).ravel(), width * np.arange(points.size + 1)
    return points.ravel(), sparse.csr_array((values.ravel(), *pattern), (points.size, len(t)))


def _integrals(t: np.ndarray, cell: int, order: int) -> Bands:
    points, quadrature = _quadrature(t)
    basis = _basis(t, cell, order, points, order + 1)
    bands = Bands.of(
        [(-1) ** k * (m.T @ quadrature).tocsr()[order:-order] for k, m in enumerate(basis)]
    )
    return Bands(bands.first, bands.values / bands.values[0].sum(axis=1, keepdims=True))


def _values(t: np.ndarray, cell: int, order: int) -> Bands:
    return Bands.of(_basis(t, cell, order, t, order))


@functools.lru_cache(maxsize=64)
def _template(build: Callable[..., Bands], samples: int, cell: int, order: int) -> Bands:
    return build(np.arange(float(samples)), cell, order)


def _on_grid(
    build: Callable[..., Bands], t: np.ndarray, cell: int, order: int, period: tuple[int, int]
) -> Bands:
    """On an even grid the middle repeats every `period` (rows, columns), so a short one serves."""
    if (step := even_step(t)) is None:
        return build(t, cell, order)
    extra = max(0, _cells(len(t), cell, order) - _TEMPLATE_CELLS)
    first, values = _template(build, len(t) - extra * cell, cell, order)
    rows = np.arange(len(first) + extra * period[0])
    repeats = np.clip((rows - len(first) // 2) // period[0], 0, extra)
    rows -= repeats * period[0]
    values = values / step ** np.arange(len(values))[:, None, None]
    return Bands(first[rows] + repeats * period[1], values[:, rows])


def weak_weights(t: np.ndarray, cell: int, order: int) -> Bands:
    """Wₖ with (Wₖx)ᵢ ≈ ∫φᵢ x⁽ᵏ⁾ = (−1)ᵏ∫φᵢ⁽ᵏ⁾x, for k up to `order`.

    Each φᵢ is a B-spline of integral 1 with a knot every `cell` samples. Those that do not vanish
    at the ends, with their derivatives below `order`, are left out.
    """
    return _on_grid(_integrals, t, cell, order, (1, cell))


def spline_values(t: np.ndarray, cell: int, order: int) -> Bands:
    """All those splines, and their derivatives below `order`, at the samples."""
    return _on_grid(_values, t, cell, order, (cell, 1))
