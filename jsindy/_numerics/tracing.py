"""What lets one door take concrete data and traced data alike. Kernels need none of it."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jaxtyping import Array, PyTree

# NumPy in float64 where the values are known, and a JAX tracer where they are not.
HostArray = Any


def concrete(*trees: PyTree) -> bool:
    """Whether the values are known, so that they can be checked."""
    return not any(issubclass(kind, Tracer) for kind in set(map(type, jax.tree.leaves(trees))))


def unless_traced[**P](check: Callable[P, None]) -> Callable[P, None]:
    """A check that raises or warns by its arguments' values, and is skipped if any is traced."""

    @functools.wraps(check)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> None:
        if concrete(args, kwargs):
            check(*args, **kwargs)

    return wrapped


def namespace(*trees: PyTree) -> Any:
    """NumPy for known values, since it has float64 and compiles nothing; else `jax.numpy`."""
    return np if concrete(*trees) else jnp


def users_call[T](what: str, function: Callable[..., T], *args: object) -> T:
    """Call it, and say how to mend it if it cannot be traced."""
    try:
        return function(*args)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise TypeError(
            f"{what} cannot be traced. Write it with jax.numpy in place of numpy or math, and "
            "jnp.where in place of `if`."
        ) from error


def users_function(what: str, function: Callable[..., object], *args: object) -> HostArray:
    """`users_call`, for a function that gives an array."""
    value = users_call(what, function, *args)
    return namespace(value).asarray(value)


def hyperparameter(name: str, value: object, low: float = 0.0, high: float = np.inf) -> Array:
    """`value` as an array, so that a new one never recompiles. A known one must be in range."""
    array = namespace(value).asarray(value, dtype=float)
    if concrete(array) and not np.all((array >= low) & (array <= high)):
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value}.")
    return array


def unless_zero(name: str, value: object) -> Array | None:
    """A penalty's weight, or None where it is known to be zero and its work can be skipped."""
    weight = hyperparameter(name, value)
    return None if concrete(weight) and not weight.any() else weight


def on_host(function: Callable[..., HostArray], *arrays: HostArray) -> Array:
    """Rearrange a kernel's results, in NumPy if they are known, so that nothing is compiled."""
    xp = namespace(arrays)
    result = function(*map(xp.asarray, arrays))
    return jax.device_put(result) if xp is np else result
