"""The weak form of an ODE: integrate against test functions, and never difference the noise."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jsindy.data import Record, read_record
from jsindy.forms.observations import Observations, observe, row_counts, weak_windows
from jsindy.forms.operators import Windows
from jsindy.forms.rows import check_inputs_are_free, describe_system, run_groups
from jsindy.library import LibraryLike, Terms
from jsindy.linalg import peaks
from jsindy.padding import cut
from jsindy.problem import Problem
from jsindy.system import System
from jsindy.tracing import compiled, concrete

_WIDER = 4  # Unwhitened rows must average the noise away themselves.


class WeakProblem(Problem):
    """Weak rows, with the samples behind them so that they can be whitened."""

    observations: Observations = eqx.field(kw_only=True)

    def for_whitening(self) -> "WeakProblem":
        """With its samples and rows padded, where that saves compiling."""
        seen = self.observations.padded() if concrete(self) else self.observations
        if seen is self.observations:
            return self.as_rows()
        return self.filled(seen.windows.count).replace(observations=seen)


def weak(
    x: Any,
    t: Any,
    library: LibraryLike | None = None,
    *,
    u: Any = None,
    parameters: Mapping[str, Any] | None = None,
    order: int = 1,
    cell: int | None = None,
    names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
) -> WeakProblem:
    """The regression ∫φ x' = ∫φ Θ(x, u) ξ, with a row for each B-spline φ.

    Integration by parts moves the derivative onto φ. Isolated outliers are replaced first. The
    arguments are those of `ode`, and:

    Args:
        cell: The samples between knots of the splines that resolve the motion. By default it is
            chosen from the data, which must then be concrete. The rows' splines are four times as
            wide, if the record is long enough.
    """
    record = read_record(x, t, u=u, parameters=parameters, names=names, input_names=input_names)
    record = long_enough(record, order)
    return weak_problem(record, describe_system(record, library, "ode", order), cell)


def samples_needed(order: int) -> int:
    return order + 3


def long_enough(record: Record, order: int) -> Record:
    return record.at_least(samples_needed(order), "the weak form")


def weak_problem(record: Record, system: System, cell: int | None) -> WeakProblem:
    """The rows for a checked record. For a map they are its steps."""
    if cell is not None and (cell < 1 or cell != int(cell)):
        raise ValueError(f"cell is a number of samples, from 1 up, not {cell}.")
    seen = observe(record, system, cell and int(cell))
    check_inputs_are_free(record, seen.noise if system.kind == "ode" else 0.0)
    windows, groups, cell = seen.windows, seen.groups, seen.cell
    width = min(_WIDER * seen.cell, len(seen.x) // max(30, 4 * len(system.terms)))
    counts = row_counts(record, max(width, seen.cell), system.order)
    if system.kind == "ode" and width > seen.cell:
        windows, groups = weak_windows(record, width, system.order), run_groups(record, counts)[0]
        cell = width
    longer, count = seen.padded(), windows.count
    if longer is not seen:
        windows = windows.filled(longer.most_splines(cell), cell)
    features, targets, magnitudes = _rows(system.terms, longer, windows, system.order)
    return WeakProblem(
        cut(features, count),
        cut(targets, count),
        system,
        groups=groups,  # pyright: ignore
        runs=run_groups(record, counts)[1],
        magnitudes=magnitudes,
        observations=seen,
    ).as_made()


@compiled
def _rows(terms: Terms, seen: Observations, windows: Windows, order: int) -> tuple[Array, ...]:
    values = jnp.hstack([seen.x, seen.u])
    if order > 1:
        values = seen.variables(seen.x).at[:, : seen.x.shape[1]].set(seen.x)
    features, targets = windows.apply(0, terms(values)), seen.left_side(windows, seen.x)
    return features[: windows.count], targets[: windows.count], peaks(values)
