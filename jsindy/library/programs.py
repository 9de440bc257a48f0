"""Read a traced function back as expressions."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Var

from jsindy._numerics import concrete
from jsindy.library.expressions import TEXT, Expression

Node = Expression | str | float | None  # None is what no expression can hold

_MOST_OPERATIONS = 200  # about a page. A value that a loop reuses doubles the text at each turn.
_OPERATIONS = {name: name for name in TEXT} | {
    "neg": "negative", "sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power",
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal",
    "eq": "equal", "ne": "not_equal", "max": "maximum", "min": "minimum", "logistic": "expit",
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
}  # fmt: skip


def expressions(program: Jaxpr, variables: Sequence[str]) -> list[Expression | None]:
    """One for each result of a function of these scalars; None where it uses anything else."""
    return [
        node if node is None or isinstance(node, Expression) else Expression("positive", (node,))
        for node in _results(program, variables)
    ]


def _number(value: object) -> float | None:
    if not concrete(value) or np.ndim(array := np.asarray(value)) or array.dtype.kind not in "iuf":
        return None
    return float(str(array))  # the shortest digits, so that float32's 0.1 is 0.1 again


def _results(program: Jaxpr, arguments: Sequence[Node]) -> list[Node]:
    known = dict(zip(program.invars, arguments, strict=True))
    known |= zip(program.constvars, map(_number, program.consts), strict=True)

    def read(atoms: Sequence) -> list[Node]:
        return [_number(x.val) if isinstance(x, Literal) else known.get(x) for x in atoms]

    for equation in program.eqns:
        operands = read(equation.invars)
        if equation.primitive.name == "jit":
            results = _results(equation.params["jaxpr"], operands)
            if equation.params["name"] == "clip":
                results = list(map(_as_clip, results))
            known |= zip(equation.outvars, results, strict=True)
        elif operands and None not in operands and len(equation.outvars) == 1:
            node = _applied(equation, operands)
            if not isinstance(node, Expression) or node.size <= _MOST_OPERATIONS:
                known[equation.outvars[0]] = node
    return read(program.outvars)


def _as_clip(node: Node) -> Node:
    match node:
        case Expression("minimum", (high, Expression("maximum", (low, x)))):
            return Expression("clip", (x, low, high))
    return node


def _kind(atom: Var | Literal) -> str:
    """Of its values: "b", "i" or "f", and "" for anything but one real scalar."""
    kinds = {"b": jnp.bool_, "i": jnp.integer, "f": jnp.floating}
    if not isinstance(aval := atom.aval, ShapedArray) or aval.shape:
        return ""
    return "".join(letter for letter, kind in kinds.items() if jnp.issubdtype(aval.dtype, kind))


def _applied(equation: JaxprEqn, operands: list) -> Node:
    name, first = equation.primitive.name, operands[0]
    match name, _kind(equation.invars[0]) + _kind(equation.outvars[0]):
        case "convert_element_type" | "copy", "ff" | "if" | "ii" | "bb":
            return first
        case "convert_element_type", "bf" | "bi":
            return Expression("where", (first, 1.0, 0.0))
        case "select_n", "bf" | "bi":
            return Expression("where", (first, operands[2], operands[1]))
        case "and" | "or" | "not", "bb":
            return Expression(f"logical_{name}", tuple(operands))
        case "integer_pow" | "square", "ff":
            return Expression("power", (first, float(equation.params.get("y", 2))))
        case ("add" | "sub" | "mul" | "neg", "ii") | (_, "ff" | "fb") if name in _OPERATIONS:
            return Expression(_OPERATIONS[name], tuple(operands))
    return None
