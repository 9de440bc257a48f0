"""Equations with their coefficients: one model, or many along leading axes."""

from collections.abc import Iterator, Mapping, Sequence
from types import EllipsisType
from typing import Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jsindy._numerics import HostArray, concrete, namespace, replaced
from jsindy.core.display import as_plain_text, for_notebooks
from jsindy.core.fits import Fits
from jsindy.core.kernels import kernel
from jsindy.core.status import usable
from jsindy.core.system import System
from jsindy.data import TableLike, TimesLike, named_columns, read_clock, unpack
from jsindy.library import Library, LibraryLike, as_library
from jsindy.library.base import Listed

_BY_NAME = "constants", "constant_errors"


class Model[R](eqx.Module):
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
        constants: Those inside the terms, by name. One that differs by run has a last axis of runs.
        constant_errors: Their standard errors; None where there are none.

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
    constants: dict[str, Float[Array, "..."]] = eqx.field(default_factory=dict)
    constant_errors: dict[str, Float[Array, "..."]] | None = None

    @classmethod
    def from_equations(
        cls,
        equations: Mapping[str, Mapping[str, ArrayLike]],
        library: LibraryLike,
        *,
        inputs: Sequence[str] = (),
        held: Sequence[str] = (),
        order: int = 1,
        discrete: bool = False,
    ) -> Self:
        """A model that you know: `{"x": {"y": 1.0}, "y": {"x": -4.0}}` is x' = y, y' = −4x.

        The inputs named in `held` keep each sample's value until the next in a simulation.
        """
        states, kind = tuple(equations), "map" if discrete else "ode"
        held = (held,) if isinstance(held, str) else tuple(held)
        system = System.over(as_library(library), states, tuple(inputs), kind, order, held=held)
        table: list[list[ArrayLike]] = [[0.0] * len(system.terms) for _ in states]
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
        self.system.refuse_constants("A regression", "Fit it with `js.estimate`.")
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
    def constant_fits(self) -> dict[str, Fits]:
        """Each constant as a table of one row, with a column for each run, for statistics."""

        def table(values: Array) -> HostArray:
            return namespace(values).asarray(values).reshape(*self.shape, 1, -1)

        errors, found = self.constant_errors or {}, {}
        for name in self._checked_constants():
            values, error = table(self.constants[name]), errors.get(name)
            offered: HostArray = None if self.offered is None else np.ones(values.shape, bool)
            error = None if error is None else table(error)
            found[name] = Fits(values, self.status, error, None, offered, None)
        return found

    @property
    def nameless(self) -> Self:
        return replaced(self.under(self.system.nameless), {"report": None})

    def under(self, system: System) -> Self:
        """With the names of a system that differs from its own in names alone."""
        new = dict(zip(self.system.constants, system.constants, strict=False))
        changes = {
            field: {new.get(name, name): value for name, value in table.items()}
            for field in _BY_NAME
            if (table := getattr(self, field))
        }
        return replaced(self, {"system": system, **changes})

    def _checked_constants(self) -> tuple[str, ...]:
        names, given = self.system.constants, tuple(self.constants or ())
        if set(given) != set(names):
            raise ValueError(f"The model needs the constants {names}, but has {given}.")
        return names

    @property
    def runs(self) -> int | None:
        """How many runs its constants have values for; None if no constant differs by run."""
        shapes = {name: np.shape(self.constants[name]) for name in self._checked_constants()}
        counts = {shape[-1] for shape in shapes.values() if shape[:-1] == self.shape != shape}
        if not {*shapes.values()} <= {self.shape, (*self.shape, max(counts, default=0))}:
            raise ValueError(
                f"Each constant needs the model's shape, {self.shape}, perhaps with one count of "
                f"runs after it, but they have {shapes}."
            )
        return max(counts, default=None)

    def for_run(self, run: int | Int[Array, ""]) -> Self:
        """The model of one run, with that run's value of each constant that differs by run."""
        runs, depth = self.runs, len(self.shape)
        if runs is None:
            return self
        if concrete(run) and not -runs <= run < runs:
            raise IndexError(f"There is no run {run}; the constants are for {runs} runs.")

        def pick(value: Array) -> Array:
            return jnp.asarray(value)[..., run] if np.ndim(value) > depth else value

        tables = {field: (getattr(self, field) or {}).items() for field in _BY_NAME}
        return replaced(self, {f: {k: pick(v) for k, v in t} for f, t in tables.items() if t})

    def shared_constants(self) -> Float[Array | np.ndarray, "*batch constants"]:
        """The constants in the system's order. None may differ by run."""
        if self.runs:
            raise ValueError(
                "This model has constants that differ by run. Pick `model.for_run(i)`."
            )
        values = [self.constants[name] for name in self.system.constants]
        return namespace(values).stack(values, axis=-1) if values else np.zeros((*self.shape, 0))

    def coefficient(self, equation: str, term: str) -> Inexact[Array, "*batch"]:
        """One coefficient by name, such as `model.coefficient("y", "x z")`."""
        return self.coefficients[..., self.system.equation(equation), self.system.term(term)]

    def predict(
        self, x: TableLike, u: TableLike | None = None, *, t: TimesLike | None = None
    ) -> Array:
        """The right-hand sides, as (*batch, *samples, equations).

        `x` is one sample or many. At a higher order it holds the states, then their derivatives.
        `t` is the time, or each sample's, for terms that read it. If a constant differs by run, an
        axis of runs follows the batch.
        """
        system, variables = self.system, self.system.terms.variables
        system.check_inputs(u)
        others = len(system.inputs) + system.timed + len(system.constants)
        states = named_columns(x, variables[: len(variables) - others])
        columns = [] if u is None else [named_columns(u, system.inputs)]
        if system.timed:
            columns.append(_times(t, states.shape[:-1])[..., None])
        return _predict(self, states, columns, self.runs)

    __call__ = predict

    def replace(self, **changes: object) -> Self:
        """A copy with some attributes changed, such as `coefficients=` or all the `constants=`."""
        for field in _BY_NAME:
            if isinstance(table := changes.get(field), Mapping):
                changes[field] = {
                    name: value if hasattr(value, "shape") else jnp.asarray(value, float)
                    for name, value in table.items()
                }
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
            return as_plain_text(self.system, self.fits, self.constant_fits)
        return f"Model of {self.names} with coefficients {self.coefficients!r}"

    __repr__ = __str__

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return for_notebooks(self.system, self.fits, self.constant_fits) if concrete(self) else {}


def _times(t: TimesLike | None, samples: tuple[int, ...]) -> HostArray:
    if t is None:
        raise ValueError("This model's terms read the time; give `t`.")
    times = unpack(t).values
    times = times if times.dtype.kind in "iuf" else read_clock(t, None, grid=False).times
    if times.shape != samples[len(samples) - times.ndim :]:
        raise ValueError(f"t has shape {times.shape} for samples of shape {samples}.")
    return times.astype(float)


@kernel
def _predict(model: Model, x: Array, columns: list[Array], runs: int | None) -> Array:
    if runs:
        each = jax.vmap(lambda run: _predict(model.for_run(run), x, columns, None))
        return jnp.moveaxis(each(jnp.arange(runs)), 0, len(model.shape))
    inputs, lead = columns[: bool(model.system.inputs)], x.shape[:-1]
    dtype = jnp.result_type(x, model.coefficients, *inputs)
    x = jnp.concatenate([jnp.broadcast_to(c, (*lead, c.shape[-1])) for c in (x, *columns)], axis=-1)
    samples = x.reshape(-1, x.shape[-1]).astype(dtype)

    def rates(table: Array, constants: Array) -> Array:
        variables = jax.vmap(jnp.append, (0, None))(samples, constants.astype(dtype))
        return jax.vmap(model.system.terms.combine, (None, 0))(table, variables)

    members = model.flattened()
    if model.system.constants:
        values = jax.vmap(rates)(members.coefficients, jnp.asarray(members.shared_constants()))
    else:  # The members share the terms' values.
        values = rates(members.coefficients.reshape(-1, len(model.terms)), jnp.zeros(0))
        values = values.reshape(len(samples), *members.coefficients.shape[:2]).swapaxes(0, 1)
    return values.reshape(*model.shape, *lead, len(model.names))
