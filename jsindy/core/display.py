"""What a model shows in a terminal and in a notebook."""

import html
from collections.abc import Mapping

import numpy as np

from jsindy.core.fits import Fits, central_interval, centre_of, counted, shares
from jsindy.core.latex import aligned, as_text
from jsindy.core.status import Status, usable
from jsindy.core.system import System
from jsindy.core.text import columns, constant_lines, equation_lines, number

_RARE = 0.01  # a term that fewer members keep is left out of the table


def _summary(
    system: System, fits: Fits, constants: Mapping[str, Fits]
) -> tuple[str, np.ndarray, list[list[str]]]:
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
    if system.written:
        table = [["constant", "run", "median", "95% interval"]]
    for name, constant in constants.items():
        low, middle, high = (
            np.asarray(x)[0] for x in central_interval(counted(constant), 0.95, -3)
        )
        for run, value in enumerate(middle):
            ends = f"[{number(low[run])}, {number(high[run])}]"
            row = [name, str(run) if len(middle) > 1 else "all", number(value), ends, ""]
            table.append(row[: len(table[0])])
    return heading + f" ({failed:,} failed)" * bool(failed), centre, table


def _status(fits: Fits) -> list[str]:
    return [f"Status: {Status(int(fits.status)).name}"] * bool(fits.status)


def _unit(system: System) -> list[str]:
    return ["Time is in seconds."] * bool(system.time_unit)


def as_plain_text(system: System, fits: Fits, constants: Mapping[str, Fits]) -> str:
    if fits.is_ensemble:
        heading, centre, table = _summary(system, fits, constants)
        lines = [heading, *equation_lines(system, centre), "", *columns(table, left=2)]
    elif shape := fits.coefficients.shape[:-2]:
        size = " × ".join(map(str, shape))
        lines = [f"{size} models of {', '.join(system.left_sides)}. Index them to see one."]
    else:
        lines = equation_lines(system, np.asarray(fits.coefficients))
        lines += constant_lines(constants) + _status(fits)
    return "\n".join(lines + _unit(system))


def for_notebooks(system: System, fits: Fits, constants: Mapping[str, Fits]) -> dict[str, str]:
    """Typeset equations for one model, and a table for an ensemble."""
    if fits.coefficients.ndim == 2:
        notes = " ".join(_unit(system) + _status(fits))
        notes = rf"\qquad {as_text(notes)}" * bool(notes)
        equations = aligned(system, np.asarray(fits.coefficients), constants)
        return {"text/latex": f"$${equations}{notes}$$"}
    if not fits.is_ensemble:
        return {}
    heading, _, table = _summary(system, fits, constants)
    rows = [
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for index, row in enumerate(table)
        for tag in ["td" if index else "th"]
    ]
    caption = f"<caption>{heading}. {''.join(_unit(system))}</caption>"
    # The classes keep MathJax from reading a dollar sign in a name.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return {"text/html": opening + caption + "".join(rows) + "</table>"}
