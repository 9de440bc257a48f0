"""Progress bars for long work."""

import itertools
from collections.abc import Callable, Iterable

from jax import lax
from jaxtyping import ArrayLike

from jsindy._numerics.tracing import concrete

_PATIENCE = 2.0  # seconds


def bar[T](
    items: Iterable[T], description: str, show: bool = True, delay: float = 0
) -> Iterable[T]:
    """A bar in a terminal or a notebook, and nothing in a log."""
    from tqdm.auto import tqdm

    return tqdm(items, desc=description, disable=None if show else True, leave=False, delay=delay)


def iterate[T](
    step: Callable[[T], T], going: Callable[[T], ArrayLike], state: T, description: str
) -> T:
    """`lax.while_loop`, where `step` calls kernels. Known values go round in Python instead.

    Then each kernel is compiled once for all its callers, and a long loop shows a bar.
    """
    for _ in bar(itertools.count(), description, concrete(state), _PATIENCE):
        if not concrete(state):
            return lax.while_loop(going, step, state)
        if not going(state):
            break
        state = step(state)
    return state
