"""Numbers, equations and tables as plain text."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jsindy._numerics import HostArray
from jsindy.core.fits import Fits
from jsindy.core.system import System

_MOST_RUNS = 4  # whose values fit on a line


def number(value: HostArray, digits: int = 4) -> str:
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


def right_side(
    system: System,
    row: np.ndarray,
    terms: Sequence[str],
    digits: int,
    typeset: Callable[[str], str] = str,
    space: str = " ",
) -> str:
    """One equation's, given its terms' texts. A known form's rate stands without its 1."""
    rates, kept = [term.is_rate for term in system.terms.members], np.flatnonzero(row)
    if len(kept) == 1 and rates[kept[0]] and row[kept[0]] == 1:
        return terms[int(kept[0])]
    terms = [f"({text})" if rate else text for text, rate in zip(terms, rates, strict=True)]
    return linear_combination(row, terms, digits, typeset, space)


def equation_lines(system: System, coefficients: np.ndarray, digits: int = 4) -> list[str]:
    return [
        f"{side} = {right_side(system, row, system.terms.names, digits)}"
        for side, row in zip(system.left_sides, coefficients, strict=True)
    ]


def estimates(constant: Fits, digits: int = 4) -> str:
    """One model's value of a constant with its standard error, or the first few runs' values."""
    values = np.asarray(constant.coefficients)[0]
    figures = [number(value, digits) for value in values]
    if constant.standard_errors is not None:
        errors = np.broadcast_to(np.asarray(constant.standard_errors)[0], values.shape)
        figures = [f"{x} ± {_two_figures(e)}" for x, e in zip(figures, errors, strict=True)]
    if len(figures) == 1:
        return figures[0]
    shown = figures if len(figures) <= _MOST_RUNS else [*figures[: _MOST_RUNS - 1], "…"]
    return f"[{', '.join(shown)}] in {len(figures)} runs"


def _two_figures(error: float) -> str:
    return f"{float(f'{error:.2g}'):.0f}" if 10 <= error < 1e4 else number(error, 2)


def constant_lines(constants: Mapping[str, Fits], digits: int = 4) -> list[str]:
    return [f"{name} = {estimates(constant, digits)}" for name, constant in constants.items()]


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
