"""Numbers, equations and tables as plain text."""

from collections.abc import Callable, Sequence

import numpy as np

from jsindy._numerics import HostArray
from jsindy.core.system import System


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


def equation_lines(system: System, coefficients: np.ndarray, digits: int = 4) -> list[str]:
    return [
        f"{side} = {linear_combination(row, system.terms.names, digits)}"
        for side, row in zip(system.left_sides, coefficients, strict=True)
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
