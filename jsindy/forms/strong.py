"""Formulations with one row a sample: differential equations and maps."""

import itertools
from collections.abc import Callable, Sequence
from typing import Self

import equinox as eqx
import numpy as np
from jaxtyping import ArrayLike

from jsindy._numerics import HostArray, namespace
from jsindy.core import Problem, System
from jsindy.data import Record, RunsLike, Segment, TableLike, TimesLike, read_record
from jsindy.derivatives import FiniteDifference, as_derivative
from jsindy.forms.formulation import Formulation
from jsindy.forms.observations import finest_cell
from jsindy.forms.route import followed
from jsindy.forms.rows import check_inputs_are_free, describe_system, sample_rows
from jsindy.forms.track import Tracked
from jsindy.forms.weak import WeakProblem, follows_track, samples_needed, weak_problem
from jsindy.library import LibraryLike


class Sampled(Formulation):
    """Default differences or a map's steps, with their record's segments end to end."""

    samples: tuple[HostArray, ...] = eqx.field(kw_only=True, repr=False)  # x, t and u
    layout: tuple[tuple[int, int], ...] = eqx.field(kw_only=True, static=True)  # lengths and runs

    @classmethod
    def holding(cls, record: Record, rows: Problem) -> Self:
        columns = list(zip(*record.segments, strict=True))[:3]
        samples = tuple(namespace(parts).concatenate(parts) for parts in columns)
        layout = tuple((len(part.t), part.run) for part in record.segments)
        return cls.of(rows, samples=samples, layout=layout)

    def _record(self) -> Record:
        x, t, u = (namespace(table).asarray(table) for table in self.samples)
        runs, system = np.repeat(*np.transpose(self.layout)[::-1]), self.system
        rows = np.arange(len(t)) - np.searchsorted(runs, runs)
        every = Segment(x, t, u, np.zeros((len(t), 0)), 0, rows)
        ends = itertools.accumulate(length for length, _ in self.layout)
        segments = tuple(
            every.take(slice(end - length, end))._replace(run=run)
            for end, (length, run) in zip(ends, self.layout, strict=True)
        )
        lengths = tuple(map(int, np.bincount(runs)))
        whole = tuple(
            every.take(slice(end - lengths[run], end))._replace(run=run)
            for run, end in enumerate(itertools.accumulate(lengths))
        )
        names = system.states, system.inputs, system.time_unit
        return Record(segments, *names, self.features.dtype, lengths, whole)

    def weak_form(self) -> WeakProblem | Tracked | None:
        record, system = self._record(), self.system
        if follows_track(record, system, None):
            return followed(record, system, self.rows())
        kept = tuple(
            part for part in record.segments if len(part.t) >= samples_needed(system.order)
        )
        count = sum(len(part.t) for part in kept)
        if count < 0.9 * sum(record.lengths):
            return None
        # The cell follows from the shapes alone, so that jit and vmap change no result.
        cell = finest_cell(count, len(system.terms))
        return weak_problem(record._replace(segments=kept), system, cell)


def ode(
    x: RunsLike,
    t: TimesLike,
    library: LibraryLike | None = None,
    *,
    derivative: Callable[..., ArrayLike] | None = None,
    x_dot: RunsLike | None = None,
    u: RunsLike | None = None,
    parameters: TableLike | None = None,
    order: int = 1,
    names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
) -> Problem:
    """The regression of estimated derivatives on a library: x' = Θ(x, u)ξ.

    Args:
        x: (time, state), or a list of such arrays or DataFrames, one a run.
        t: The times or the step, or a list of them.
        library: The candidate terms; quadratic polynomials by default.
        derivative: A method from `jsindy.derivatives`, or any callable `(x, t)`. It sees one
            unbroken stretch at a time. By default the rows hold second-order differences, and a
            fit with no solver takes the weak form of the samples instead.
        x_dot: Your own first derivatives, laid out as `x`.
        u: Inputs, laid out as `x`.
        parameters: Values that differ between runs, as `{name: one value a run}`. They become
            inputs.
        order: The derivative on the left. The library also sees those below it, as x', x''.
        names: The states' names; by default a DataFrame's, or x0, x1 and so on.
        input_names: The inputs' names; by default a DataFrame's, or u0, u1 and so on.

    Returns:
        The rows, one for each sample, with the samples behind them. `.rows()` leaves those out.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.fit(js.ode(np.exp(-t), t), js.STLSQ(0.1)))
        x0' = -1.000 x0
    """
    record = read_record(
        x, t, u=u, x_dot=x_dot, parameters=parameters, names=names, input_names=input_names
    )
    system = describe_system(record, library, "ode", order)
    check_inputs_are_free(record)
    return ode_problem(record, system, derivative)


def ode_problem(
    record: Record, system: System, derivative: Callable[..., ArrayLike] | None
) -> Problem:
    method = as_derivative(FiniteDifference() if derivative is None else derivative)
    given = any(segment.x_dot.size for segment in record.segments)
    missing = system.order - given
    if derivative is not None and not missing:
        raise ValueError("Give `derivative` or `x_dot`, not both.")
    record = system.complete(record)
    record = record.at_least(method.samples_needed(missing) if missing else 1, "the derivative")
    values, targets = [], []
    for segment in record.segments:
        known = [segment.x, segment.x_dot] if given else [segment.x]
        jet = known[:-1] + method.jet(known[-1], segment.t, missing) if missing else known
        values.append(namespace(jet, segment.u).hstack([*jet[:-1], segment.u]))
        targets.append(jet[-1])
    rows = sample_rows(record, system, values, targets).replace(differenced=missing > 0)
    return Sampled.holding(record, rows) if derivative is None and not given else rows


def discrete(
    x: RunsLike,
    library: LibraryLike | None = None,
    *,
    u: RunsLike | None = None,
    parameters: TableLike | None = None,
    names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
) -> Problem:
    """The regression of each state on the one before: x[k+1] = Θ(x[k], u[k])ξ.

    The arguments are those of `ode`. The last row of `u` is not used.

    Returns:
        The rows, one for each step, with the samples behind them.

    Examples:
        >>> print(js.fit(js.discrete(0.9 ** np.arange(30)), js.STLSQ(0.1)))
        x0[k+1] = 0.9000 x0
    """
    record = read_record(x, 1.0, u=u, parameters=parameters, names=names, input_names=input_names)
    record = record.steps_only()
    check_inputs_are_free(record)
    return map_problem(record, describe_system(record, library, "map"))


def map_problem(record: Record, system: System) -> Problem:
    record = system.complete(record)
    values = [namespace(part.x, part.u).hstack([part.x, part.u])[:-1] for part in record.segments]
    targets = [part.x[1:] for part in record.segments]
    return Sampled.holding(record, sample_rows(record, system, values, targets))
