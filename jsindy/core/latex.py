"""Equations as LaTeX. Users' names stay text."""

import functools
import re
from collections.abc import Mapping

import numpy as np

from jsindy.core.fits import Fits
from jsindy.core.system import System
from jsindy.core.text import estimates, right_side
from jsindy.library import Term
from jsindy.library.expressions import (
    ATOM,
    COMPARISON,
    LOGIC,
    POWER,
    PRODUCT,
    TEXT,
    Expression,
    Notation,
    Spelling,
    infix,
)
from jsindy.library.terms import BuiltIn, Factor, Partial

# Inside \text, LaTeX needs these escaped and MathJax prints an escape as it stands. In maths mode
# the two agree.
_MARKS = {mark: "\\" + mark for mark in "{}_#$%&"} | {mark: mark for mark in "<>|"}
_MARKS |= {"\\": r"\backslash", "^": r"\hat{\ }", "~": r"\sim"}
_IN_ESTIMATES = {"±": r"\pm", "…": r"\dots", "inf": r"\infty", ", ": r",\ "}
_IN_ESTIMATES |= {word: rf"\text{{{word}}}" for word in (" in ", " runs", "nan")}
_BRACKETS = r"\left({}\right)"
_SPELLINGS = {
    name: spelling._replace(
        template=re.sub(
            r"(\w+)\((.*)\)", r"\\operatorname{{\1}}\\left(\2\\right)", spelling.template
        )
    )
    for name, spelling in TEXT.items()
} | {
    "multiply": infix(r"\,", PRODUCT, PRODUCT, PRODUCT),
    "divide": Spelling(r"\frac{{{}}}{{{}}}", PRODUCT),
    "power": Spelling("{{{}}}^{{{}}}", POWER, (ATOM, LOGIC)),
    "sqrt": Spelling(r"\sqrt{{{}}}"),
    "abs": Spelling(r"\left|{}\right|"),
    "less_equal": infix(r" \le ", COMPARISON),
    "greater_equal": infix(r" \ge ", COMPARISON),
    "equal": infix(" = ", COMPARISON),
    "not_equal": infix(r" \ne ", COMPARISON),
    "logical_and": infix(r" \land ", LOGIC),
    "logical_or": infix(r" \lor ", LOGIC),
}


def as_text(name: str) -> str:
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)", name):
        return match[1] + f"_{{{match[2]}}}" * bool(match[2])
    pieces = re.split(f"([{re.escape(''.join(_MARKS))}])", re.sub(r"\s", " ", name))
    return "".join(
        f"{{{_MARKS[piece]}}}" if piece in _MARKS else rf"\text{{{piece}}}"
        for piece in pieces
        if piece
    )


def _variable(name: str, system: System) -> str:
    if system.kind == "pde" and isinstance(name, Partial) and any(name.orders):
        axes = "".join(as_text(axis) * k for axis, k in zip(system.axes, name.orders, strict=True))
        return f"{{{as_text(system.states[name.field])}}}_{{{axes}}}"
    whole = name in (*system.states, *system.inputs, *system.constants)
    state = name if whole else name.rstrip("'")
    return as_text(state) + name[len(state) :]


def _latex_factor(factor: Factor, system: System) -> str:
    if isinstance(factor, str):
        return _variable(factor, system)
    if isinstance(factor, Expression):
        variable = functools.partial(_variable, system=system)
        return factor.spelled(Notation(_SPELLINGS, variable, _latex_number, _BRACKETS, r" \cdot "))
    if not isinstance(factor, BuiltIn):
        return as_text(Term.of([factor, ""]).name.strip())
    x = _variable(factor.variable, system)
    special = {"chebyshev": f"T_{{{factor.k}}}({x})", "conj": rf"\overline{{{x}}}"}
    return special.get(
        factor.function, rf"\{factor.function}({str(factor.k) * (factor.k != 1)}{x})"
    )


def aligned(
    system: System, coefficients: np.ndarray, constants: Mapping[str, Fits], digits: int = 4
) -> str:
    """The equations, and then the constants, as an `aligned` environment."""
    lines = []
    terms = [
        r"\,".join(
            _latex_factor(f, system) if k == 1 else f"{{{_latex_factor(f, system)}}}^{{{k}}}"
            for f, k in term.powers
        )
        or "1"
        for term in system.terms.members
    ]
    marks = {"ode": "'" * system.order, "map": "[k+1]", "pde": f"_{{{'t' * system.order}}}"}
    for state, row in zip(system.states, coefficients, strict=True):
        right = right_side(system, row, terms, digits, _latex_number, r"\,")
        lines.append(f"{{{as_text(state)}}}{marks.get(system.kind, '')} &= {right}")
    for name, constant in constants.items():
        figures = _latex_number(estimates(constant, digits))
        for plain, typeset in _IN_ESTIMATES.items():
            figures = figures.replace(plain, typeset)
        lines.append(f"{{{as_text(name)}}} &= {figures}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _latex_number(figure: str) -> str:
    return re.sub(r"e([+-]\d+)", lambda match: rf" \times 10^{{{int(match[1])}}}", figure)
