"""Plots of coefficients, and of how they were chosen."""

from typing import Any

import numpy as np

from jsindy.core.model import Model
from jsindy.ensembles import statistics
from jsindy.plot.axes import Axes, labelled, plain


def _labels(model: Model, shown: np.ndarray) -> list[str]:
    return [plain(f"{model.system.left_sides[i]}: {model.terms[j]}") for i, j in np.argwhere(shown)]


def _by_term(ax: Axes, model: Model, shown: np.ndarray, x: str) -> Axes:
    """Axes with a row for each term shown."""
    ax = labelled(ax, x)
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
    if model.fits.is_ensemble or model.standard_errors is not None:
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
    ax, system = labelled(ax, "term"), models.system
    image = ax.imshow(statistics.inclusion(models), vmin=0, vmax=1, cmap="Blues", aspect="auto")
    ax.set_xticks(range(len(models.terms)), list(map(plain, models.terms)), rotation=60, ha="right")
    ax.set_yticks(range(len(system.states)), list(map(plain, system.left_sides)))
    ax.figure.colorbar(image, ax=ax, label="inclusion")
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
    ax, lives = labelled(ax, "threshold", "coefficient"), np.asarray(models.support).sum(axis=0)
    ax.set_xscale("log")
    main = lives > (np.sort(lives.ravel())[-11] if lives.size > 10 else 0)
    return _curves(ax, thresholds, np.real(np.asarray(models.coefficients)), models, main)


def stability(result: Any, ax: Axes = None) -> Axes:
    """Inclusion along the path of `stability_selection`, with the chosen thresholds shaded."""
    ax, chosen = (
        labelled(ax, "threshold", "inclusion"),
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
        labelled(ax, next(iter(result.best)) if len(result.best) == 1 else "first grid", "score"),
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
    ax = labelled(ax, "samples", "noise")
    image = ax.imshow(result.share, vmin=0, vmax=1, origin="lower", aspect="auto")
    ax.set_xticks(range(len(result.counts)), [f"{float(count):g}" for count in result.counts])
    ax.set_yticks(
        range(len(result.noise)), [f"{100 * float(level):.2g}%" for level in result.noise]
    )
    ax.figure.colorbar(image, ax=ax, label="share of successes")
    return ax


def history(record: Any, ax: Axes = None) -> Axes:
    """The losses of a `Training`, or of a neural model's `report.history`."""
    training = hasattr(record, "loss")
    ax = labelled(ax, "epoch" if training else "stage", "loss")
    for name in ("loss", "validation_loss") if training else ("misfit", "residual"):
        ax.semilogy(
            np.arange(len(getattr(record, name))) + 1,
            getattr(record, name),
            label=name.replace("_", " "),
        )
    ax.legend()
    return ax
