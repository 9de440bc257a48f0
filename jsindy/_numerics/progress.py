"""Progress bars for long work."""

import itertools
from collections.abc import Callable, Iterable

import jax
from jax import lax
from jaxtyping import ArrayLike, PyTree

from jsindy._numerics.tracing import concrete

_PATIENCE = 2.0  # seconds


def bar[T](
    items: Iterable[T], description: str, show: bool = True, delay: float = 0
) -> Iterable[T]:
    """A bar in a terminal or a notebook, and nothing in a log."""
    from tqdm.auto import tqdm

    return tqdm(items, desc=description, disable=None if show else True, leave=False, delay=delay)


def stages(description: str, count: int | None = None) -> Callable[[PyTree], PyTree]:
    """A function to pass each stage's result through. It waits for that, and moves a late bar."""
    places = itertools.count() if count is None else range(count)
    ticks = iter(bar(places, description, delay=_PATIENCE))
    next(ticks)

    def done(result: PyTree) -> PyTree:
        if concrete(result):
            jax.block_until_ready(result)
            next(ticks, None)
        return result

    return done


def iterate[T](
    step: Callable[[T], T], going: Callable[[T], ArrayLike], state: T, description: str
) -> T:
    """`lax.while_loop`, where `step` calls kernels. Known values go round in Python instead.

    Then each kernel is compiled once for all its callers, and a long loop shows a bar.
    """
    done = stages(description)
    while concrete(state):
        if not going(state):
            return state
        state = done(step(state))
    return lax.while_loop(going, step, state)
