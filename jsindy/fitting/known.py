"""Fit the constants in equations that the user writes."""

from collections.abc import Iterable, Mapping, Sequence

import jax
import numpy as np
from jax import lax
from jaxtyping import ArrayLike

from jsindy._numerics import on_host
from jsindy.core import Model, form_states, written_model
from jsindy.data import (
    RunsLike,
    TableLike,
    TimesLike,
    in_order,
    measured_states,
    read_record,
    with_states,
)
from jsindy.estimation.paths.constants import best_fit
from jsindy.estimation.paths.following import follow
from jsindy.fitting.assimilation import Assimilation, announce_path, on_track, report
from jsindy.forms.route import holdings
from jsindy.library.terms import Form


def estimate(
    form: Form,
    constants: Mapping[str, ArrayLike],
    x: RunsLike,
    t: TimesLike,
    *,
    u: RunsLike | None = None,
    x0: TableLike | None = None,
    varying: Iterable[str] = (),
    names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
) -> Model[Assimilation]:
    """Fit the constants of equations whose form you know.

    It minimises Σ‖(xₖ − z(tₖ))/σ‖² over the constants and the starts of the runs z, and estimates
    each sensor's noise σ. It starts from the guesses, and from others up to ten times off them.

    Args:
        form: `form(s, p)` gives `{state: rate}`. It reads states, inputs and the time as `s.x`,
            `s.u` and `s.t`, and constants as `p.k`.
        constants: A guess for each, by name.
        x: (time, state), or a list of runs. NaN marks a missing value. A state with no column is
            hidden: columns with no names are the form's first states.
        t: The times or the step, or a list of them.
        u: Inputs, laid out as `x`.
        x0: What is known of the states at the first time, as `{state: value}`, or a list of
            those, one a run. The other starts are estimated.
        varying: The constants that differ by run. They are drawn toward their common mean.
        names: The columns' names; by default a DataFrame's.
        input_names: The inputs' names; by default a DataFrame's, or u0, u1 and so on.

    Returns:
        The model, with its `constants` and `constant_errors`. Its report is an `Assimilation`.
        A constant that the data cannot determine has an infinite error, and is named in a warning.

    Examples:
        >>> t = np.linspace(0, 2, 10)
        >>> model = js.estimate(lambda s, p: {"x": -p.k * s.x}, {"k": 10}, np.exp(-t), t)
        >>> print(f"{model.constants['k']:.3f}")
        1.000
    """
    if names is None:
        names = measured_states(x, t, form_states(form, constants))
        x = in_order(x, names)
    record = read_record(x, t, u=u, names=names, input_names=input_names)
    guess = written_model(form, constants, record.states, record.inputs, record.time_unit)
    system, runs = guess.system, len(record.lengths)
    varying = (varying,) if isinstance(varying, str) else tuple(varying)
    if unknown := [name for name in varying if name not in system.constants]:
        raise ValueError(f"{unknown} cannot vary by run; the constants are {system.constants}.")
    if varying and runs < 2:
        raise ValueError("A constant can differ by run only if there are several runs.")
    record = system.complete(with_states(record, system.states))

    fits = []
    for system in holdings(guess.system, record):
        model = guess.replace(system=system)
        given, track = on_track(model, record, np.zeros(system.shape, bool), x0, varying)
        fits.append((best_fit(given, lax.stop_gradient(track)), given, track, model))
    exact, given, track, model = min(fits, key=lambda fit: fit[0].score)
    found = follow(given, track, runs, exact if system.constants else None)
    path = report(model.system, record, track, found)
    announce_path(path)

    def by_name(table: jax.Array) -> dict[str, jax.Array]:
        return {
            name: on_host(
                lambda rows, i=i, name=name: rows[i] if name in varying else rows[i, 0], table
            )
            for i, name in enumerate(system.constants)
        }

    return model.replace(
        coefficients=found.coefficients,
        status=found.status,
        rows=found.outcome.samples,
        magnitudes=found.outcome.magnitudes,
        report=path,
        constants=by_name(found.constants),
        constant_errors=by_name(found.constant_errors),
    )
