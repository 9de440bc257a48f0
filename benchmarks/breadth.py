"""Time each feature plain, under `jit` and under `vmap`, on a small input and one ten times larger.

Peak memory is the rise in the process's resident size during the warm calls. It needs Linux.
"""

import argparse
import re
import statistics
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from features import GROUPS, Work
from timing import header, once, row, seconds

warnings.simplefilter("ignore")
BATCH = 16


class Result(NamedTuple):
    name: str
    mode: str
    scale: int
    cold: float
    warm: float
    peer: float | None
    megabytes: float

    @property
    def ratio(self) -> float:
        return np.inf if self.peer is None else self.peer / self.warm


def resident(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def median_time(work: Callable[[], Any], budget: float = 0.25) -> float:
    times = [once(work)]
    while sum(times) < budget and len(times) < 31:
        times.append(once(work))
    return statistics.median(times)


def calls(work: Work, modes: list[str]) -> Iterator[tuple[str, Callable[[], Any], int]]:
    """Each mode, its call, and how many data sets that covers. A batch's differ by 0.1%."""
    rng = np.random.default_rng(0)

    def batched(leaf: Any) -> jax.Array:
        stack = np.stack([leaf] * BATCH)
        if stack.dtype.kind == "f":
            stack += 1e-3 * stack * rng.standard_normal(stack.shape)
        return jax.device_put(stack)

    if "plain" in modes:
        yield "plain", lambda: work.ours(work.data), 1
    if work.traceable and "jit" in modes:
        jitted, data = jax.jit(lambda data: work.ours(data)), jax.device_put(work.data)
        yield "jit", lambda: jitted(data), 1
    if work.traceable and "vmap" in modes:
        mapped, batch = (
            jax.jit(jax.vmap(lambda data: work.ours(data))),
            jax.tree.map(batched, work.data),
        )
        yield "vmap", lambda: mapped(batch), BATCH


def measure(work: Work, scale: int, modes: list[str]) -> Iterator[Result]:
    jax.clear_caches()
    for mode, call, sets in calls(work, modes):
        cold = once(call)
        Path("/proc/self/clear_refs").write_text("5")
        before = resident("VmRSS")
        warm, peak = median_time(call), resident("VmHWM")
        peer = work.peer and median_time(work.peer) * work.repeats * sets
        yield Result(work.name, mode, scale, cold, warm, peer, peak - before)


def report(results: list[Result]) -> None:
    header("Feature", "Mode", "Size", "First call", "Warm", "Peer", "Ratio", "Memory")
    for r in sorted(results, key=lambda r: r.ratio):
        peer = ("–", "–") if r.peer is None else (seconds(r.peer), f"{r.ratio:.1f}×")
        times = seconds(r.cold), seconds(r.warm)
        row(r.name, r.mode, f"{r.scale}×", *times, *peer, f"{r.megabytes:.0f} MB")
    header("Mode", "Rows with a peer", "Slower than it", "Median ratio", "Median first call")
    for mode in (*dict.fromkeys(r.mode for r in results), "all"):
        own = [r for r in results if mode in (r.mode, "all")]
        if ratios := [r.ratio for r in own if r.peer]:
            cold = seconds(statistics.median(r.cold for r in own))
            row(mode, len(ratios), sum(r < 1 for r in ratios), f"{np.median(ratios):.1f}×", cold)
    small = {(r.name, r.mode): r.warm for r in results if r.scale == 1}
    growth = {(r.name, r.mode): r.warm / small[r.name, r.mode] for r in results if r.scale > 1}
    header("Most growth at ten times the size", "Mode", "Factor")
    for key in sorted(growth, key=growth.get, reverse=True)[:5]:
        row(*key, f"{growth[key]:.0f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the features' names")
    parser.add_argument("--modes", nargs="+", default=["plain", "jit", "vmap"])
    parser.add_argument("--float32", action="store_true", help="the peers stay in float64")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", not options.float32)
    report(
        [
            result
            for scale in (1, 10)
            for group in GROUPS
            for work in group(scale)
            if re.search(options.only, work.name)
            for result in measure(work, scale, options.modes)
        ]
    )
