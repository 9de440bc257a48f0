"""Formulations with one row a sample: differential equations and maps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jsindy.data import Record, read_record
from jsindy.derivatives import FiniteDifference, as_derivative
from jsindy.forms.rows import check_inputs_are_free, describe_system, sample_rows
from jsindy.library import LibraryLike
from jsindy.problem import Problem
from jsindy.system import System
from jsindy.tracing import namespace


def ode(
    x: Any,
    t: Any,
    library: LibraryLike | None = None,
    *,
    derivative: Callable[[Any, Any], Any] | None = None,
    x_dot: Any = None,
    u: Any = None,
    parameters: Mapping[str, Any] | None = None,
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
    """
    record = read_record(
        x, t, u=u, x_dot=x_dot, parameters=parameters, names=names, input_names=input_names
    )
    system = describe_system(record, library, "ode", order)
    check_inputs_are_free(record)
    return ode_problem(record, system, derivative)


def ode_problem(
    record: Record, system: System, derivative: Callable[[Any, Any], Any] | None
) -> Problem:
    method = as_derivative(FiniteDifference() if derivative is None else derivative)
    given = any(segment.x_dot.size for segment in record.segments)
    missing = system.order - given
    if derivative is not None and not missing:
        raise ValueError("Give `derivative` or `x_dot`, not both.")
    record = record.at_least(method.samples_needed(missing) if missing else 1, "the derivative")
    values, targets = [], []
    for segment in record.segments:
        known = [segment.x, segment.x_dot] if given else [segment.x]
        jet = known[:-1] + method.jet(known[-1], segment.t, missing) if missing else known
        values.append(namespace(jet, segment.u).hstack([*jet[:-1], segment.u]))
        targets.append(jet[-1])
    return sample_rows(
        record, system, values, targets, missing > 0, derivative is None and not given
    )


def steps_only(record: Record) -> Record:
    """A map's record, cut wherever a row is missing."""
    pieces = tuple(
        segment.take(rows)
        for segment in record.segments
        for rows in np.split(
            np.arange(len(segment.rows)), np.flatnonzero(np.abs(np.diff(segment.rows)) > 1) + 1
        )
    )
    return record._replace(segments=pieces).at_least(2, "a step")


def discrete(
    x: Any,
    library: LibraryLike | None = None,
    *,
    u: Any = None,
    parameters: Mapping[str, Any] | None = None,
    names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
) -> Problem:
    """The regression of each state on the one before: x[k+1] = Θ(x[k], u[k])ξ.

    The arguments are those of `ode`. The last row of `u` is not used.
    """
    record = read_record(x, 1.0, u=u, parameters=parameters, names=names, input_names=input_names)
    record = steps_only(record)
    check_inputs_are_free(record)
    return map_problem(record, describe_system(record, library, "map"))


def map_problem(record: Record, system: System) -> Problem:
    return sample_rows(
        record,
        system,
        [namespace(part.x, part.u).hstack([part.x, part.u])[:-1] for part in record.segments],
        [part.x[1:] for part in record.segments],
        differenced=False,
        plain=True,
    )
