"""Plots of states: samples, runs, bands and fields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import jax.numpy as jnp
import numpy as np

from jsindy._numerics import cut
from jsindy.core import Model
from jsindy.data import Record, RunsLike, TableLike, TimesLike, read_table
from jsindy.ensembles.forecasting import Forecast
from jsindy.ensembles.statistics import aggregate
from jsindy.estimation.judgement import try_model
from jsindy.estimation.trials.runs import Trial
from jsindy.fitting.assimilation import along
from jsindy.forms.track import reachable
from jsindy.forms.weak import follows_track
from jsindy.plot.axes import Panels, labelled, panels, plain
from jsindy.simulation.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes


type _Names = Sequence[str] | None
type _Data = TableLike | None


def _dots(ax: Axes, t: np.ndarray, values: np.ndarray, **style: Any) -> None:
    ax.plot(t, values, ".", markersize=2 if len(t) > 200 else 6, **style)


def _tried(model: Model, record: Record) -> tuple[Record, Trial]:
    """The model's runs along the record, by the estimator that suits it."""
    system = model.system
    if not model.ok or not (
        system.constants or not record.segments or follows_track(record, system, None)
    ):
        return try_model(model, record)
    track, found = along(model, record)
    count, runs = int(np.sum(track.real)), found.runs
    states = np.where(np.asarray(track.ahead)[:, None], np.nan, runs.states)
    trial = Trial(cut(jnp.asarray(states), count), cut(runs.first, count), runs.verdict)
    return record._replace(segments=reachable(record)), trial


def fit(
    model: Model,
    x: RunsLike,
    t: TimesLike = 1.0,
    ax: Axes | Iterable[Axes] | None = None,
    *,
    u: RunsLike | None = None,
) -> Panels:
    """The verdict on a model of an ODE or a map, as a panel for each state.

    Each has the samples, the short runs that the verdict rests on, and their residuals in a strip
    below. Its title gives the error and the limit. The record need not be the one that was fitted.
    Several runs are laid end to end, an ensemble is shown by its median, and a complex state by its
    real part.

    Args:
        model: From any fit, or from `Model.from_equations`.
        x: (time, state), or a list of runs.
        t: The times or the step, or a list of them.
        ax: Axes for each state.
        u: Inputs, laid out as `x`.

    Returns:
        A list of axes, one for each state, that also has their `figure`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.plot.fit(model, np.exp(-t), t)[0].get_title("left")
        'follows: error 0.0% of the spread, ...'
    """
    model = aggregate(model) if model.shape else model
    record, trial = _tried(model, model.system.read(x, t, u, partial=True))
    ends = np.zeros(len(record.lengths) + 1)
    for part in record.segments:
        ends[part.run + 1] = part.t[-1] + part.t[1] - part.t[0] - min(part.t[0], 0)
    times = np.concatenate([part.t + ends.cumsum()[part.run] for part in record.segments])
    samples = np.real(np.concatenate([part.x for part in record.segments]))
    runs, breaks = np.real(trial.states), np.flatnonzero(trial.first)[1:]
    found, verdict = panels(ax, model.names, 2.3), trial.verdict
    for i, panel in enumerate(found):
        _dots(panel, times, samples[:, i], color="0.6", label="samples")
        if measured := np.isfinite(samples[:, i]).any():
            panel.set_ylim(panel.get_ylim())  # A run that blows up must not squash the samples.
        colour = "C3" if verdict.missed[i] else "C0"
        broken = (np.insert(values, breaks, np.nan) for values in (times, runs[:, i]))
        panel.plot(*broken, color=colour, linewidth=1.2, label="runs")
        word = "misfit" if verdict.missed[i] else "follows"
        sizes = f"error {verdict.error[i]:.1%} of the spread, limit {verdict.allowed[i]:.0%}"
        panel.set_title(
            f"{word}: {sizes}" if measured else "not measured", loc="left", fontsize="medium"
        )
        panel.tick_params(labelbottom=False)
        strip = panel.inset_axes((0, -0.4, 1, 0.35), sharex=panel, ylabel="residual")
        strip.axhline(0, color="0.8", linewidth=1)
        reach = np.ptp(panel.get_ylim())
        _dots(strip, times, np.clip(samples[:, i] - runs[:, i], -reach, reach), color=colour)
        strip.set_xlabel("time since the start" if panel is found[-1] else "")
    found[0].legend(
        fontsize="small", ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False
    )
    found.figure.draw_without_rendering()  # The strips take the layout two passes to settle.
    return found


def _by_state(data: TableLike, *namings: Sequence[str]) -> dict[int, np.ndarray]:
    """A table's columns under their states' places: by name if any is named as a state."""
    values, labels, _ = read_table(data, "data")
    place = {name: i for names in namings for i, name in enumerate(names)}
    named = {place[name]: values[:, j] for j, name in enumerate(labels or ()) if name in place}
    return named or dict(enumerate(values.T))


@overload
def forecast(
    bands: Forecast, ax: Iterable[Axes] | None = None, *, names: _Names = None, data: _Data = None
) -> Panels: ...
@overload
def forecast(bands: Forecast, ax: Axes, *, names: _Names = None, data: _Data = None) -> Axes: ...
def forecast(
    bands: Forecast,
    ax: Axes | Iterable[Axes] | None = None,
    *,
    names: Sequence[str] | None = None,
    data: TableLike | None = None,
) -> Axes | Panels:
    """A `Forecast` from one start: each state's band and median, and any `data` at its times.

    Each state has a panel under the model's name for it, or under `names`. Give one `ax` to draw
    them all on it.

    Returns:
        A list of axes, one for each state, that also has their `figure`; or the one `ax` given.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> [ax.get_ylabel() for ax in js.plot.forecast(js.forecast(models, [1.0], t))]
        ['x0']
    """
    labels, t = [*(names or ()), *bands.names[len(names or ()) :]], np.asarray(bands.t)
    shared = None if ax is None or isinstance(ax, Iterable) else ax
    found = Panels([shared] * len(labels)) if shared else panels(ax, labels, 1.6)
    samples = {} if data is None else _by_state(data, bands.names, labels)
    for i, (panel, label) in enumerate(zip(found, labels, strict=True)):
        colour = f"C{i}"
        panel.plot(t, bands.middle[:, i], color=colour, label=plain(label))
        panel.fill_between(t, bands.low[:, i], bands.high[:, i], color=colour, alpha=0.25, lw=0)
        if i in samples:
            _dots(panel, t, samples[i], color=colour if shared else "0.5", zorder=1)
    found[-1].set_xlabel("time since the start")
    if shared:
        shared.legend()
    return shared or found


def phase(
    states: Run | TableLike,
    ax: Axes | None = None,
    *,
    pair: tuple[int, int] = (0, 1),
    names: Sequence[str] | None = None,
    **style: Any,
) -> Axes:
    """One state against another, for a run or a batch of runs.

    Args:
        states: A `Run`, or (*batch, time, state).
        pair: The places of the states across and up.
        **style: For matplotlib's `plot`.

    Returns:
        The axes, with a line for each run.

    Examples:
        >>> x, _, truth = js.datasets.lorenz()
        >>> ax = js.plot.phase(x, pair=(0, 2), names=truth.names)
        >>> ax.get_xlabel(), ax.get_ylabel(), len(ax.lines)
        ('x', 'z', 1)
    """
    ax = labelled(ax, *(names[i] if names else f"state {i}" for i in pair))
    runs = np.asarray(getattr(states, "states", states))
    runs = runs.reshape(-1, *runs.shape[-2:])
    defaults = {"color": "C0", "linewidth": 1, "alpha": max(0.05, len(runs) ** -0.5)}
    ax.plot(runs[..., pair[0]].T, runs[..., pair[1]].T, **defaults | style)
    return ax


def field(
    values: TableLike,
    coordinates: Mapping[str, TableLike],
    ax: Axes | None = None,
    *,
    name: str = "u",
) -> Axes:
    """A field over two axes, given in its own order: `field(u, {"t": t, "x": x})`.

    Returns:
        The axes, with the first coordinate across. A complex field is shown by its modulus.

    Examples:
        >>> t, x = np.linspace(0, 2, 20), np.linspace(0, np.pi, 30)
        >>> ax = js.plot.field(np.outer(np.exp(-t), np.sin(x)), {"t": t, "x": x})
        >>> ax.get_xlabel(), ax.get_ylabel()
        ('t', 'x')
    """
    (first, rows), (second, columns) = coordinates.items()
    ax, values = labelled(ax, first, second), np.asarray(values)
    values, name = (np.abs(values), f"|{name}|") if np.iscomplexobj(values) else (values, name)
    mesh = ax.pcolormesh(np.asarray(rows), np.asarray(columns), values.T, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=plain(name))
    return ax
