"""Failure as data: every fit and every simulated run carries one of these codes."""

import enum

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from jsindy._numerics import HostArray


class Status(enum.IntEnum):
    """How a fit or a run ended. A larger code is worse.

    Below `NOT_FINITE` the result stands. From there on its numbers are NaN.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> path = js.sweep(js.ode(np.exp(-t), t), js.STLSQ, threshold=[0.1, 10])
        >>> [js.Status(code).name for code in path.status.tolist()]
        ['OK', 'EMPTY_EQUATION']
    """

    OK = 0
    NOT_CONVERGED = 1
    NOT_UNIQUE = 2
    MISFIT = 3
    EMPTY_EQUATION = 4
    NOT_FINITE = 5
    ILL_CONDITIONED = 6
    NO_SOLUTION = 7
    DIVERGED = 8
    TOO_MANY_STEPS = 9


def usable(status: HostArray) -> Bool[Array, "..."]:
    """Whether the result stands."""
    return status < int(Status.NOT_FINITE)


def flag(condition: ArrayLike, status: Status) -> Int[Array, ""]:
    """`status` if the condition holds anywhere, else OK. Combine flags with `jnp.maximum`."""
    return jnp.any(condition).astype(jnp.int32) * int(status)
