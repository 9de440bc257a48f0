"""Plots of coefficients, and of how they were chosen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Array, ArrayLike

from jsindy.core import Model
from jsindy.ensembles import statistics
from jsindy.ensembles.stability import Stability
from jsindy.fitting.sweeps import Selection
from jsindy.fitting.training import Training
from jsindy.neural import History
from jsindy.plot.axes import labelled, plain
from jsindy.scores.achievability import Achievability

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _labels(model: Model, shown: np.ndarray) -> list[str]:
    return [plain(f"{model.system.left_sides[i]}: {model.terms[j]}") for i, j in np.argwhere(shown)]


def _by_row(ax: Axes | None, labels: list[str], x: str) -> Axes:
    ax = labelled(ax, x)
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.axvline(0, color="0.8", linewidth=1, zorder=0)
    return ax


def coefficients(model: Model, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Each kept coefficient and constant of a model, or an ensemble's median, with its interval.

    Returns:
        The axes, with a row for each kept term, and then for each value of a constant.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> [label.get_text() for label in js.plot.coefficients(model).get_yticklabels()]
        ["x': x"]
    """
    single = statistics.aggregate(model) if model.shape else model
    centre = np.real(np.asarray(single.coefficients))
    shown = (centre != 0) & (not model.system.written)
    labels, values, ends = _labels(model, shown), [centre[shown]], []
    if shown.any() and (model.fits.is_ensemble or model.standard_errors is not None):
        ends.append((0, np.real(np.asarray(statistics.intervals(model, level)))[:, shown]))
    for name, fits in model.constant_fits.items():
        if fits.is_ensemble or fits.standard_errors is not None:
            interval = statistics.intervals(model, level, constant=name)
            ends.append((len(labels), np.reshape(np.asarray(interval), (2, -1))))
        values.append(value := np.asarray(single.constants[name]))
        labels += [plain(name + f", run {i}" * value.ndim) for i in range(value.size)]
    ax = _by_row(ax, labels, "constant" if model.system.written else "coefficient")
    for first, (low, high) in ends:
        rows = first + np.flatnonzero(known := np.isfinite(low) & np.isfinite(high))
        low, high = low[known], high[known]
        ax.errorbar(
            (low + high) / 2, rows, xerr=(high - low) / 2, fmt="none", ecolor="C0", capsize=4
        )
    ax.plot(np.hstack(values), range(len(labels)), "o", color="C0", markersize=4)
    return ax


def distributions(models: Model, ax: Axes | None = None, *, min_inclusion: float = 0.5) -> Axes:
    """The members' values of each common term, as a share of the size of its median.

    Returns:
        The axes, with a violin for each term that `min_inclusion` of the members keep.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> [label.get_text() for label in js.plot.distributions(models).get_yticklabels()]
        ["x0': x0"]
    """
    models.system.refuse_constants("plot.distributions", "Use `js.plot.coefficients`.")
    shown = np.asarray(statistics.inclusion(models) >= min_inclusion)
    counted = np.asarray(models.support)
    values = [np.real(models.coefficients)[counted[:, i, j], i, j] for i, j in np.argwhere(shown)]
    shifts = [(v - np.median(v)) / max(abs(np.median(v)), v.std()) for v in map(np.asarray, values)]
    ax = _by_row(ax, _labels(models, shown), "relative change from the median")
    rows = range(len(shifts))
    ax.violinplot(shifts, rows, orientation="horizontal", showextrema=False, widths=0.9)
    return ax


def inclusion(models: Model, ax: Axes | None = None) -> Axes:
    """The share of members that keep each term of each equation.

    Returns:
        The axes, with an image over (equations, terms).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> [label.get_text() for label in js.plot.inclusion(models).get_xticklabels()]
        ['1', 'x0', 'x0^2']
    """
    ax, system = labelled(ax, "term"), models.system
    image = ax.imshow(statistics.inclusion(models), vmin=0, vmax=1, cmap="Blues", aspect="auto")
    ax.set_xticks(range(len(models.terms)), list(map(plain, models.terms)), rotation=60, ha="right")
    ax.set_yticks(range(len(system.states)), list(map(plain, system.left_sides)))
    ax.figure.colorbar(image, ax=ax, label="inclusion")
    return ax


def _curves(ax: Axes, x: np.ndarray, table: Array, model: Model, main: np.ndarray) -> Axes:
    """Over a path, a labelled line for each main term, and a grey one for every other."""
    values = np.real(np.asarray(table))
    ax.set_xscale("log")
    ax.plot(x, values[:, ~main], color="0.8", linewidth=1)
    for column, label in zip(values[:, main].T, _labels(model, main), strict=True):
        ax.plot(x, column, label=label)
    ax.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def path(thresholds: ArrayLike | Sequence[float], models: Model, ax: Axes | None = None) -> Axes:
    """The coefficients along a sweep. The ten terms that last longest are labelled.

    Returns:
        The axes, with a line for each term of each equation.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.sweep(js.ode(np.exp(-t), t), js.STLSQ, threshold=[0.1, 0.3])
        >>> len(js.plot.path([0.1, 0.3], models).lines)  # 1, x0 and x0^2
        3
    """
    ax, lives = labelled(ax, "threshold", "coefficient"), np.asarray(models.support).sum(axis=0)
    main = lives > (np.sort(lives.ravel())[-11] if lives.size > 10 else 0)
    return _curves(ax, np.asarray(thresholds), models.coefficients, models, main)


def stability(result: Stability, ax: Axes | None = None) -> Axes:
    """Inclusion along the path of `stability_selection`, with the chosen thresholds shaded.

    Returns:
        The axes, with a line for each term of each equation. The stable ones are labelled.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> ax = js.plot.stability(js.stability_selection(problem, [0.1, 0.3, 3], key=key))
        >>> ax.get_legend_handles_labels()[1]
        ["x0': x0"]
    """
    ax, thresholds = labelled(ax, "threshold", "inclusion"), np.asarray(result.thresholds)
    chosen = thresholds[np.asarray(result.chosen)]
    ax.axvspan(chosen.min(), chosen.max(), color="0.95", zorder=0)
    return _curves(ax, thresholds, result.inclusion, result.model, np.asarray(result.model.support))


def selection(
    values: ArrayLike | Sequence[float], result: Selection, ax: Axes | None = None
) -> Axes:
    """The scores of `select` over the `values` of its first grid, with the choice marked.

    Returns:
        The axes, with a line for each point of any other grids.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> result = js.select(js.ode(np.exp(-t), t), js.STLSQ, threshold=[0.1, 0.3])
        >>> js.plot.selection([0.1, 0.3], result).get_xlabel()
        'threshold'
    """
    ax = labelled(ax, next(iter(result.best)) if len(result.best) == 1 else "first grid", "score")
    grid, scores, best = (
        np.asarray(values),
        np.asarray(result.scores),
        tuple(map(int, result.index)),
    )
    ax.plot(grid, scores.reshape(len(grid), -1), ".-")
    ax.plot(grid[best[0]], scores[best], "o", color="C3", label="chosen")
    ax.set_xscale("log" if grid.min() > 0 else "linear")
    ax.set_yscale("log" if scores.min() > 0 else "linear")
    ax.legend()
    return ax


def achievability(result: Achievability, ax: Axes | None = None) -> Axes:
    """The share of starts that succeed, by noise level and sample count.

    Returns:
        The axes, with an image over (levels, counts).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> grids = {"noise": [0.0], "counts": [1, 50], "thresholds": [0.1]}
        >>> found = js.achievability([np.exp(-t)], t, [[0, -1, 0]], key=jax.random.key(0), **grids)
        >>> [label.get_text() for label in js.plot.achievability(found).get_xticklabels()]
        ['1', '50']
    """
    ax = labelled(ax, "samples", "noise")
    image = ax.imshow(result.share, vmin=0, vmax=1, origin="lower", aspect="auto")
    ax.set_xticks(range(len(result.counts)), [f"{float(count):g}" for count in result.counts])
    ax.set_yticks(range(len(result.noise)), [f"{100 * float(x):.2g}%" for x in result.noise])
    ax.figure.colorbar(image, ax=ax, label="share of successes")
    return ax


def history(record: Training | History, ax: Axes | None = None) -> Axes:
    """The losses of a `Training`, or of a neural model's `report.history`.

    Returns:
        The axes, with a line for each of the two losses.

    Examples:
        >>> record = js.neural.History(np.array([1, 0.1]), np.array([1, 0.5]), np.zeros((2, 1, 3)))
        >>> js.plot.history(record).get_legend_handles_labels()[1]
        ['misfit', 'residual']
    """
    training = isinstance(record, Training)
    ax = labelled(ax, "epoch" if training else "stage", "loss")
    for name in ("loss", "validation_loss") if training else ("misfit", "residual"):
        losses = getattr(record, name)
        ax.semilogy(np.arange(len(losses)) + 1, losses, label=name.replace("_", " "))
    ax.legend()
    return ax
