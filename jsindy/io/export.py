"""Models as text, LaTeX, SymPy, a DataFrame or a NumPy function. Names stay text in each."""

import operator
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from jsindy.core import Model, aligned, constant_lines, equation_lines, primed
from jsindy.data import TableLike, in_order
from jsindy.errors import require
from jsindy.library.expressions import Expression
from jsindy.library.terms import BuiltIn, Custom, Factor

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
        One line for each equation, and then one for each constant.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.equations(model, digits=2)
        ["x' = -1.0 x"]
    """
    lines = equation_lines(model.system, _single(model), digits)
    return lines + constant_lines(model.constant_fits, digits)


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


def to_sympy(model: Model, *, values: bool = True) -> list["Eq"]:
    """One SymPy equation for each state. Names become symbols as they are, and are never parsed.

    A custom term becomes a symbol of its name, or an undefined function of its arguments. A
    constant takes its value, unless it differs by run or `values` is False.

    Returns:
        A list of `sympy.Eq`, each with a symbol such as x' on its left.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.to_sympy(model)
        [Eq(x', -1.0*x)]
    """
    sympy, system = require("sympy", "export"), model.system

    table, operations = _single(model), _sympy_operations(sympy)
    known = {name: x for name, x in model.constants.items() if values and np.ndim(x) == 0}

    def expression(factor: Factor | float) -> "Expr":
        if isinstance(factor, str):
            return (
                sympy.Float(float(known[factor])) if factor in known else sympy.Symbol(str(factor))
            )
        if isinstance(factor, Expression):
            name = factor.operation
            operation = operations.get(name) or getattr(sympy, name.replace("arc", "a"))
            return operation(*map(expression, factor.operands))
        if not isinstance(factor, BuiltIn | Custom):
            return sympy.Integer(factor) if factor % 1 == 0 else sympy.Float(factor)
        if isinstance(factor, BuiltIn):
            x, name = expression(factor.variable), factor.function
            special = {"chebyshev": sympy.chebyshevt(factor.k, x), "conj": sympy.conjugate(x)}
            return special[name] if name in special else getattr(sympy, name)(factor.k * x)
        arguments = list(map(expression, factor.arguments))
        return sympy.Function(factor.label)(*arguments) if arguments else expression(factor.label)

    terms = [sympy.Mul(*map(expression, term.factors)) for term in system.terms.members]
    sums = [
        sum(
            x if system.written and c == 1 else c.item() * x
            for c, x in zip(row, terms, strict=True)
            if c
        )
        for row in table
    ]
    sides = zip(map(expression, system.left_sides), sums, strict=True)
    return [sympy.Eq(left, right, evaluate=False) for left, right in sides]


def _sympy_operations(sympy: ModuleType) -> dict[str, Callable[..., Any]]:
    """Those of an expression that SymPy has under another name, or not at all."""
    return {
        "positive": operator.pos, "negative": operator.neg, "add": operator.add,
        "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
        "power": operator.pow, "less": sympy.Lt, "less_equal": sympy.Le, "greater": sympy.Gt,
        "greater_equal": sympy.Ge, "equal": sympy.Eq, "not_equal": sympy.Ne,
        "logical_and": sympy.And, "logical_or": sympy.Or, "logical_not": sympy.Not,
        "maximum": sympy.Max, "minimum": sympy.Min, "abs": sympy.Abs, "ceil": sympy.ceiling,
        "cbrt": lambda x: sympy.sign(x) * sympy.cbrt(abs(x)),
        "expm1": lambda x: sympy.exp(x) - 1,
        "log1p": lambda x: sympy.log(1 + x),
        "expit": lambda x: 1 / (1 + sympy.exp(-x)),
        "clip": lambda x, low, high: sympy.Min(sympy.Max(x, low), high),
        "where": lambda test, then, otherwise: sympy.Piecewise((then, test), (otherwise, True)),
    }  # fmt: skip


def to_frame(model: Model) -> "DataFrame":
    """The coefficients as a DataFrame: terms across, and members and equations down.

    A known form has its constants down instead, with the columns "value" and "standard error". One
    that differs by run has a row for each, as "ka[0]".

    Returns:
        A frame of (members × equations, terms), indexed by the members' places and the left sides.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.to_frame(model).loc["x'"].to_dict()
        {'1': 0.0, 'x': -1.0, 'x^2': 0.0}
    """
    pandas = require("pandas", "export")
    index = pandas.Index(model.system.left_sides, name="equation")
    table, across = np.asarray(model.coefficients), list(model.terms)
    if model.system.written and model.system.constants:
        names, table = _constants_table(model)
        index, across = pandas.Index(names, name="constant"), ["value", "standard error"]
    if model.shape:
        index = pandas.MultiIndex.from_product([*map(range, model.shape), index])
    return pandas.DataFrame(table.reshape(len(index), -1), index, across)


def _constants_table(model: Model) -> tuple[list[str], np.ndarray]:
    """The rows' names, and (*batch, rows, 2) of values and standard errors."""
    names, parts = [], []
    for name, fits in model.constant_fits.items():
        varying = np.ndim(model.constants[name]) > len(model.shape)
        names += [name + f"[{run}]" * varying for run in range(fits.coefficients.shape[-1])]
        errors = np.nan if fits.standard_errors is None else fits.standard_errors
        parts.append(np.stack(np.broadcast_arrays(fits.coefficients, errors), axis=-1))
    return names, np.concatenate(parts, axis=-2)[..., 0, :, :]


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
    terms = system.terms.only(system.terms.members[j] for j in used)
    table = table[:, used].astype(np.result_type(table, float))
    states, constants = primed(system.states, system.order), model.shared_constants()

    def right_side(t: float, y: TableLike) -> np.ndarray:
        state = np.asarray(in_order(y, states), table.dtype)
        inputs = None if u is None else np.ravel(in_order(u(t), system.inputs))
        sample = system.sample(state, inputs, t, constants)
        return np.concatenate([state[len(table) :], table @ terms.on_host(sample)])

    return right_side
