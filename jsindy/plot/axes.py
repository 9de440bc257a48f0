"""What the plots draw on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jsindy.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plain(name: str) -> str:
    """A user's name that matplotlib will neither read as maths nor hide from a legend."""
    return name.replace("$", r"\$").replace("_", "\u200b_", name.startswith("_"))


def labelled(ax: Axes | None, x: str, y: str = "") -> Axes:
    found = ax or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    found.set(xlabel=plain(x), ylabel=plain(y))
    return found


class Panels(list["Axes"]):
    """Axes with one state each. Like single axes, they have a `figure`."""

    @property
    def figure(self) -> Figure:
        return self[0].figure.figure  # the whole, if they lie in a subfigure


def panels(ax: Axes | Iterable[Axes] | None, names: Sequence[str], height: float) -> Panels:
    """The axes given, or new ones, each labelled with a state's name."""
    if ax is None:
        size = 7, 0.6 + height * len(names)
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(len(names), sharex=True, figsize=size, layout="constrained")[1]
    found = Panels(np.array(ax, object).flat)
    if len(found) != len(names):
        raise ValueError(f"There are {len(found)} axes for the states {tuple(names)}.")
    for panel, name in zip(found, names, strict=True):
        panel.set_ylabel(plain(name))
    return found
