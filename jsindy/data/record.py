"""Runs of states, times and inputs, checked and cut into unbroken segments."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array

from jsindy._numerics import HostArray, concrete, namespace, on_host, unless_traced
from jsindy.data.containers import unpack
from jsindy.data.inputs import check_time_is_resolved
from jsindy.data.tables import Table, read_numbers, read_table, stack_names, working_dtype
from jsindy.data.times import gaps, read_clock, time_order


class Segment(NamedTuple):
    """Samples in time order, with no gap among them."""

    x: HostArray  # (time, state)
    t: HostArray
    u: HostArray  # (time, input), perhaps with no columns
    x_dot: HostArray  # (time, state), or no columns
    run: int
    rows: np.ndarray  # where the samples stand in the user's table

    def take(self, rows: slice | np.ndarray) -> "Segment":
        x, t, u, x_dot, run, places = self
        return Segment(x[rows], t[rows], u[rows], x_dot[rows], run, places[rows])


class Record(NamedTuple):
    segments: tuple[Segment, ...]
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    time_unit: str | None
    dtype: np.dtype
    lengths: tuple[int, ...]  # of the runs as given
    whole: tuple[Segment, ...] = ()  # each run in time order, with its gaps and missing values
    origins: tuple[HostArray, ...] = ()  # each run's first time as given, from which `t` counts

    @property
    def times(self) -> list[HostArray]:
        return [segment.t for segment in self.segments]

    def with_time(self) -> "Record":
        """With the time as it was given as a last column of `u`, unless it is there already."""

        def timed(part: Segment) -> Segment:
            if part.u.shape[1] > len(self.inputs):
                return part
            times = part.t + self.origins[part.run]
            if len(times):
                check_time_is_resolved(times, self.dtype)
            return part._replace(u=namespace(part.u, times).column_stack([part.u, times]))

        segments, whole = (tuple(map(timed, parts)) for parts in (self.segments, self.whole))
        return self._replace(segments=segments, whole=whole)

    def at_least(self, samples: int, purpose: str) -> "Record":
        """Without the scraps between gaps that are too short. A whole run that is raises."""
        for run, length in enumerate(self.lengths):
            if length < samples:
                raise ValueError(f"Run {run} has {length} samples, but {purpose} needs {samples}.")
        kept = tuple(segment for segment in self.segments if len(segment.t) >= samples)
        if not kept:
            raise ValueError(
                f"No stretch between missing values has the {samples} samples that {purpose} needs."
            )
        return self._replace(segments=kept)

    def steps_only(self) -> "Record":
        """For a map: cut wherever a row is missing."""
        pieces = tuple(
            part.take(rows)
            for part in self.segments
            for breaks in [np.flatnonzero(np.abs(np.diff(part.rows)) > 1) + 1]
            for rows in np.split(np.arange(len(part.rows)), breaks)
        )
        return self._replace(segments=pieces).at_least(2, "a step")


def by_row(values: Array, rows: np.ndarray, count: int, unused: object) -> Array:
    """Values at the places `rows`, or −1 for none, laid out as the `count` rows that were given."""
    sample = np.full(count + 1, -1)
    sample[rows] = np.arange(len(rows))
    sample = sample[:-1]
    return on_host(lambda x: namespace(x).where(sample[:, None] >= 0, x[sample], unused), values)


def read_record(
    x: object,
    t: object,
    *,
    u: object = None,
    x_dot: object = None,
    parameters: object = None,
    names: Iterable[str] | None = None,
    input_names: Iterable[str] | None = None,
) -> Record:
    """Check the data of a call. See the manual's page on data for what is accepted."""
    t = t if isinstance(t, list | tuple) else unpack(t).values
    many = holds_runs(x, t)
    tables = _read_runs(x, "x", many)
    states, xs = stack_names(tables, names, "x", "x")
    lengths = tuple(len(run) for run in xs)
    clocks = list(map(read_clock, _times_by_run(t, lengths, many), lengths))
    for run, clock in zip(xs, clocks, strict=True):
        _check_layout(run.shape, len(clock.times), sum(lengths))
    inputs, us = _companion(u, "u", lengths, many, input_names)
    _, rates = _companion(x_dot, "x_dot", lengths, many, states)
    if parameters is not None:
        inputs, us = _with_parameters(parameters, inputs, us)
    whole = tuple(
        _in_time_order(Segment(x_run, clock.times, u_run, rate, run, np.arange(len(x_run))))
        for run, (x_run, clock, u_run, rate) in enumerate(zip(xs, clocks, us, rates, strict=True))
    )
    segments = tuple(part for run in whole for part in _unbroken(run))
    dtype = working_dtype(*(table.dtype for table in tables))
    origins = tuple(clock.origin for clock in clocks)
    return Record(segments, states, inputs, clocks[0].unit, dtype, lengths, whole, origins)


def _read_runs(data: Any, what: str, many: bool) -> list[Table]:
    return [read_table(run, what) for run in (data if many else [data])]


def holds_runs(x: Any, t: Any) -> bool:
    if not isinstance(x, list | tuple):
        return getattr(x, "ndim", 0) == 3
    if not x:
        return False
    first = unpack(x[0])
    if first.values.ndim != 1 or isinstance(x[0], Mapping):
        return first.values.ndim > 1
    if isinstance(t, list | tuple) and t and unpack(t[0]).values.ndim == 1:
        return True
    if isinstance(x[0], list | tuple):
        return False
    # Vectors may be the runs of one state, or the rows of one run.
    if np.ndim(t) == 1 and len(t) == len(x) != len(x[0]):
        return len({len(run) for run in x}) > 1 or len(x) < len(x[0])
    if np.ndim(t) == 0 and len(x) > len(x[0]) and len({len(run) for run in x}) == 1:
        raise ValueError(
            f"x is a list of {len(x)} vectors of length {len(x[0])}. If they are the rows of one "
            "run, give np.stack(x). If they are runs of one state, give each as a column."
        )
    return True


def _times_by_run(t: Any, lengths: tuple[int, ...], many: bool) -> list[Any]:
    runs = len(lengths)
    if many and (isinstance(t, list | tuple) or np.ndim(t) > 0):
        vectors = unpack(next(iter(t))).values.size > 1
        if vectors and len(t) != runs:
            raise ValueError(f"x has {runs} runs, but t has {len(t)}.")
        if vectors or (len(t) == runs and set(lengths) != {runs}):
            return list(t)
    return [t] * runs


def _check_layout(shape: tuple[int, int], times: int, all_samples: int) -> None:
    turned = f" It must be (time, state): if it is (state, time), as {shape} suggests, give x.T."
    if times != shape[0]:
        hint = turned if times == shape[1] else ""
        raise ValueError(f"x has shape {shape}, but there are {times} times.{hint}")
    if all_samples < shape[1]:
        raise ValueError(f"x has {all_samples} samples of {shape[1]} states." + turned)


def _companion(
    data: Any, what: str, lengths: tuple[int, ...], many: bool, names: Any
) -> tuple[tuple[str, ...], list[HostArray]]:
    """A table that goes with x, row for row."""
    if data is None:
        return (), [np.zeros((length, 0)) for length in lengths]
    if many and len(data) != len(lengths):
        raise ValueError(f"x has {len(lengths)} runs, so {what} must be a list of as many.")
    tables = _read_runs(data, what, many)
    # A rate's column may carry its state's name, or that with a prime.
    primes = {f"{name}'" for name in names} if what == "x_dot" else None
    for run, (table, length) in enumerate(zip(tables, lengths, strict=True)):
        if table.labels and set(table.labels) == primes:
            tables[run] = table._replace(labels=tuple(label[:-1] for label in table.labels))
        if len(table.values) != length:
            raise ValueError(f"{what} has {len(table.values)} rows for {length} times.")
    return stack_names(tables, names, "u", what)


def _with_parameters(
    parameters: object, inputs: tuple[str, ...], us: list[HostArray]
) -> tuple[tuple[str, ...], list[HostArray]]:
    """A parameter is an input that holds one value through each run."""
    for name, values in parameters.items() if isinstance(parameters, Mapping) else ():
        if unpack(values).values.shape[:1] != (len(us),):
            raise ValueError(f"Parameter {name!r} needs one value for each of {len(us)} runs.")
    table, names, _ = read_numbers(parameters, "parameters")
    if names is None or table.size != len(us) * len(names):
        raise ValueError(f"parameters needs named columns, and a row for each of {len(us)} runs.")
    xp, table = namespace(table, us), table.reshape(len(us), -1).astype(float)
    _refuse_missing_parameter(table, names)
    us = [xp.hstack([u, xp.tile(row, (len(u), 1))]) for u, row in zip(us, table, strict=True)]
    return (*inputs, *names), us


@unless_traced
def _refuse_missing_parameter(table: np.ndarray, names: tuple[str, ...]) -> None:
    if np.isnan(table).any():
        run, column = np.argwhere(np.isnan(table))[0]
        raise ValueError(f"Parameter {names[column]!r} is missing for run {run}.")


def _in_time_order(run: Segment) -> Segment:
    order = time_order(run.t) if concrete(run.t) else None
    return run if order is None else run.take(order)


def _unbroken(run: Segment) -> Iterator[Segment]:
    timed = concrete(run.t)
    known = np.ones(len(run.t), bool)
    for table in filter(concrete, (run.x, run.u, run.x_dot)):
        if np.isnan(table).any():
            known &= ~np.isnan(table).any(axis=1)
    if not known.all():
        run = run.take(known)
    # A few missing rows leave an uneven step, which stencils allow for. Many leave a gap.
    cuts = gaps(run.t if timed else np.flatnonzero(known).astype(float))
    edges = [0, *(np.flatnonzero(cuts) + 1), len(run.t)]
    return (run.take(slice(*ends)) for ends in itertools.pairwise(edges))
