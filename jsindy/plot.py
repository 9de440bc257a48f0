"""Plots on matplotlib. Each draws on the axes `ax`, or on new ones, and returns them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jsindy import statistics
from jsindy.extras import require
from jsindy.model import Model
from jsindy.text import is_ensemble

Axes = Any


def _plain(name: str) -> str:
    """A user's name that matplotlib will neither read as maths nor hide from a legend."""
    return name.replace("$", r"\$").replace("_", "\u200b_", name.startswith("_"))


def _axes(ax: Axes, x: str, y: str = "") -> Axes:
    ax = ax or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    ax.set(xlabel=_plain(x), ylabel=_plain(y))
    return ax


def _labels(model: Model, shown: np.ndarray) -> list[str]:
    return [
        _plain(f"{model.system.left_sides[i]}: {model.terms[j]}") for i, j in np.argwhere(shown)
    ]


def _by_term(ax: Axes, model: Model, shown: np.ndarray, x: str) -> Axes:
    """Axes with a row for each term shown."""
    ax = _axes(ax, x)
    ax.set_yticks(range(shown.sum()), _labels(model, shown))
    ax.set_ylim(shown.sum() - 0.5, -0.5)
    ax.axvline(0, color="0.8", linewidth=1, zorder=0)
    return ax


def coefficients(model: Model, ax: Axes = None, *, level: float = 0.95) -> Axes:
    """Each kept coefficient of a model, or an ensemble's median, with its interval."""
    centre = np.real(
        np.asarray((statistics.aggregate(model) if model.shape else model).coefficients)
    )
    shown = centre != 0
    ax, rows = _by_term(ax, model, shown, "coefficient"), np.arange(shown.sum())
    if is_ensemble(model) or model.standard_errors is not None:
        low, high = (np.real(np.asarray(end))[shown] for end in statistics.intervals(model, level))
        ax.errorbar((low + high) / 2, rows, xerr=(high - low) / 2, fmt="none", capsize=4)
    ax.plot(centre[shown], rows, "o", color="C0", markersize=4)
    return ax


def distributions(models: Model, ax: Axes = None, *, min_inclusion: float = 0.5) -> Axes:
    """The members' values of each common term, as a share of the size of its median."""
    shown = np.asarray(statistics.inclusion(models) >= min_inclusion)
    counted = np.asarray(models.support)
    values = [np.real(models.coefficients)[counted[:, i, j], i, j] for i, j in np.argwhere(shown)]
    shifts = [(v - np.median(v)) / max(abs(np.median(v)), v.std()) for v in map(np.asarray, values)]
    ax = _by_term(ax, models, shown, "relative change from the median")
    ax.violinplot(
        shifts, range(len(shifts)), orientation="horizontal", showextrema=False, widths=0.9
    )
    return ax


def inclusion(models: Model, ax: Axes = None) -> Axes:
    """The share of members that keep each term of each equation."""
    ax, system = _axes(ax, "term"), models.system
    image = ax.imshow(statistics.inclusion(models), vmin=0, vmax=1, cmap="Blues", aspect="auto")
    ax.set_xticks(
        range(len(models.terms)), list(map(_plain, models.terms)), rotation=60, ha="right"
    )
    ax.set_yticks(range(len(system.states)), list(map(_plain, system.left_sides)))
    ax.figure.colorbar(image, ax=ax, label="inclusion")
    return ax


def forecast(
    bands: Any, ax: Axes = None, *, names: Sequence[str] | None = None, data: Any = None
) -> Axes:
    """A `Forecast` from one start: each state's band and median, and any `data` at its times."""
    ax, t = _axes(ax, "time since the start"), np.asarray(bands.t)
    for i in range(bands.middle.shape[1]):
        (line,) = ax.plot(
            t,
            bands.middle[:, i],
            label=_plain(names[i]) if names and i < len(names) else f"state {i}",
        )
        ax.fill_between(
            t, bands.low[:, i], bands.high[:, i], color=line.get_color(), alpha=0.25, linewidth=0
        )
        if data is not None and i < (table := np.reshape(np.asarray(data), (len(t), -1))).shape[1]:
            ax.plot(
                t, table[:, i], ".", color=line.get_color(), markersize=3 if len(t) > 100 else 7
            )
    ax.legend()
    return ax


def phase(
    states: Any,
    ax: Axes = None,
    *,
    pair: tuple[int, int] = (0, 1),
    names: Sequence[str] | None = None,
    **style: Any,
) -> Axes:
    """One state against another, for a run or a batch of runs."""
    ax = _axes(ax, *(names[i] if names else f"state {i}" for i in pair))
    runs = np.asarray(getattr(states, "states", states))
    runs = runs.reshape(-1, *runs.shape[-2:])
    defaults = {"color": "C0", "linewidth": 1, "alpha": max(0.05, len(runs) ** -0.5)}
    ax.plot(runs[..., pair[0]].T, runs[..., pair[1]].T, **defaults | style)
    return ax


def _curves(ax: Axes, x: Any, values: np.ndarray, model: Model, main: np.ndarray) -> Axes:
    """A labelled line for each main term, and a grey one for every other."""
    ax.plot(x, values[:, ~main], color="0.8", linewidth=1)
    for column, label in zip(values[:, main].T, _labels(model, main), strict=True):
        ax.plot(x, column, label=label)
    ax.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def path(thresholds: Any, models: Model, ax: Axes = None) -> Axes:
    """The coefficients along a sweep. The ten terms that last longest are labelled."""
    ax, lives = _axes(ax, "threshold", "coefficient"), np.asarray(models.support).sum(axis=0)
    ax.set_xscale("log")
    main = lives > (np.sort(lives.ravel())[-11] if lives.size > 10 else 0)
    return _curves(ax, thresholds, np.real(np.asarray(models.coefficients)), models, main)


def stability(result: Any, ax: Axes = None) -> Axes:
    """Inclusion along the path of `stability_selection`, with the chosen thresholds shaded."""
    ax, chosen = (
        _axes(ax, "threshold", "inclusion"),
        np.asarray(result.thresholds)[np.asarray(result.chosen)],
    )
    ax.set_xscale("log")
    ax.axvspan(chosen.min(), chosen.max(), color="0.95", zorder=0)
    return _curves(
        ax,
        result.thresholds,
        np.asarray(result.inclusion),
        result.model,
        np.asarray(result.model.support),
    )


def selection(values: Any, result: Any, ax: Axes = None) -> Axes:
    """The scores of `select` over the `values` of its first grid, with the choice marked."""
    ax, values = (
        _axes(ax, next(iter(result.best)) if len(result.best) == 1 else "first grid", "score"),
        np.asarray(values),
    )
    scores = np.asarray(result.scores)
    ax.plot(values, scores.reshape(len(values), -1), ".-")
    ax.plot(
        values[int(result.index[0])],
        scores[tuple(map(int, result.index))],
        "o",
        color="C3",
        label="chosen",
    )
    ax.set(
        xscale="log" if values.min() > 0 else "linear",
        yscale="log" if scores.min() > 0 else "linear",
    )
    ax.legend()
    return ax


def achievability(result: Any, ax: Axes = None) -> Axes:
    """The share of starts that succeed, by noise level and sample count."""
    ax = _axes(ax, "samples", "noise")
    image = ax.imshow(result.share, vmin=0, vmax=1, origin="lower", aspect="auto")
    ax.set_xticks(range(len(result.counts)), [f"{float(count):g}" for count in result.counts])
    ax.set_yticks(
        range(len(result.noise)), [f"{100 * float(level):.2g}%" for level in result.noise]
    )
    ax.figure.colorbar(image, ax=ax, label="share of successes")
    return ax


def field(values: Any, coordinates: Mapping[str, Any], ax: Axes = None, *, name: str = "u") -> Axes:
    """A field over two axes, given in its own order: `field(u, {"t": t, "x": x})`."""
    (first, rows), (second, columns) = coordinates.items()
    ax, values = _axes(ax, first, second), np.asarray(values)
    values, name = (np.abs(values), f"|{name}|") if np.iscomplexobj(values) else (values, name)
    mesh = ax.pcolormesh(np.asarray(rows), np.asarray(columns), values.T, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=_plain(name))
    return ax


def history(record: Any, ax: Axes = None) -> Axes:
    """The losses of a `Training`, or of a neural model's `report.history`."""
    training = hasattr(record, "loss")
    ax = _axes(ax, "epoch" if training else "stage", "loss")
    for name in ("loss", "validation_loss") if training else ("misfit", "residual"):
        ax.semilogy(
            np.arange(len(getattr(record, name))) + 1,
            getattr(record, name),
            label=name.replace("_", " "),
        )
    ax.legend()
    return ax
