"""What every derivative method offers."""

import abc
from collections.abc import Callable

import numpy as np
from jaxtyping import Array, ArrayLike

from jsindy._numerics import Module, concrete, namespace
from jsindy.data import (
    TableLike,
    TimesLike,
    read_clock,
    read_numbers,
    read_table,
    refuse_missing,
    time_order,
)

Values = np.ndarray | Array  # NumPy's where they are known, and JAX's where they are traced


class Derivative(Module):
    """A way to differentiate samples along their first axis. A subclass writes `jet`.

    Examples:
        >>> method, t = js.derivatives.FiniteDifference(), np.arange(5.0)
        >>> print(method(t**2, t, order=2).round(2))
        [2. 2. 2. 2. 2.]
    """

    @abc.abstractmethod
    def jet(self, x: Values, t: Values, order: int) -> list[Values]:
        """x, smoothed if the method smooths, and its derivatives up to `order`. Times increase."""

    def derivative(self, x: Values, t: Values, order: int) -> Values:
        """The last entry of the `jet`."""
        return self.jet(x, t, order)[-1]

    def samples_needed(self, order: int) -> int:
        """The fewest samples from which it can take a derivative of this order."""
        return order + 1

    def __call__(self, x: TableLike, t: TimesLike, order: int = 1) -> Values:
        """The derivative of one run with no gaps, shaped as `x`. `t` is the times or the step."""
        values = read_numbers(x, "x").values
        shape = values.shape
        table = read_table(values if len(shape) < 3 else values.reshape(shape[0], -1), "x")
        times = read_clock(t, shape[0]).times
        if len(times) != shape[0] or shape[0] < self.samples_needed(order):
            raise ValueError(
                f"x has {shape[0]} rows and t {len(times)}. They must agree, and "
                f"{type(self).__name__} needs {self.samples_needed(order)}."
            )
        refuse_missing(times, "t")
        rows = time_order(times) if concrete(times) else None
        if rows is None:
            result = self.derivative(table.values, times, order)
        else:
            result = self.derivative(table.values[rows], times[rows], order)[np.argsort(rows)]
        return result.reshape(shape).astype(table.dtype)


class _Repeated(Derivative):
    function: Callable[..., ArrayLike]

    def jet(self, x: Values, t: Values, order: int) -> list[Values]:
        jet = [x]
        for _ in range(order):
            rate = self.function(jet[-1], t)
            if np.shape(rate) != x.shape:
                raise ValueError(f"The derivative has shape {np.shape(rate)}, but x has {x.shape}.")
            jet.append(namespace(rate).asarray(rate))
        return jet


def as_derivative(method: Callable[..., ArrayLike]) -> Derivative:
    """Any callable `(x, t)` serves. Higher orders apply it repeatedly.

    Returns:
        The method itself if it is a `Derivative`, or else one that calls it on (time, state).

    Examples:
        >>> method = js.derivatives.as_derivative(lambda x, t: np.gradient(x, t, axis=0))
        >>> method([0.0, 3.0, 6.0], 1.0).tolist()
        [3.0, 3.0, 3.0]
    """
    return method if isinstance(method, Derivative) else _Repeated(method)
