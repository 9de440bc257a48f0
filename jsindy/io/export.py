"""Models as text, LaTeX, SymPy, a DataFrame or a NumPy function. Names stay text in each."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from jsindy.core import Model, aligned, equation_lines, primed
from jsindy.data import TableLike, in_order
from jsindy.errors import require
from jsindy.library import Terms
from jsindy.library.terms import BuiltIn, Factor

if TYPE_CHECKING:
    from pandas import DataFrame
    from sympy import Eq, Expr


def _single(model: Model) -> np.ndarray:
    if model.shape:
        raise ValueError(f"These are {model.shape} models. Pick one, or aggregate them.")
    return np.asarray(model.coefficients)


def equations(model: Model, digits: int = 4) -> list[str]:
    """One model's equations, with `digits` significant figures.

    Returns:
        One line for each equation.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.equations(model, digits=2)
        ["x' = -1.0 x"]
    """
    return equation_lines(model.system, _single(model), digits)


def to_latex(model: Model, digits: int = 4) -> str:
    r"""The equations as an `aligned` environment.

    Returns:
        The source, to put between maths delimiters.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> print(js.to_latex(model, digits=2))
        \begin{aligned}
        {x}' &= -1.0\,x
        \end{aligned}
    """
    return aligned(model.system, _single(model), model.constant_fits, digits)


def to_sympy(model: Model) -> list["Eq"]:
    """One SymPy equation for each state. Names become symbols as they are, and are never parsed.

    A custom term becomes a symbol of its name, or an undefined function of its arguments.

    Returns:
        A list of `sympy.Eq`, each with a symbol such as x' on its left.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.to_sympy(model)
        [Eq(x', -1.0*x)]
    """
    sympy, system = require("sympy", "export"), model.system

    def expression(factor: Factor) -> "Expr":
        if isinstance(factor, str):
            return sympy.Symbol(str(factor))
        if isinstance(factor, BuiltIn):
            x, name = expression(factor.variable), factor.function
            special = {"chebyshev": sympy.chebyshevt(factor.k, x), "conj": sympy.conjugate(x)}
            return special[name] if name in special else getattr(sympy, name)(factor.k * x)
        arguments = list(map(expression, factor.arguments))
        return sympy.Function(factor.label)(*arguments) if arguments else expression(factor.label)

    terms = [sympy.Mul(*map(expression, term.factors)) for term in system.terms.members]
    sums = [
        sum(c.item() * x for c, x in zip(row, terms, strict=True) if c) for row in _single(model)
    ]
    sides = zip(map(expression, system.left_sides), sums, strict=True)
    return [sympy.Eq(left, right, evaluate=False) for left, right in sides]


def to_frame(model: Model) -> "DataFrame":
    """The coefficients as a DataFrame: terms across, and members and equations down.

    Returns:
        A frame of (members × equations, terms), indexed by the members' places and the left sides.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.to_frame(model).loc["x'"].to_dict()
        {'1': 0.0, 'x': -1.0, 'x^2': 0.0}
    """
    pandas = require("pandas", "export")
    index = pandas.Index(model.system.left_sides, name="equation")
    if model.shape:
        index = pandas.MultiIndex.from_product([*map(range, model.shape), index])
    table = np.reshape(model.coefficients, (len(index), -1))
    return pandas.DataFrame(table, index, list(model.terms))


def to_function(
    model: Model, u: Callable[[float], TableLike] | None = None
) -> Callable[[float, TableLike], np.ndarray]:
    """The right-hand side f(t, y) in NumPy, for `scipy.integrate.solve_ivp`.

    At a higher order, y holds the states and then their derivatives. `u(t)` gives the inputs.

    Returns:
        A function from a time and a vector y to y', in float64; for a map, to the next y.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.to_function(model)(0.0, [3.0]).tolist()
        [-3.0]
    """
    system, table = model.system, _single(model)
    if system.kind not in ("ode", "map"):
        raise ValueError(f"A {system.kind} model has no right-hand side of this form.")
    system.check_inputs(u)
    used = np.flatnonzero(table.any(axis=0)) if table.any() else [0]
    terms = Terms(system.terms.variables, tuple(system.terms.members[j] for j in used))
    table = table[:, used].astype(np.result_type(table, float))
    states = primed(system.states, system.order)

    def right_side(t: float, y: TableLike) -> np.ndarray:
        state = np.asarray(in_order(y, states), table.dtype)
        sample = state if u is None else np.append(state, in_order(u(t), system.inputs))
        return np.concatenate([state[len(table) :], table @ terms.on_host(sample)])

    return right_side
