"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def bar(items: Iterable[T], description: str, show: bool = True) -> Iterable[T]:
    """A bar in a terminal or a notebook, and nothing in a log."""
    from tqdm.auto import tqdm

    return tqdm(items, desc=description, disable=None if show else True, leave=False)
