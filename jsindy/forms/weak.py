"""The weak form of an ODE: integrate against test functions, and never difference the noise."""

from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jsindy._numerics import cut, peaks
from jsindy.core import Problem, System, kernel
from jsindy.data import (
    Record,
    RunsLike,
    TableLike,
    TimesLike,
    read_record,
    with_partial_rows,
)
from jsindy.forms.formulation import Formulation
from jsindy.forms.observations import Observations, finest_cell, observe, row_counts, weak_windows
from jsindy.forms.operators import Windows
from jsindy.forms.rounding import rounded
from jsindy.forms.route import can_follow, followed, needs_track
from jsindy.forms.rows import check_inputs_are_free, describe_system, run_groups
from jsindy.forms.track import Tracked
from jsindy.library import LibraryLike

_WIDER = 4  # Unwhitened rows must average the noise away themselves.


class WeakProblem(Formulation):
    """Weak rows, with the samples behind them.

    Attributes:
        observations: The samples, perhaps on a rounded length.
        tests: How many of their test functions are real.
    """

    observations: Observations = eqx.field(kw_only=True, repr=False)
    tests: int = eqx.field(kw_only=True, static=True)

    def parts(self) -> tuple[Problem, Observations]:
        """What the estimator takes: the rows and the samples, on lengths that go together."""
        seen = self.observations
        return self.filled(
            seen.windows.count
        ) if seen.windows.count > self.tests else self.rows(), seen


def weak(
    x: RunsLike,
    t: TimesLike,
    library: LibraryLike | None = None,
    *,
    u: RunsLike | None = None,
    parameters: TableLike | None = None,
    order: int = 1,
    cell: int | None = None,
    names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
) -> WeakProblem | Tracked:
    """The regression ∫φ x' = ∫φ Θ(x, u) ξ, with a row for each B-spline φ.

    Integration by parts moves the derivative onto φ. Isolated outliers are replaced first. The
    arguments are those of `ode`, and:

    Args:
        cell: The samples between knots of the splines that resolve the motion. By default it is
            chosen from the data, which must then be concrete. The rows' splines are four times as
            wide, if the record is long enough. With 0, a fit with no solver follows the samples
            themselves, as it does by default on a short, patchy or coarse record.

    Returns:
        The rows, with the samples behind them. `.rows()` leaves those out.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> print(js.fit(js.weak(np.exp(-t), t), js.STLSQ(0.1)))
        x0' = -1.000 x0
    """
    record = read_record(x, t, u=u, parameters=parameters, names=names, input_names=input_names)
    system = describe_system(record, library, "ode", order)
    if not follows_track(record, system, cell):
        return weak_problem(long_enough(record, order), system, cell)
    stretches = [part for part in record.segments if len(part.t) >= samples_needed(order)]
    rows = None
    if 2 * sum(len(part.t) for part in stretches) > sum(record.lengths):
        cell = finest_cell(sum(record.lengths), len(system.terms))
        rows = weak_problem(record._replace(segments=tuple(stretches)), system, cell).rows()
    return followed(record, system, rows)


def follows_track(record: Record, system: System, cell: int | None) -> bool:
    """Whether a fit with no solver leaves the weak rows for the estimator for trajectories."""
    if cell is not None:
        return cell == 0
    return can_follow(record, system) and needs_track(record, samples_needed(system.order))


def samples_needed(order: int) -> int:
    return order + 3


def long_enough(record: Record, order: int) -> Record:
    return with_partial_rows(record).at_least(samples_needed(order), "the weak form")


def weak_problem(record: Record, system: System, cell: int | None) -> WeakProblem:
    """The rows for a checked record. For a map they are its steps."""
    if cell is not None and (cell < 1 or cell != int(cell)):
        raise ValueError(f"cell is a number of samples, from 0 up, not {cell}.")
    seen = observe(system.complete(record), system, cell and int(cell))
    check_inputs_are_free(record, seen.noise if system.kind == "ode" else 0.0)
    windows, groups, cell = seen.windows, seen.groups, seen.cell
    width = min(_WIDER * seen.cell, len(seen.x) // max(30, 4 * len(system.terms)))
    counts = row_counts(record, max(width, seen.cell), system.order)
    if system.kind == "ode" and width > seen.cell:
        windows, groups = weak_windows(record, width, system.order), run_groups(record, counts)[0]
        cell = width
    tests, count, runs = seen.windows.count, windows.count, run_groups(record, counts)[1]
    seen, windows = rounded(seen, windows, cell)
    features, targets, magnitudes = _rows(system, seen, windows)
    tables = cut(features, count), cut(targets, count)
    rows = Problem(*tables, system, groups=groups, runs=runs, magnitudes=magnitudes)
    return WeakProblem.of(rows, observations=seen, tests=tests)


@kernel
def _rows(system: System, seen: Observations, windows: Windows) -> tuple[Array, ...]:
    values = jnp.hstack([seen.x, seen.u])
    if system.order > 1:
        values = seen.variables(seen.x).at[:, : seen.x.shape[1]].set(seen.x)
    features, targets = windows.apply(0, system.terms(values)), seen.left_side(windows, seen.x)
    return features[: windows.count], targets[: windows.count], peaks(values)
