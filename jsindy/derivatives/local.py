"""Derivatives from polynomials on nearby samples."""

import equinox as eqx

from jsindy.data import even_step
from jsindy.derivatives.base import Derivative, Values
from jsindy.derivatives.stencils import apply_stencil


class FiniteDifference(Derivative):
    """Differences with error O(step^`accuracy`), on even or uneven times.

    On even times the default is (xₖ₊₁ − xₖ₋₁)/2h, and on any it is NumPy's `gradient` with
    `edge_order=2`. An odd accuracy leans forward.

    Examples:
        >>> t = np.arange(5.0)
        >>> print(js.derivatives.FiniteDifference()(t**2, t)[1:].round(2))
        [2. 4. 6. 8.]
    """

    accuracy: int = eqx.field(static=True, default=2)

    def __check_init__(self) -> None:
        if self.accuracy < 1:
            raise ValueError(f"accuracy must be 1 or more, not {self.accuracy}.")

    def samples_needed(self, order: int) -> int:
        return order + self.accuracy

    def derivative(self, x: Values, t: Values, order: int) -> Values:
        if order == 0:
            return x
        points = order + self.accuracy
        # On an even grid, symmetry gives an even derivative one order for nothing.
        free = order % 2 == 0 and self.accuracy % 2 == 0 and even_step(t) is not None
        return apply_stencil(x, t, order, points - free, points)

    def jet(self, x: Values, t: Values, order: int) -> list[Values]:
        return [self.derivative(x, t, k) for k in range(order + 1)]


class SavitzkyGolay(Derivative):
    """Smooth by a polynomial of `degree` on each `window` samples, then take differences.

    The library is evaluated on the smoothed states too. Times may be uneven.

    Examples:
        >>> t = np.arange(5.0)
        >>> print(js.derivatives.SavitzkyGolay(5, 2)(t**2, t)[1:].round(2))
        [2. 4. 6. 8.]
    """

    window: int = eqx.field(static=True, default=11)
    degree: int = eqx.field(static=True, default=3)
    accuracy: int = eqx.field(static=True, default=2)

    def __check_init__(self) -> None:
        if self.window % 2 == 0 or not 0 <= self.degree < self.window:
            raise ValueError(
                f"window must be odd and above degree, not {self.window} for degree {self.degree}."
            )

    def samples_needed(self, order: int) -> int:
        return max(self.window, order + self.accuracy)

    def jet(self, x: Values, t: Values, order: int) -> list[Values]:
        smooth = apply_stencil(x, t, 0, self.window, self.window, self.window - 1 - self.degree)
        return FiniteDifference(self.accuracy).jet(smooth, t, order)
