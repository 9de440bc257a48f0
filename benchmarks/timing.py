"""Timing and tables for the benchmarks."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax


def once(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def warm(work: Callable[[], Any], repeats: int = 9) -> float:
    """The median of several calls, after one that compiles."""
    once(work)
    return statistics.median(once(work) for _ in range(repeats))


def seconds(value: float) -> str:
    if value >= 1000:
        return f"{value:,.0f} s"
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def compare(name: str, ours: float, theirs: float, *more: Any) -> None:
    ratio = theirs / ours
    row(
        name,
        seconds(ours),
        seconds(theirs),
        f"{ratio:.2g}×" if ratio < 1 else f"{ratio:,.{1 if ratio < 10 else 0}f}×",
        *more,
    )
