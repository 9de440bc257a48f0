"""What every derivative method offers."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np

from jsindy._numerics.pytrees import Module
from jsindy._numerics.tracing import HostArray, concrete, namespace
from jsindy.data import read_clock, read_numbers, read_table, refuse_missing
from jsindy.data.times import time_order


class Derivative(Module):
    """A way to differentiate samples along their first axis."""

    @abc.abstractmethod
    def jet(self, x: HostArray, t: HostArray, order: int) -> list[HostArray]:
        """x, smoothed if the method smooths, and its derivatives up to `order`. Times increase."""

    def derivative(self, x: HostArray, t: HostArray, order: int) -> HostArray:
        """The last entry of the `jet`."""
        return self.jet(x, t, order)[-1]

    def samples_needed(self, order: int) -> int:
        return order + 1

    def __call__(self, x: Any, t: Any, order: int = 1) -> HostArray:
        """The derivative of one run with no gaps. `t` is the times or the step."""
        x = read_numbers(x, "x").values
        shape = x.shape
        table = read_table(x if x.ndim < 3 else x.reshape(len(x), -1), "x")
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
    function: Callable[[Any, Any], Any]

    def jet(self, x: HostArray, t: HostArray, order: int) -> list[HostArray]:
        jet = [x]
        for _ in range(order):
            rate = self.function(jet[-1], t)
            if np.shape(rate) != x.shape:
                raise ValueError(f"The derivative has shape {np.shape(rate)}, but x has {x.shape}.")
            jet.append(namespace(rate).asarray(rate))
        return jet


def as_derivative(method: Callable[[Any, Any], Any]) -> Derivative:
    """Any callable `(x, t)` serves. Higher orders apply it repeatedly."""
    return method if isinstance(method, Derivative) else _Repeated(method)
