"""Models as LaTeX, SymPy, a DataFrame or a NumPy function. Users' names stay text in each."""

import html
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from jsindy.data import in_order
from jsindy.extras import require
from jsindy.library import Term, Terms
from jsindy.library.partials import Partial
from jsindy.library.terms import BuiltIn, Factor
from jsindy.model import Model
from jsindy.system import System, primed
from jsindy.text import (
    ensemble_heading,
    ensemble_table,
    is_ensemble,
    linear_combination,
    single,
    status_line,
)
from jsindy.tracing import concrete

# Inside \text, LaTeX needs these escaped and MathJax prints an escape as it stands. In maths mode
# the two agree.
_MARKS = {mark: "\\" + mark for mark in "{}_#$%&"} | {mark: mark for mark in "<>|"}
_MARKS |= {"\\": r"\backslash", "^": r"\hat{\ }", "~": r"\sim"}


def _name(name: str) -> str:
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
        axes = "".join(_name(axis) * k for axis, k in zip(system.axes, name.orders, strict=True))
        return f"{{{_name(system.states[name.field])}}}_{{{axes}}}"
    state = name if name in system.states or name in system.inputs else name.rstrip("'")
    return _name(state) + name[len(state) :]


def _latex_factor(factor: Factor, system: System) -> str:
    if isinstance(factor, str):
        return _variable(factor, system)
    if not isinstance(factor, BuiltIn):
        return _name(Term.of([factor, ""]).name.strip())
    x = _variable(factor.variable, system)
    special = {"chebyshev": f"T_{{{factor.k}}}({x})", "conj": rf"\overline{{{x}}}"}
    return special.get(
        factor.function, rf"\{factor.function}({str(factor.k) * (factor.k != 1)}{x})"
    )


def to_latex(model: Model, digits: int = 4) -> str:
    """The equations as an `aligned` environment."""
    system, lines = model.system, []
    terms = [
        r"\,".join(
            _latex_factor(f, system) if k == 1 else f"{{{_latex_factor(f, system)}}}^{{{k}}}"
            for f, k in term.powers
        )
        or "1"
        for term in system.terms.members
    ]
    marks = {"ode": "'" * system.order, "map": "[k+1]", "pde": f"_{{{'t' * system.order}}}"}
    for state, row in zip(system.states, single(model), strict=True):
        right = linear_combination(row, terms, digits, _latex_number, r"\,")
        lines.append(f"{{{_name(state)}}}{marks.get(system.kind, '')} &= {right}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _latex_number(figure: str) -> str:
    return re.sub(r"e([+-]\d+)", lambda match: rf" \times 10^{{{int(match[1])}}}", figure)


def to_sympy(model: Model) -> list[Any]:
    """One SymPy equation for each state. Names become symbols as they are, and are never parsed.

    A custom term becomes a symbol of its name, or an undefined function of its arguments.
    """
    sympy, system = require("sympy", "export"), model.system

    def expression(factor: Factor) -> Any:
        if isinstance(factor, str):
            return sympy.Symbol(str(factor))
        if isinstance(factor, BuiltIn):
            x = expression(factor.variable)
            special = {"chebyshev": sympy.chebyshevt(factor.k, x), "conj": sympy.conjugate(x)}
            return (
                special[factor.function]
                if factor.function in special
                else getattr(sympy, factor.function)(factor.k * x)
            )
        arguments = map(expression, factor.arguments)
        return (
            sympy.Function(factor.label)(*arguments)
            if factor.arguments
            else expression(factor.label)
        )

    terms = [sympy.Mul(*map(expression, term.factors)) for term in system.terms.members]
    return [
        sympy.Eq(
            expression(side),
            sum(c.item() * term for c, term in zip(row, terms, strict=True) if c),
            evaluate=False,
        )
        for side, row in zip(system.left_sides, single(model), strict=True)
    ]


def to_frame(model: Model) -> Any:
    """The coefficients as a DataFrame: terms across, and members and equations down."""
    pandas = require("pandas", "export")
    index = pandas.Index(model.system.left_sides, name="equation")
    if model.shape:
        index = pandas.MultiIndex.from_product([*map(range, model.shape), index])
    return pandas.DataFrame(
        np.reshape(model.coefficients, (len(index), -1)), index, list(model.terms)
    )


def to_function(
    model: Model, u: Callable[[float], Any] | None = None
) -> Callable[[float, Any], np.ndarray]:
    """The right-hand side f(t, y) in NumPy, for `scipy.integrate.solve_ivp`.

    At a higher order, y holds the states and then their derivatives. `u(t)` gives the inputs.
    """
    system, table = model.system, single(model)
    if system.kind not in ("ode", "map"):
        raise ValueError(f"A {system.kind} model has no right-hand side of this form.")
    system.check_inputs(u)
    used = np.flatnonzero(table.any(axis=0)) if table.any() else [0]
    terms = Terms(system.terms.variables, tuple(system.terms.members[j] for j in used))
    table = table[:, used].astype(np.result_type(table, float))
    states = primed(system.states, system.order)

    def right_side(t: float, y: Any) -> np.ndarray:
        y = np.asarray(in_order(y, states), table.dtype)
        sample = y if u is None else np.append(y, in_order(u(t), system.inputs))
        rates = table @ terms.on_host(sample)
        return np.concatenate([y[len(table) :], rates])

    return right_side


def notebook_display(model: Model) -> dict[str, str]:
    """Typeset equations for one model, and a table for an ensemble."""
    if not concrete(model) or (model.shape and not is_ensemble(model)):
        return {}
    seconds = "Time is in seconds." * bool(model.system.time_unit)
    if not model.shape:
        notes = " ".join([seconds, status_line(model)]).strip()
        return {
            "text/latex": "$$" + to_latex(model) + rf"\qquad {_name(notes)}" * bool(notes) + "$$"
        }
    rows = [
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for index, row in enumerate(ensemble_table(model))
        for tag in ["td" if index else "th"]
    ]
    caption = f"<caption>{ensemble_heading(model)}. {seconds}</caption>"
    # The classes keep MathJax from reading a dollar sign in a name.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return {"text/html": opening + caption + "".join(rows) + "</table>"}
