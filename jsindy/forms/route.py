"""Which estimator a record needs: the fast weak rows, or the one that follows its track."""

import dataclasses
import itertools
import math

import jax
import numpy as np

from jsindy._numerics import concrete, unless_traced
from jsindy.core import Problem, System, constrain
from jsindy.data import Record, Segment, Totals, constant_totals, stepwise
from jsindy.forms.rows import check_inputs_are_free
from jsindy.forms.track import Tracked, check_size, fits_in, track_of

_FEW = 64  # samples: fewer leave the noise's estimate, and so the weak rows' weights, too rough
_LOST = 0.25  # of the values
# Of the spread from sample to sample: a sine wave with twenty samples a period. The weak form's
# splines, three samples wide, then miss a percent of it.
_COARSE = 0.3


def _moves(parts: list[np.ndarray], lag: int) -> np.ndarray:
    """Each column's mean squared change over `lag` rows, over its variance."""
    stride = 1 + sum(map(len, parts)) // 10_000
    changes = np.concatenate([part[lag::stride] - part[:-lag:stride] for part in parts])
    variances = np.concatenate([part[::stride] for part in parts]).var(axis=0)
    return (changes**2).mean(axis=0) / np.where(variances > 0, variances, np.inf)


def _staircases(record: Record) -> tuple[str, ...]:
    if not record.inputs or not concrete([run.u for run in record.whole]):
        return ()
    breaks = np.full((1, record.whole[0].u.shape[1]), np.nan)
    steps = stepwise(np.concatenate([part for run in record.whole for part in (run.u, breaks)]))
    return tuple(itertools.compress(record.inputs, steps))


def can_follow(record: Record, system: System) -> bool:
    """Whether the estimator for trajectories takes a problem of this kind and size."""
    equations, terms = system.shape
    real = system.kind == "ode" and record.dtype.kind == "f"
    return real and fits_in(record, equations * system.order, equations * terms)


def needs_track(record: Record, shortest: int) -> bool:
    """Whether it is short, patchy or coarse, or has inputs that jump.

    The weak form takes only stretches of `shortest` samples or more. Traced data show only whether
    they are short.
    """
    known = concrete(record.whole)
    complete = [part for part in record.segments if len(part.t) >= shortest]
    values = sum(run.x.size - (np.isnan(run.x).sum() if known else 0) for run in record.whole)
    if values < shortest * len(record.states):
        return False  # The weak form says why it is too short.
    kept = sum(part.x.size for part in complete)
    if kept < max((1 - _LOST) * values, _FEW * len(record.states)) or _staircases(record):
        return True
    if not known:
        return False
    states, inputs = [part.x for part in complete], [part.u for part in complete]
    # Noise adds as much to a change over two rows as over one, and motion four times as much.
    motion = (_moves(states, 2) - _moves(states, 1)) / 3
    return bool((motion > _COARSE**2).any() or (_moves(inputs, 1) > _COARSE**2).any())


def tracked(record: Record, system: System, rows: Problem | None = None) -> Tracked:
    """The record for the estimator for trajectories. Its plain `rows` may be none."""
    if record.dtype.kind != "f" or system.kind != "ode":
        raise ValueError("Only a real ODE can be followed along its samples, with cell=0.")
    check_size(record, len(system.states) * system.order, math.prod(system.shape))
    _refuse_unmeasured(record.whole, record.states)
    check_inputs_are_free(record)
    if rows is None:
        targets, features = (jax.device_put(np.zeros((0, n), record.dtype)) for n in system.shape)
        rows = Problem(features, targets, system, runs=len(record.lengths))
    return Tracked.of(rows.replace(system=system), track=track_of(system.complete(record)))


@unless_traced
def _refuse_unmeasured(runs: tuple[Segment, ...], states: tuple[str, ...]) -> None:
    counts = sum(np.isfinite(run.x).sum(axis=0) for run in runs)
    for state in np.flatnonzero(np.asarray(counts) < 2)[:1]:
        raise ValueError(
            f"The values of {states[state]} are missing, or all but one. Leave that column out, or "
            "write the equations' form for `js.estimate`."
        )


def conserving(problem: Tracked, totals: Totals) -> Tracked:
    for total in totals:
        problem = constrain(problem, conserve=[problem.system.states[i] for i in total])
    return problem


def conserved(record: Record, system: System) -> Totals:
    return constant_totals(record) if system.order == 1 else ()


def followed(record: Record, system: System, rows: Problem | None) -> Tracked:
    """`tracked`, with its staircases held and its constant totals conserved."""
    return conserving(tracked(record, holdings(system, record)[0], rows), conserved(record, system))


def holdings(system: System, record: Record) -> list[System]:
    """The ways in which the inputs may run between samples, for the evidence to choose from.

    A staircase is held. The other inputs that change are all joined by lines, or all held.
    """
    held = tuple(dict.fromkeys(system.held + _staircases(record)))
    ways = [held]
    if concrete(record.whole):
        changing = np.any(
            [np.abs(np.diff(run.u, axis=0)).max(axis=0, initial=0) != 0 for run in record.whole],
            axis=0,
        )
        ways.append(
            tuple(dict.fromkeys([*held, *itertools.compress(record.inputs, np.ravel(changing))]))
        )
    return [dataclasses.replace(system, held=way) for way in dict.fromkeys(ways)]
