"""Models as plain text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jsindy.model import Model
from jsindy.statistics import aggregate, inclusion, intervals
from jsindy.status import Status
from jsindy.tracing import concrete

_RARE = 0.01  # a term that fewer members keep is left out of the table


def number(value: Any, digits: int = 4) -> str:
    """To `digits` significant figures, trailing zeros included."""
    if np.iscomplexobj(value):
        sign = "-" if value.imag < 0 else "+"
        return f"({number(value.real, digits)}{sign}{number(abs(value.imag), digits)}i)"
    return "0" if value == 0 else f"{float(value):#.{digits}g}".replace(".e", "e").rstrip(".")


def linear_combination(
    coefficients: np.ndarray,
    terms: Sequence[str],
    digits: int = 4,
    typeset: Callable[[str], str] = str,
    space: str = " ",
) -> str:
    text = ""
    for value, term in zip(coefficients, terms, strict=True):
        if value != 0:
            figure = typeset(number(value, digits))
            if text:
                figure = f" - {figure[1:]}" if figure.startswith("-") else f" + {figure}"
            text += figure if term == "1" else figure + space + term
    return text or "0"


def single(model: Model) -> np.ndarray:
    """The coefficients of one model."""
    if model.shape:
        raise ValueError(f"These are {model.shape} models. Pick one, or aggregate them.")
    return np.asarray(model.coefficients)


def equations(model: Model, digits: int = 4) -> list[str]:
    """One model's equations, with `digits` significant figures."""
    return [
        f"{side} = {linear_combination(row, model.terms, digits)}"
        for side, row in zip(model.system.left_sides, single(model), strict=True)
    ]


def columns(rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """Lines of aligned cells; the first `left` columns are flush left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if i < left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def ensemble_table(models: Model) -> list[list[str]]:
    """A header, and a row for each term that members keep."""
    centre, shares = np.asarray(aggregate(models).coefficients), np.asarray(inclusion(models))
    low, high = map(np.asarray, intervals(models))
    return [["equation", "term", "median", "95% interval", "inclusion"]] + [
        [
            models.system.left_sides[i],
            models.terms[j],
            number(centre[i, j]),
            f"[{number(low[i, j])}, {number(high[i, j])}]",
            f"{shares[i, j]:.1%}",
        ]
        for i, j in np.argwhere(shares >= _RARE)
    ]


def ensemble_heading(models: Model) -> str:
    failed = int(np.sum(~np.asarray(models.ok)))
    return f"Median of {models.shape[0] - failed:,} members" + f" ({failed:,} failed)" * bool(
        failed
    )


def status_line(model: Model) -> str:
    return f"Status: {Status(int(model.status)).name}" * bool(model.status)


def is_ensemble(model: Model) -> bool:
    return len(model.shape) == 1 and model.offered is not None


def describe(model: Model) -> str:
    """What `print` shows."""
    if not concrete(model) or not hasattr(model.coefficients, "shape") or model.status is None:
        return f"Model of {model.names} with coefficients {model.coefficients!r}"
    if is_ensemble(model):
        lines = [
            ensemble_heading(model),
            *equations(aggregate(model)),
            "",
            *columns(ensemble_table(model), left=2),
        ]
    elif model.shape:
        size = " × ".join(map(str, model.shape))
        lines = [f"{size} models of {', '.join(model.system.left_sides)}. Index them to see one."]
    else:
        lines = equations(model)
        if int(model.status):
            lines.append(status_line(model))
    if model.system.time_unit:
        lines.append("Time is in seconds.")
    return "\n".join(lines)
