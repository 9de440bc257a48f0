"""The boundary between a door, which knows names, and a kernel, which takes arrays."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from jsindy._numerics import compiled, replaced


def _has_system(node: object) -> bool:
    return hasattr(node, "system")


def _under(node: Any, system: object) -> object:
    return node.under(system) if hasattr(node, "under") else replaced(node, {"system": system})


def kernel[T](function: Callable[..., T]) -> Callable[..., T]:
    """`compiled`, for a function whose first argument is a problem, a model or a system.

    Each such argument enters in its `nameless` form, so that a new name compiles nothing. Problems
    and models in the result get the first one's system back.
    """
    inner = compiled(function)

    @functools.wraps(function)
    def wrapped(*args: object) -> T:
        system = getattr(args[0], "system", args[0])
        result = inner(*(getattr(arg, "nameless", arg) for arg in args))
        return jax.tree.map(
            lambda node: _under(node, system) if _has_system(node) else node,
            result,
            is_leaf=_has_system,
        )

    return wrapped
