"""Whether a field joins up smoothly where a periodic grid wraps round."""

from collections.abc import Iterator

import numpy as np

from jsindy._numerics import unless_traced
from jsindy.data import Grid

_ORDERS = 4  # of differences: beyond these, a resolved peak on the seam would stand out too
_STANDS_OUT = 4.0  # times the roughest place elsewhere, which neither noise nor a wave reaches
_SLIGHT = 0.5  # of range / points, the step of a ramp: the tails of a soliton leave less
_FEWEST = 16  # averaged points, to tell the seam from the rest
_HIGHEST_NOISE = 6.0  # times its median size, which is four standard deviations


@unless_traced
def check_periodic(grid: Grid) -> None:
    """Refuse a first snapshot that jumps, bends or repeats a point across the end of an axis."""
    for axis, name in enumerate(grid.axes[1:]):
        for field in np.moveaxis(grid.values[0], -1, 0):
            lines = np.moveaxis(field, axis, 0).reshape(field.shape[axis], -1)
            if fault := _fault(lines):
                raise ValueError(
                    f"simulate_pde has only periodic boundaries, but along {name} u0 {fault}"
                )


def _fault(lines: np.ndarray) -> str | None:
    """For (points, lines)."""
    rounding = 16 * np.finfo(lines.dtype).eps * np.abs(lines).max()
    lines = lines.astype(np.result_type(lines, float))
    slight = _SLIGHT * 2 * _size(lines - lines.mean(axis=0)).max() / len(lines)
    if _repeats(lines, rounding):
        return (
            "repeats its first point at the end. If the domain is periodic, leave the last point "
            "out of u0 and of the grid. Walls cannot be simulated."
        )
    if any(
        _differences(lines, 2, width)[0].max() > slight * width
        for width in _widths(lines)
        if _rough_seam(lines, width, rounding)
    ):
        return (
            "has a jump or a kink from its last point to its first, as between walls, which "
            "cannot be simulated. If the domain is periodic and the feature is real, move it off "
            "the ends with np.roll."
        )
    return None


def _repeats(lines: np.ndarray, rounding: float) -> bool:
    """Whether the ends are equal, and the seam is the roughest place only because of the last."""
    if len(lines) <= _ORDERS + 1 or np.abs(lines[0] - lines[-1]).max() > rounding:
        return False
    seam, rest = _differences(lines, _ORDERS, 1)
    without = _differences(lines[:-1], _ORDERS, 1)[0]
    return bool(seam.max() > 2 * max(rest.max(), without.max()) + rounding)


def _widths(lines: np.ndarray) -> Iterator[int]:
    """Of the running means to look at: ever wider, while noise is all that the last one showed."""
    width = 1
    yield width
    while len(lines) >= 2 * width * _FEWEST:
        # White noise has fourth differences √(70/6) times the size of its second.
        noise = np.median(_differences(lines, 4, width)[1]) / np.sqrt(70 / 6)
        if _differences(lines, 2, width)[1].max() > _HIGHEST_NOISE * noise:
            return
        width *= 2
        yield width


def _rough_seam(lines: np.ndarray, width: int, rounding: float) -> bool:
    # A difference is judged only where most of its places are clear of the seam.
    orders = range(1, min(_ORDERS, len(lines) // (4 * width)) + 1)
    return any(
        seam.max() > _STANDS_OUT * rest.max() + rounding
        for seam, rest in (_differences(lines, order, width) for order in orders)
    )


def _differences(lines: np.ndarray, order: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The sizes of a running mean's differences: those that span the seam, and the rest."""
    reach = (order + 1) * width - 1
    sums = np.concatenate([0 * lines[:1], lines, lines[:reach]]).cumsum(axis=0)
    values = (sums[width:] - sums[:-width]) / width
    for _ in range(order):
        values = values[width:] - values[:-width]
    return _size(values[-reach:]), _size(values[:-reach])


def _size(lines: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.abs(lines) ** 2, axis=1))
