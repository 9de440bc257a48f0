"""Records of a model whose states were not all measured, and what is known of their starts."""

from collections.abc import Mapping, Sequence

import numpy as np

from jsindy._numerics import HostArray, namespace
from jsindy.data.containers import unpack
from jsindy.data.record import Record, Segment, holds_runs
from jsindy.data.tables import read_numbers


def measured_states(x: object, t: object, states: tuple[str, ...]) -> tuple[str, ...]:
    """The states that x has columns for: by their names if it has any of them, else the first."""
    many = holds_runs(x, t if isinstance(t, list | tuple) else unpack(t).values)
    values, labels, name = unpack(x[0] if many and isinstance(x, Sequence) else x)
    vector = values.ndim == 1 or (many and not isinstance(x, Sequence) and values.ndim == 2)
    named = tuple(label for label in ((name,) if vector else labels or ()) if label in states)
    return named or states[: 1 if vector else values.shape[-1]]


def with_states(record: Record, states: tuple[str, ...]) -> Record:
    """Its whole runs with a column for each of these states, which is NaN if it had none."""
    if record.states == states:
        return record
    places = np.array([(*record.states, name).index(name) for name in states])

    def widened(run: Segment) -> Segment:
        table = namespace(run.x).column_stack([run.x, np.full(len(run.x), np.nan)])
        return run._replace(x=table[:, places])

    whole = tuple(map(widened, record.whole))
    segments = tuple(map(widened, record.segments)) if set(record.states) == set(states) else ()
    return record._replace(states=states, whole=whole, segments=segments)


def read_starts(x0: object, states: tuple[str, ...], runs: int) -> HostArray:
    """(runs, states), with NaN where a start is not known.

    `x0` is one start for all runs, or one for each. A start names some states, or lists them all.
    """
    if x0 is None:
        return np.full((runs, len(states)), np.nan)
    if isinstance(x0, Sequence) and any(isinstance(start, Mapping) for start in x0):
        parts = [read_starts(start or None, states, 1) for start in x0]
        values, labels = namespace(parts).concatenate(parts), None
    else:
        values, labels, _ = read_numbers(x0, "x0")
    xp = namespace(values)
    if unknown := [label for label in labels or () if label not in states]:
        raise ValueError(f"x0 names {unknown}, but the states are {states}.")
    if labels:
        values = xp.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
        values = values[..., np.array([(*labels, name).index(name) for name in states])]
    if values.size not in (len(states), runs * len(states)):
        raise ValueError(
            f"x0 has shape {values.shape}. Give one start for the states {states}, or one for "
            f"each of the {runs} runs. A dict may name only those that are known."
        )
    return xp.broadcast_to(values.reshape(-1, len(states)) + 0.0, (runs, len(states)))
