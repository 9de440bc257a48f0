"""What the plots draw on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jsindy.errors import require

Axes = Any


def plain(name: str) -> str:
    """A user's name that matplotlib will neither read as maths nor hide from a legend."""
    return name.replace("$", r"\$").replace("_", "\u200b_", name.startswith("_"))


def labelled(ax: Axes, x: str, y: str = "") -> Axes:
    ax = ax or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    ax.set(xlabel=plain(x), ylabel=plain(y))
    return ax


class Panels(list[Axes]):
    """Axes with one state each. Like single axes, they have a `figure`."""

    @property
    def figure(self) -> Any:
        return self[0].figure


def panels(ax: Axes, names: Sequence[str], height: float) -> Panels:
    """The axes given, or new ones, each labelled with a state's name."""
    if ax is None:
        size = 7, 0.6 + height * len(names)
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(len(names), sharex=True, figsize=size, layout="constrained")[1]
    found = Panels(np.ravel(ax))
    if len(found) != len(names):
        raise ValueError(f"There are {len(found)} axes for the states {tuple(names)}.")
    for panel, name in zip(found, names, strict=True):
        panel.set_ylabel(plain(name))
    return found
