"""Models as text, LaTeX, SymPy, a DataFrame or a NumPy function. Names stay text in each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jsindy.core.latex import aligned
from jsindy.core.model import Model
from jsindy.core.system import primed
from jsindy.core.text import equation_lines
from jsindy.data import in_order
from jsindy.errors import require
from jsindy.library import Terms
from jsindy.library.terms import BuiltIn, Factor


def _single(model: Model) -> np.ndarray:
    if model.shape:
        raise ValueError(f"These are {model.shape} models. Pick one, or aggregate them.")
    return np.asarray(model.coefficients)


def equations(model: Model, digits: int = 4) -> list[str]:
    """One model's equations, with `digits` significant figures."""
    return equation_lines(model.system, _single(model), digits)


def to_latex(model: Model, digits: int = 4) -> str:
    """The equations as an `aligned` environment."""
    return aligned(model.system, _single(model), digits)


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
        for side, row in zip(system.left_sides, _single(model), strict=True)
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
    system, table = model.system, _single(model)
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
