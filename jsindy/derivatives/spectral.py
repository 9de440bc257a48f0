"""Derivatives of periodic samples, by the Fourier transform."""

import numpy as np
from jaxtyping import Array, ArrayLike

from jsindy._numerics import hyperparameter, namespace, unless_traced
from jsindy.data import even_step
from jsindy.derivatives.base import Derivative, Values


@unless_traced
def _require_even(t: Values) -> None:
    if even_step(t) is None:
        raise ValueError("Spectral derivatives need even steps. Use derivatives.Smoothing().")


@unless_traced
def _require_periodic(x: Values) -> None:
    if np.abs(x[0] - x[-1]).max() > 3 * np.abs(np.diff(x, axis=0)).max():
        raise ValueError(
            "Spectral derivatives need periodic data, but these jump from their last sample "
            "to their first. Use derivatives.FiniteDifference(6)."
        )


class Spectral(Derivative):
    """For one whole period on an even grid, without the last point that would repeat the first.

    The derivative of order n is F⁻¹[(iω)ⁿ F x], with F the discrete Fourier transform.

    Args:
        cutoff: Filter by 2^−(k/cutoff)¹⁶, with k as a share of the Nyquist frequency. The library
            is evaluated on the filtered states too. By default there is no filter.

    Examples:
        >>> t = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        >>> np.allclose(js.derivatives.Spectral()(np.sin(t), t), np.cos(t), atol=1e-6)
        True
    """

    cutoff: Array | None

    def __init__(self, cutoff: ArrayLike | None = None) -> None:
        self.cutoff = None if cutoff is None else hyperparameter("cutoff", cutoff, low=1e-9)

    def jet(self, x: Values, t: Values, order: int) -> list[Values]:
        _require_even(t)
        _require_periodic(x)
        xp, count, real = namespace(x, t, self), len(x), not np.iscomplexobj(x)
        there, back = (xp.fft.rfft, xp.fft.irfft) if real else (xp.fft.fft, xp.fft.ifft)
        spectrum = there(x, axis=0)
        share = 2 * np.fft.fftfreq(count)[: len(spectrum)].reshape(-1, *[1] * (x.ndim - 1))
        if self.cutoff is not None:
            spectrum = spectrum * 2 ** -(xp.minimum(abs(share) / self.cutoff, 2) ** 16)
            x = back(spectrum, count, axis=0)
        rate = 1j * np.pi * share * (count - 1) / (t[-1] - t[0])
        # The Nyquist mode's odd derivatives vanish on the grid.
        factors = (rate**k * (abs(share) < 1 if k % 2 else 1) for k in range(1, order + 1))
        return [x, *(back(spectrum * factor, count, axis=0) for factor in factors)]
