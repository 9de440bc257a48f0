"""What the formulations share: from samples of the variables to a problem."""

from collections.abc import Sequence
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jsindy._numerics import (
    HostArray,
    compiled,
    cut,
    fill,
    namespace,
    padded_length,
    peaks,
    unless_traced,
)
from jsindy.core import Problem, System, linear_combination
from jsindy.data import Record, limits
from jsindy.errors import FitError
from jsindy.library import LibraryLike, Terms, as_library, polynomial


def describe_system(
    record: Record, library: LibraryLike | None, kind: Literal["ode", "map"], order: int = 1
) -> System:
    if order < 1 or order != int(order):
        raise ValueError(f"order must be a whole number from 1 up, not {order}.")
    library = polynomial(2) if library is None else as_library(library)
    system = System.over(library, record.states, record.inputs, kind, order, record.time_unit)
    shape = sum(record.lengths), len(system.terms)
    limits.check_numbers("The library's values", "Use fewer terms or samples.", *shape)
    return system


def check_inputs_are_free(record: Record, noise: HostArray = 0.0) -> None:
    """Refuse an input that linear feedback sets, to within the states' `noise`."""
    if record.inputs and record.segments:
        _refuse_feedback(record, noise)


@unless_traced
def _refuse_feedback(record: Record, noise: HostArray) -> None:
    count = len(record.states)
    values = np.concatenate([np.hstack([part.x, part.u]) for part in record.segments])
    values = values[~np.isnan(values).any(axis=1)]
    if len(values) < 2 * count + 4:
        return
    centred = values - values.mean(axis=0)
    states, inputs = centred[:, :count], centred[:, count : count + len(record.inputs)]
    lengths = np.linalg.norm(states, axis=0) + 1e-300
    gains = np.linalg.lstsq(states / lengths, inputs, rcond=1e-6)[0].T / lengths
    left, spread = (inputs - states @ gains.T).std(axis=0), inputs.std(axis=0)
    explained = np.sqrt(np.abs(gains) ** 2 @ np.resize(noise, count) ** 2)
    bound = (left < 1e-5 * spread + 1.5 * explained) & (left < 0.3 * spread)
    for i in np.flatnonzero(bound & (np.ptp(np.abs(inputs), axis=0) > 0))[:1]:
        gain = np.where(
            np.abs(gains[i]) * lengths > 0.01 * np.linalg.norm(inputs[:, i]), gains[i], 0
        )
        raise FitError(
            f"The input {record.inputs[i]} is a function of the states: up to a constant it is "
            f"{linear_combination(gain, record.states)}. So its effect cannot be "
            "told from the plant's own. Add an independent signal to it, or leave it out."
        )


def rows_at(system: System, values: HostArray, targets: HostArray, **more: object) -> Problem:
    """One row for each sample of the library's variables. `more` are the problem's attributes."""
    slots = padded_length(len(values), 10 * len(system.terms), values)
    padded = fill(values, slots, repeat=True) if slots else values
    features, sizes = _evaluate(system.terms.nameless, padded)
    tables = {"features": cut(features, len(values)), "targets": jax.device_put(targets)}
    return Problem.unchecked(system=system, magnitudes=sizes, **tables, **more)


@compiled
def _evaluate(terms: Terms, values: Array) -> tuple[Array, Array]:
    return terms(values), peaks(values)


def run_groups(record: Record, counts: Sequence[int]) -> tuple[HostArray, int]:
    """Each row's run and the number of runs, given each segment's count of rows."""
    starts = np.diff([segment.run for segment in record.segments], prepend=-1) > 0
    runs = int(starts.sum())
    return np.repeat(starts.cumsum(dtype=np.int32) - 1, counts) if runs > 1 else None, runs


def sample_rows(
    record: Record, system: System, values: Sequence[HostArray], targets: Sequence[HostArray]
) -> Problem:
    """One row a sample, given each segment's variables and targets."""
    xp = namespace(values, targets)
    groups, runs = run_groups(record, [len(part) for part in values])
    table, target = xp.concatenate(values), xp.concatenate(targets)
    dtype = record.dtype
    if xp.iscomplexobj(table) or xp.iscomplexobj(target):
        dtype = np.result_type(dtype, np.complex64)
    weights, groups = None, jax.device_put(groups)
    if xp is jnp:
        # Traced rows cannot be removed, so those that touch a missing value get no weight.
        known = ~jnp.isnan(jnp.hstack([table, target])).any(axis=1, keepdims=True)
        table, target = jnp.where(known, table, table[known.argmax()]), jnp.where(known, target, 0)
        weights = known[:, 0].astype(np.finfo(dtype).dtype)
    table, target = (part.astype(dtype, copy=False) for part in (table, target))
    return rows_at(system, table, target, weights=weights, groups=groups, runs=runs)
