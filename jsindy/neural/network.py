"""A network as a field in the user's units, and its derivatives."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jsindy._numerics import compiled, namespace
from jsindy.core import System
from jsindy.data import TableLike
from jsindy.library.terms import Partial


class Network(eqx.Module):
    """Tanh layers with a linear output."""

    weights: list[Array]
    biases: list[Array]

    @staticmethod
    def of(sizes: list[int], key: PRNGKeyArray, dtype: np.dtype) -> "Network":
        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        shapes = list(zip(sizes[1:], sizes, strict=False))
        weights = [rng.normal(0, shape[1] ** -0.5, shape).astype(dtype) for shape in shapes]
        biases = [rng.normal(0, 0.3, rows).astype(dtype) for rows, _ in shapes]
        return Network(*jax.device_put((weights, biases)))

    def __call__(self, x: Float[Array, " axes"]) -> Float[Array, " fields"]:
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            x = jnp.tanh(weight @ x + bias)
        return self.weights[-1] @ x + self.biases[-1]


class Field(eqx.Module):
    """The fitted field, as a function in the user's units: `field(t=ts, x=xs)`.

    The network itself maps coordinates scaled to [−1, 1] to values of mean 0 and spread 1.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.exp(-t) + 0.01 * np.random.default_rng(0).normal(size=100)
        >>> field = js.neural.discover({"t": t}, x, key=jax.random.key(0)).report.field
        >>> [round(value, 1) for value in field(t=[0.5, 1.2]).tolist()]  # exp(−t)
        [0.6, 0.3]
    """

    network: Callable[[Array], Array]
    centre: Float[Array | np.ndarray, " axes"]
    reach: Float[Array | np.ndarray, " axes"]
    mean: Float[Array | np.ndarray, " fields"]
    spread: Float[Array | np.ndarray, " fields"]
    axes: tuple[str, ...] = eqx.field(static=True)

    @property
    def nameless(self) -> "Field":
        """What a kernel needs of it, so that new names of the axes compile nothing."""
        return dataclasses.replace(self, axes=())

    def __call__(self, **coordinates: TableLike) -> Array:
        """The values at coordinates that broadcast together; several fields get a last axis."""
        if set(coordinates) != set(self.axes):
            raise ValueError(f"Give the coordinates {self.axes} by name, not {tuple(coordinates)}.")
        xp = namespace(coordinates)
        places = xp.broadcast_arrays(*(xp.asarray(coordinates[name]) for name in self.axes))
        values = _values(self.nameless, (xp.stack(places, axis=-1) - self.centre) / self.reach)
        return values[..., 0] if len(self.mean) == 1 else values

    def row(self, system: System, point: Float[Array, " axes"]) -> tuple[Array, Array]:
        """The terms and the left sides at a scaled point, by forward differentiation."""

        @functools.cache
        def derivative(orders: tuple[int, ...]) -> Array:
            function = self.network
            for axis, order in enumerate(orders):
                for _ in range(order):
                    function = functools.partial(_slope, function, axis)
            per_unit = math.prod(self.reach[axis] ** -k for axis, k in enumerate(orders) if k)
            return function(point) * self.spread * per_unit + (0 if any(orders) else self.mean)

        def variable(name: str) -> Array:
            if name in system.axes:
                place = point * self.reach + self.centre
                return place[system.axes.index(name)].astype(point.dtype)
            if name in system.states:
                return derivative(())[system.states.index(name)]
            partial = cast(Partial, name)
            return derivative(partial.orders)[partial.field]

        sample = jnp.stack([variable(name) for name in system.terms.variables])
        return system.terms(sample), derivative((system.order, *[0] * (len(point) - 1)))


def _slope(function: Callable[[Array], Array], axis: int, point: Array) -> Array:
    return jax.jvp(function, (point,), (jnp.zeros_like(point).at[axis].set(1),))[1]


@compiled
def _values(field: Field, points: Array) -> Array:
    outputs = jnp.vectorize(field.network, signature="(a)->(f)")(points.astype(field.mean.dtype))
    return outputs * field.spread + field.mean
