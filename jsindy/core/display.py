"""What a model shows in a terminal and in a notebook."""

import html

import numpy as np

from jsindy.core.fits import Fits, central_interval, centre_of, counted, shares
from jsindy.core.latex import aligned, as_text
from jsindy.core.status import Status, usable
from jsindy.core.system import System
from jsindy.core.text import columns, equation_lines, number

_RARE = 0.01  # a term that fewer members keep is left out of the table


def _summary(system: System, fits: Fits) -> tuple[str, np.ndarray, list[list[str]]]:
    """An ensemble's heading, its median, and a table of the terms that members keep."""
    centre = np.asarray(centre_of(fits, system.prior, "median", np.zeros(()), None).coefficients)
    low, _, high = map(np.asarray, central_interval(counted(fits), 0.95, axis=-3))
    kept, failed = np.asarray(shares(fits, None)), np.sum(~usable(np.asarray(fits.status)))
    heading = f"Median of {len(fits.status) - failed:,} members"
    table = [["equation", "term", "median", "95% interval", "inclusion"]] + [
        [
            system.left_sides[i],
            system.terms.names[j],
            number(centre[i, j]),
            f"[{number(low[i, j])}, {number(high[i, j])}]",
            f"{kept[i, j]:.1%}",
        ]
        for i, j in np.argwhere(kept >= _RARE)
    ]
    return heading + f" ({failed:,} failed)" * bool(failed), centre, table


def _status(fits: Fits) -> list[str]:
    return [f"Status: {Status(int(fits.status)).name}"] * bool(fits.status)


def _unit(system: System) -> list[str]:
    return ["Time is in seconds."] * bool(system.time_unit)


def as_plain_text(system: System, fits: Fits) -> str:
    if fits.is_ensemble:
        heading, centre, table = _summary(system, fits)
        lines = [heading, *equation_lines(system, centre), "", *columns(table, left=2)]
    elif shape := fits.coefficients.shape[:-2]:
        size = " × ".join(map(str, shape))
        lines = [f"{size} models of {', '.join(system.left_sides)}. Index them to see one."]
    else:
        lines = equation_lines(system, np.asarray(fits.coefficients)) + _status(fits)
    return "\n".join(lines + _unit(system))


def for_notebooks(system: System, fits: Fits) -> dict[str, str]:
    """Typeset equations for one model, and a table for an ensemble."""
    if fits.coefficients.ndim == 2:
        notes = " ".join(_unit(system) + _status(fits))
        notes = rf"\qquad {as_text(notes)}" * bool(notes)
        return {"text/latex": f"$${aligned(system, np.asarray(fits.coefficients))}{notes}$$"}
    if not fits.is_ensemble:
        return {}
    heading, _, table = _summary(system, fits)
    rows = [
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for index, row in enumerate(table)
        for tag in ["td" if index else "th"]
    ]
    caption = f"<caption>{heading}. {''.join(_unit(system))}</caption>"
    # The classes keep MathJax from reading a dollar sign in a name.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return {"text/html": opening + caption + "".join(rows) + "</table>"}
