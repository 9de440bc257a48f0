"""Sums of states that the samples show to be constant."""

import itertools
from typing import NamedTuple

import numpy as np

from jsindy._numerics import concrete
from jsindy.data.record import Record

Totals = tuple[tuple[int, ...], ...]  # the states in each, by place

_MOST_STATES, _MOST_ROWS = 8, 2000  # up to which every subset is tried, and on every row
_STEADY = 0.15  # A total that varies by more than this share of its parts' spread is not constant.
_ONE_PERCENT = 2.33  # standard errors


class _Sum(NamedTuple):
    """Variances within runs."""

    whole: float
    noise: float  # the part of that which differs from row to row
    parts: float  # of the states, added up
    steps: int


def _sum(runs: list[np.ndarray], members: list[int]) -> _Sum:
    runs = [x[:, members] for x in runs]
    runs = [x[~np.isnan(x).any(axis=1)] for x in runs]
    runs = [x - x.mean(axis=0) for x in runs if len(x) > 1]
    if not runs:
        return _Sum(np.inf, 0, 0, 1)
    parts, steps = np.concatenate(runs), np.concatenate([np.diff(x.sum(axis=1)) for x in runs])
    whole = (parts.sum(axis=1) ** 2).sum() / len(steps)
    return _Sum(whole, (steps**2).mean() / 2, parts.var(axis=0).sum(), len(steps))


def constant_totals(record: Record) -> Totals:
    """Sets of states, none shared, whose sum is only noise about a constant in each run.

    That is von Neumann's test, at the 1% level. Each state must be needed for it.
    """
    if not concrete([run.x for run in record.whole]):
        return ()
    count, stride = len(record.states), 1 + sum(record.lengths) // _MOST_ROWS
    runs, found = [run.x[::stride] for run in record.whole], []
    sizes = range(2, count + 1) if count <= _MOST_STATES else [count]
    for members in (each for size in sizes for each in itertools.combinations(range(count), size)):
        whole, noise, parts, steps = _sum(runs, list(members))
        if steps < 5:
            continue
        chance = 1 / (1 - _ONE_PERCENT * ((steps - 1) / (steps**2 + 2 * steps)) ** 0.5)
        rounding = 1e-10 * parts
        if whole < min(chance * noise + rounding, _STEADY**2 * parts):
            without = (_sum(runs, [i for i in members if i != j]).whole for j in members)
            if min(without) > chance * whole + rounding:
                found.append((whole / parts, members))
    totals: list[tuple[int, ...]] = []
    for _, members in sorted(found):
        if all(set(members).isdisjoint(total) for total in totals):
            totals.append(members)
    return tuple(totals)
