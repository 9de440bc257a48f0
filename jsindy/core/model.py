"""Equations with their coefficients: one model, or many along leading axes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from types import EllipsisType
from typing import Generic, Self, TypeVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jsindy._numerics import concrete, namespace, replaced
from jsindy.core.display import as_plain_text, for_notebooks
from jsindy.core.fits import Fits
from jsindy.core.kernels import kernel
from jsindy.core.status import usable
from jsindy.core.system import System, primed
from jsindy.data import TableLike, named_columns
from jsindy.library import Library, LibraryLike, as_library
from jsindy.library.base import Listed

R = TypeVar("R")


class Model(eqx.Module, Generic[R]):
    """Equations x' = Ξ Θ(x, u). An ensemble or a sweep is a `Model` with leading axes.

    Attributes:
        coefficients: In the user's units; NaN where the fit failed.
        status: A `Status` code.
        system: The names of the equations and terms, and any prior knowledge.
        standard_errors: Of the coefficients, given the terms; None where the solver has none.
        rows: How many rows the fit used.
        offered: In an ensemble, the terms that each member was allowed.
        magnitudes: The typical size of each variable, which sets a simulation's tolerances.
        report: What `discover` and its like found out about the data and the terms; else None.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": 2, "x^2": -1}}, js.library.polynomial(2))
        >>> print(model, model.predict([3.0]))
        x' = 2.000 x - 1.000 x^2 [-3.]
    """

    coefficients: Inexact[Array, "*batch equations terms"]
    status: Int[Array, "*batch"]
    system: System = eqx.field(static=True)
    standard_errors: Float[Array, "*batch equations terms"] | None = None
    rows: Int[Array, "*batch"] | None = None
    offered: Bool[Array, "*batch equations terms"] | None = None
    magnitudes: Float[Array, "*batch variables"] | None = None
    report: R = cast(R, None)

    @classmethod
    def from_equations(
        cls,
        equations: Mapping[str, Mapping[str, ArrayLike]],
        library: LibraryLike,
        *,
        inputs: Sequence[str] = (),
        order: int = 1,
        discrete: bool = False,
    ) -> Self:
        """A model that you know: `{"x": {"y": 1.0}, "y": {"x": -4.0}}` is x' = y, y' = −4x."""
        states = tuple(equations)
        terms = as_library(library).bind((*primed(states, order), *inputs))
        system = System(terms, states, tuple(inputs), "map" if discrete else "ode", order)
        table: list[list[ArrayLike]] = [[0.0] * len(terms) for _ in states]
        for row, equation in zip(table, equations.values(), strict=True):
            for term, value in equation.items():
                row[system.term(term)] = value
        coefficients = jnp.array(table, jnp.result_type(float, jnp.array(table)))
        return cls(coefficients, jnp.zeros((), jnp.int32), system)

    @property
    def terms(self) -> tuple[str, ...]:
        return self.system.terms.names

    @property
    def library(self) -> Library:
        """Exactly this model's terms, to build another problem with."""
        return Listed(self.system.terms.members)

    @property
    def names(self) -> tuple[str, ...]:
        """The states, one for each equation."""
        return self.system.states

    @property
    def shape(self) -> tuple[int, ...]:
        """The leading axes: () for one model, (members,) for an ensemble."""
        return self.coefficients.shape[:-2]

    @property
    def ok(self) -> Bool[Array, "*batch"]:
        """Whether the coefficients stand."""
        return usable(self.status)

    @property
    def support(self) -> Bool[Array, "*batch equations terms"]:
        """Which terms are in the equations."""
        return jnp.abs(self.coefficients) > 0

    @property
    def fits(self) -> Fits:
        return Fits(*(getattr(self, name) for name in Fits._fields))

    @property
    def nameless(self) -> Self:
        return replaced(self, {"system": self.system.nameless, "report": None})

    def coefficient(self, equation: str, term: str) -> Inexact[Array, "*batch"]:
        """One coefficient by name, such as `model.coefficient("y", "x z")`."""
        return self.coefficients[..., self.system.equation(equation), self.system.term(term)]

    def predict(self, x: TableLike, u: TableLike | None = None) -> Array:
        """The right-hand sides, as (*batch, *samples, equations).

        `x` is one sample or many. At a higher order it holds the states, then their derivatives.
        """
        system, variables = self.system, self.system.terms.variables
        system.check_inputs(u)
        x = named_columns(x, variables[: len(variables) - len(system.inputs)])
        return _predict(self, x, None if u is None else named_columns(u, system.inputs))

    __call__ = predict

    def replace(self, **changes: object) -> Self:
        """A copy with some attributes changed, such as `coefficients=`."""
        return replaced(self, changes)

    def __getitem__(self, index: ArrayLike | slice | Sequence[object] | EllipsisType) -> Self:
        """Members, by NumPy's rules over the leading axes."""
        places = np.arange(np.prod(self.shape, dtype=int)).reshape(self.shape)
        picks = namespace(index).asarray(places)[index]
        return jax.tree.map(lambda leaf: leaf[picks], self.flattened())

    def __iter__(self) -> Iterator[Self]:
        if not self.shape:
            raise TypeError("This is one model, not an ensemble or a sweep.")
        return (self[i] for i in range(self.shape[0]))

    def flattened(self) -> Self:
        """With exactly one leading axis."""
        depth = len(self.shape)
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[depth:]), self)

    def __str__(self) -> str:
        if concrete(self) and hasattr(self.coefficients, "shape") and self.status is not None:
            return as_plain_text(self.system, self.fits)
        return f"Model of {self.names} with coefficients {self.coefficients!r}"

    __repr__ = __str__

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return for_notebooks(self.system, self.fits) if concrete(self) else {}


@kernel
def _predict(model: Model, x: Array, u: Array | None) -> Array:
    if u is not None:
        x = jnp.concatenate([x, jnp.broadcast_to(u, (*x.shape[:-1], u.shape[-1]))], axis=-1)
    samples = x.reshape(-1, x.shape[-1]).astype(jnp.result_type(x, model.coefficients))
    table = model.coefficients.reshape(-1, len(model.terms))
    values = jax.vmap(lambda sample: model.system.terms.combine(table, sample))(samples)
    values = values.reshape(len(samples), math.prod(model.shape), len(model.names)).swapaxes(0, 1)
    return values.reshape(*model.shape, *x.shape[:-1], -1)
