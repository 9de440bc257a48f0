"""Formulas as small trees, which can be evaluated, compared, printed and saved."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from jsindy._numerics import HostArray, namespace

# Each operation has the name and the arguments of a function of NumPy and `jax.numpy`, or of their
# `scipy.special`.
SPECIAL = frozenset(["expit", "erf"])
LOGIC, COMPARISON, SUM, RATIO, PRODUCT, POWER, ATOM = range(7)  # from the loosest bond


class Spelling(NamedTuple):
    """How an operation is written."""

    template: str
    bond: int = ATOM
    needs: tuple[int, ...] = (LOGIC,) * 3  # An operand of a looser bond takes brackets.


def infix(sign: str, bond: int, *needs: int) -> Spelling:
    return Spelling(f"{{}}{sign}{{}}", bond, needs or (bond + 1, bond + 1))


def _call(name: str, arity: int = 1) -> Spelling:
    return Spelling(f"{name}({', '.join(['{}'] * arity)})")


_CIRCULAR = "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh"
_PLAIN = f"{_CIRCULAR} sqrt cbrt exp expm1 log log1p abs sign floor ceil erf"
TEXT = {name: _call(name) for name in _PLAIN.split()} | {
    "positive": Spelling("{}"),
    "negative": Spelling("-{}", PRODUCT, (PRODUCT,)),
    "add": infix(" + ", SUM, SUM, SUM),
    "subtract": infix(" - ", SUM, SUM, RATIO),
    "multiply": infix(" ", PRODUCT, PRODUCT, PRODUCT),
    "divide": infix("/", RATIO, PRODUCT, POWER),
    "power": infix("^", POWER),
    "less": infix(" < ", COMPARISON),
    "less_equal": infix(" <= ", COMPARISON),
    "greater": infix(" > ", COMPARISON),
    "greater_equal": infix(" >= ", COMPARISON),
    "equal": infix(" == ", COMPARISON),
    "not_equal": infix(" != ", COMPARISON),
    "logical_and": infix(" and ", LOGIC),
    "logical_or": infix(" or ", LOGIC),
    "logical_not": _call("not"),
    "expit": _call("logistic"),
    "maximum": _call("max", 2),
    "minimum": _call("min", 2),
    "arctan2": _call("arctan2", 2),
    "clip": _call("clip", 3),
    "where": _call("where", 3),
}


class Notation(NamedTuple):
    """A way to write expressions. `times` stands before a number, which would else run on."""

    spellings: Mapping[str, Spelling] = TEXT
    variable: Callable[[str], str] = str
    number: Callable[[str], str] = str
    brackets: str = "({})"
    times: str = " * "


@dataclasses.dataclass(frozen=True)
class Expression:
    """An operation on further expressions, on variables by name, and on numbers."""

    operation: str
    operands: tuple["Expression | str | float", ...]

    def __post_init__(self) -> None:
        # A file gives the name, which is then looked up in NumPy.
        if self.operation not in TEXT:
            raise ValueError(f"An expression has no operation {self.operation!r}.")

    @property
    def name(self) -> str:
        return self.spelled(Notation())

    @functools.cached_property
    def size(self) -> int:
        """How many operations it has when written out."""
        return 1 + sum(x.size for x in self.operands if isinstance(x, Expression))

    @functools.cached_property
    def variables(self) -> frozenset[str]:
        inner = (x.variables for x in self.operands if isinstance(x, Expression))
        return frozenset(x for x in self.operands if isinstance(x, str)).union(*inner)

    def renamed(self, new: Mapping[str, str]) -> "Expression":
        operands = (
            x.renamed(new) if isinstance(x, Expression) else new[x] if isinstance(x, str) else x
            for x in self.operands
        )
        return Expression(self.operation, tuple(operands))

    def evaluate(self, values: Mapping[str, HostArray]) -> HostArray:
        """At these values of its variables; in NumPy if they are known."""
        xp = namespace(values)

        def value(node: Expression | str | float) -> HostArray:
            if not isinstance(node, Expression):
                return values[node] if isinstance(node, str) else node
            operands, last = list(map(value, node.operands)), node.operands[-1]
            if node.operation == "power" and isinstance(last, float) and last.is_integer():
                operands[1] = int(last)  # so that a negative base has a slope
            special = jax.scipy.special if xp is jnp else scipy.special
            return getattr(special if node.operation in SPECIAL else xp, node.operation)(*operands)

        with np.errstate(all="ignore"):  # `where` evaluates the side that it does not take
            return xp.asarray(value(self))

    def spelled(self, notation: Notation) -> str:
        spelling, parts = notation.spellings[self.operation], []
        for operand, needed in zip(self.operands, spelling.needs, strict=False):
            text, bond = _spelled(operand, notation)
            signed = text.startswith("-") and needed >= SUM and (parts or len(self.operands) == 1)
            parts.append(notation.brackets.format(text) if bond < needed or signed else text)
        if self.operation == "multiply" and _starts_with_number(self.operands[-1]):
            return notation.times.join(parts)
        return spelling.template.format(*parts)


def _starts_with_number(node: Expression | str | float) -> bool:
    if isinstance(node, Expression):
        return node.operation in ("multiply", "power") and _starts_with_number(node.operands[0])
    return not isinstance(node, str)


def _spelled(node: Expression | str | float, notation: Notation) -> tuple[str, int]:
    """Its text, and the bond of its outermost operation."""
    if isinstance(node, Expression):
        return node.spelled(notation), notation.spellings[node.operation].bond
    if isinstance(node, str):
        return notation.variable(node), ATOM
    figure = f"{node:g}"
    return notation.number(figure), PRODUCT if node < 0 or "e" in figure else ATOM
