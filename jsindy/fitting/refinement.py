"""Polish a model's coefficients against the trajectories themselves."""

import numpy as np
from jax import lax

from jsindy._numerics import concrete
from jsindy.core import Model, dense
from jsindy.data import RunsLike, TimesLike
from jsindy.estimation.paths.constants import best_fit
from jsindy.estimation.paths.following import follow
from jsindy.fitting.assimilation import Assimilation, announce_path, on_track, report


def refine(
    model: Model,
    x: RunsLike,
    t: TimesLike = 1.0,
    *,
    u: RunsLike | None = None,
    shot: int | None = None,
) -> Model[Assimilation]:
    """Fit the model's coefficients to the samples themselves, keeping its terms and constraints.

    It minimises Σ‖(xₖ − z(tₖ))/σ‖² over the coefficients and the model's runs z. The runs start
    loosely tied to the equations, and are tightened by steps, so chaos cannot defeat it. A
    coefficient that would cross its known sign becomes zero.

    Args:
        model: One concrete model of real coefficients.
        x: (time, state), or a list of runs. NaN marks a missing value.
        t: The times or the step, or a list of them.
        u: Inputs, laid out as `x`.
        shot: Let the runs start afresh after this many samples, as for a record that drifts.

    Returns:
        The model with new coefficients, standard errors and status, and an `Assimilation` as its
        report.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> rough = js.Model.from_equations({"x": {"x": -0.7}}, js.library.identity())
        >>> print(js.refine(rough, np.exp(-t), t))
        x' = -1.000 x
    """
    system, model = model.system, model.replace(offered=None, report=None)
    system.refuse_constants("refine", "Fit it again with `js.estimate`.")
    if model.shape or not concrete(model):
        raise ValueError("refine takes one concrete, real model. Aggregate an ensemble first.")
    record, signs = system.read(x, t, u, partial=True), dense(system.prior.signs, system.shape)
    if signs.any() and not concrete(x):
        raise ValueError("A model with known signs can be refined only on concrete data.")
    while True:
        old = np.asarray(model.coefficients)
        free = (old != 0) & ~system.prior.is_fixed(system.shape)
        given, track = on_track(model, record, free, shot=shot)
        exact = best_fit(given, lax.stop_gradient(track)) if free.any() else None
        found = follow(given, track, len(record.lengths), exact)
        if not signs.any() or not ((new := np.asarray(found.coefficients)) * signs < 0).any():
            break
        model = model.replace(coefficients=_first_crossing(old, new, signs))
    path = report(system, record, track, found)
    announce_path(path)
    tables = {"coefficients": found.coefficients, "standard_errors": found.standard_errors}
    return model.replace(**tables, status=found.status, rows=found.outcome.samples, report=path)


def _first_crossing(old: np.ndarray, new: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The way from old to new, as far as the first coefficient reaches zero against its sign."""
    reach = np.divide(old, old - new, out=np.ones_like(old), where=new * signs < 0)
    return np.where(reach == reach.min(), 0, old + reach.min() * (new - old))
