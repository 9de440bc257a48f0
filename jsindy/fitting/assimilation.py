"""A model's states along a record, and what `estimate` and `refine` share with that."""

import warnings

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import HostArray, concrete, namespace, unless_traced
from jsindy.core import Model, Status, System, Verdict, number, primed, usable
from jsindy.data import Record, RunsLike, TableLike, TimesLike, by_row, read_starts, working_dtype
from jsindy.errors import FitError, FitWarning
from jsindy.estimation.paths.following import Followed, follow
from jsindy.estimation.paths.setting import Setting, setting
from jsindy.fitting import causes
from jsindy.forms.track import Track, check_size, track_of


class Assimilation(eqx.Module):
    """A model's states along a record. It is also the report of `estimate` and of `refine`.

    Attributes:
        states: A row for each row given, run after run. Lower derivatives follow the states.
        standard_errors: Of those states.
        noise: Each sensor's noise, as a standard deviation; NaN for a state that was not measured.
        outliers: Which values were set aside.
        undetermined: Which constants the data leave open, in the model's order.
        status: A `Status` code.
        verdict: How well the model's runs follow the record.

    Examples:
        >>> decay = js.Model.from_equations({"x": {"x": -1}}, js.library.identity())
        >>> js.assimilate(decay, np.exp(-np.arange(5.0)), 1.0).states.shape
        (5, 1)
    """

    states: Float[Array, "rows states"]
    standard_errors: Float[Array, "rows states"]
    noise: Float[Array, " states"]
    outliers: Bool[Array, "rows states"]
    undetermined: Bool[Array, " constants"]
    status: Int[Array, ""]
    verdict: Verdict
    system: System = eqx.field(static=True)

    def __str__(self) -> str:
        if np.ndim(self.status):
            return f"{np.shape(self.status)} reports. Index them to see one."
        figures = zip(self.system.states, np.asarray(self.noise), strict=True)
        noise = (f"{name} {'not measured' if np.isnan(s) else number(s, 2)}" for name, s in figures)
        lines = [f"Noise: {', '.join(noise)}", *causes.summary(self.verdict, self.system.states)]
        lines += causes.set_aside(self.outliers)
        return "\n".join([*lines, *causes.undetermined(self.undetermined, self.system)])


@unless_traced
def _refuse_few_values(values: HostArray, starts: HostArray, fitted: int) -> None:
    count, unknowns = np.isfinite(values).sum(), fitted + np.isnan(starts).sum()
    if count <= unknowns:
        raise ValueError(
            f"x has {count} values that are not missing, for {unknowns} unknown constants and "
            "starts. That leaves none to show the noise. Give starts in x0, or measure more."
        )


def on_track(
    model: Model,
    record: Record,
    free: np.ndarray,
    x0: TableLike | None = None,
    varying: tuple[str, ...] = (),
    shot: int | None = None,
    fitting: bool = True,
) -> tuple[Setting, Track]:
    """One real model of an ODE or a map, set on a record.

    `free` marks the coefficients to fit, and `fitting` says whether the constants are fitted.
    """
    system = model.system
    complex_ = jnp.iscomplexobj(model.coefficients) or record.dtype.kind == "c"
    if model.shape or complex_ or system.kind not in ("ode", "map"):
        raise ValueError(
            "Expected one real model of an ODE or a map, and real data. "
            "Aggregate an ensemble first."
        )
    record = record._replace(dtype=working_dtype(record.dtype, model.coefficients.dtype))
    states = primed(system.states, system.order)
    check_size(record, len(states) + len(varying), int(free.sum()) + len(system.constants))
    track, known = track_of(record, shot), read_starts(x0, states, len(record.lengths))
    _refuse_few_values(track.values, known, int(free.sum()) + len(system.constants) * fitting)
    opens = np.isin(
        track.rows, np.cumsum([0, *record.lengths[:-1]]) + [run.rows[0] for run in record.whole]
    )
    starts = namespace(known).where(opens[:, None], known[track.run], np.nan)
    hidden = not concrete(track.values) or bool(
        np.isnan(np.asarray(track.values)).all(axis=0).any()
    )
    return setting(*lax.stop_gradient((model, track, starts)), free, varying, hidden), track


def report(system: System, record: Record, track: Track, found: Followed) -> Assimilation:
    rows, count, path = np.asarray(track.rows), sum(record.lengths), found.outcome
    return Assimilation(
        by_row(path.states, rows, count, np.nan),
        by_row(path.errors, rows, count, np.nan),
        found.runs.noise,
        by_row(path.outliers, rows, count, False),
        found.undetermined,
        found.status,
        found.runs.verdict,
        system,
    )


@unless_traced
def announce_path(found: Assimilation) -> None:
    """Raise if the result is unusable, and warn if it stands with a caveat."""
    status, system = Status(int(found.status)), found.system
    if not usable(status):
        raise FitError(
            "The equations blow up, are not finite, or are too fast to follow from one sample to "
            "the next. Check their terms' domains, and start from better values."
        )
    open_ones = causes.undetermined(found.undetermined, system)
    findings = causes.explain(found.verdict, system, np.zeros(len(system.states), bool))
    if status:
        message = " ".join([*open_ones, findings]).strip()
        unsettled = "The fit had not settled when it stopped. Start from better values."
        warnings.warn(message or unsettled, FitWarning, stacklevel=4)


def along(model: Model, record: Record, x0: TableLike | None = None) -> tuple[Track, Followed]:
    """The model as it is. A constant that differs by run is found anew for each."""
    varying = tuple(name for name, value in model.constants.items() if np.ndim(value))
    free = np.zeros(model.system.shape, bool)
    given, track = on_track(model, record, free, x0, varying, fitting=False)
    return track, follow(given, track, len(record.lengths))


def assimilate(
    model: Model,
    x: RunsLike,
    t: TimesLike = 1.0,
    *,
    u: RunsLike | None = None,
    x0: TableLike | None = None,
) -> Assimilation:
    """Every state of a model, at every row of a record, with its standard error.

    It minimises Σ‖(xₖ − zₖ)/σ‖² + Σ‖(zₖ₊₁ − flow(zₖ))/(q√Δₖ)‖² over the path z. The sensors' noise
    σ and the equations' error q are estimated from the record. The model is not changed.

    Args:
        model: One real model of an ODE or a map.
        x: (time, state), or a list of runs. NaN marks a missing value, and rows of NaN at the end
            are forecast. A state with no column is hidden: a bare array holds the first states.
        t: The times or the step, or a list of them.
        u: Inputs, laid out as `x`.
        x0: What is known of the states at the first time, as `{state: value}`, or a list of those.

    Returns:
        An `Assimilation`, whose states are (rows, states).

    Examples:
        >>> decay = js.Model.from_equations({"x": {"x": -1}}, js.library.identity())
        >>> x = np.append(np.exp(-np.arange(0, 2, 0.5)), np.nan)
        >>> print(f"{js.assimilate(decay, x, 0.5).states[-1, 0]:.3f}")  # exp(-2)
        0.135
    """
    record = model.system.read(x, t, u, partial=True)
    found = report(model.system, record, *along(model, record, x0))
    announce_path(found)
    return found
