"""What a table of coefficients means: the static half of a problem and of a model."""

import dataclasses
import functools
import math
from typing import Literal

import numpy as np

from jsindy._numerics import HostArray, namespace
from jsindy.data import (
    Record,
    RunsLike,
    TimesLike,
    in_order,
    measured_states,
    read_record,
    with_states,
)
from jsindy.library import Library, Terms

Entries = tuple[tuple[int, float], ...]  # (place in the flattened coefficients, value)


def dense(entries: Entries, shape: tuple[int, ...]) -> np.ndarray:
    table = np.zeros(math.prod(shape), np.result_type(float, *(value for _, value in entries)))
    for place, value in entries:
        table[place] = value
    return table.reshape(shape)


@dataclasses.dataclass(frozen=True)
class Prior:
    """What is known of the coefficients beforehand. `constrain` builds it from names."""

    kept: Entries = ()
    fixed: Entries = ()
    signs: Entries = ()
    equalities: tuple[tuple[Entries, float], ...] = ()  # Σ weight × coefficient = total

    def is_fixed(self, shape: tuple[int, ...]) -> np.ndarray:
        return dense(tuple((place, 1) for place, _ in self.fixed), shape) != 0

    def never_dropped(self, shape: tuple[int, ...]) -> np.ndarray:
        """The terms that a library ensemble must offer to every member."""
        needed = [entry for entries, total in self.equalities if total for entry in entries]
        return dense((*self.kept, *self.fixed, *needed), shape) != 0

    def equality_system(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """C and d of Cξ = d, on the flattened coefficients that are not fixed."""
        matrix = np.stack([dense(entries, shape).ravel() for entries, _ in self.equalities])
        totals = np.array([total for _, total in self.equalities])
        free = ~self.is_fixed(shape).ravel()
        return matrix * free, totals - matrix @ dense(self.fixed, shape).ravel()


def primed(states: tuple[str, ...], order: int) -> tuple[str, ...]:
    """The states and their derivatives below `order`: x, y, x', y'."""
    return tuple(name + "'" * k for k in range(order) for name in states)


@dataclasses.dataclass(frozen=True)
class System:
    """The equations' left-hand sides and candidate terms.

    The variables of an ODE or a map are the states with their lower derivatives, the inputs, the
    time if it is `timed`, and the constants.
    """

    terms: Terms
    states: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    kind: Literal["ode", "map", "pde", "regression"] = "ode"
    order: int = 1
    time_unit: str | None = None
    prior: Prior = Prior()
    axes: tuple[str, ...] = ()  # of a PDE, "t" first
    timed: bool = False
    constants: tuple[str, ...] = ()
    held: tuple[str, ...] = ()  # the inputs that keep each sample's value until the next

    @staticmethod
    def over(
        library: Library,
        states: tuple[str, ...],
        inputs: tuple[str, ...] = (),
        kind: Literal["ode", "map"] = "ode",
        order: int = 1,
        time_unit: str | None = None,
        held: tuple[str, ...] = (),
    ) -> "System":
        """Of an ODE or a map. It is timed if a term reads the time."""
        if unknown := [name for name in held if name not in inputs]:
            raise ValueError(f"{unknown} cannot be held; the inputs are {inputs}.")
        terms = library.bind((*primed(states, order), *inputs), time=True)
        timed = bool(terms.unlisted)
        return System(terms, states, inputs, kind, order, time_unit, timed=timed, held=held)

    @property
    def written(self) -> bool:
        """Whether it is a known form, whose terms are whole right-hand sides."""
        return all(term.is_rate for term in self.terms.members)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.states), len(self.terms)

    @property
    def left_sides(self) -> tuple[str, ...]:
        marks = {"ode": "'" * self.order, "map": "[k+1]", "pde": "_" + "t" * self.order}
        return tuple(name + marks.get(self.kind, "") for name in self.states)

    @functools.cached_property
    def nameless(self) -> "System":
        """What a kernel needs of it. Systems that differ only in their names give equal ones."""
        terms = self.terms.nameless
        new = dict(zip(self.terms.variables, terms.variables, strict=True))
        return System(
            terms,
            tuple(f"#{place}" for place in range(len(self.states))),
            tuple(new[name] for name in self.inputs),
            self.kind,
            self.order,
            prior=self.prior,
            axes=tuple(new.get(name, f"@{place}") for place, name in enumerate(self.axes)),
            timed=self.timed,
            constants=tuple(new[name] for name in self.constants),
            held=tuple(new[name] for name in self.held),
        )

    def without_prior(self) -> "System":
        return dataclasses.replace(self, prior=Prior())

    def without_equalities(self) -> "System":
        return dataclasses.replace(self, prior=dataclasses.replace(self.prior, equalities=()))

    def check_inputs(self, u: object) -> None:
        if (u is None) == bool(self.inputs):
            raise ValueError(f"This model's inputs are {self.inputs}; give `u` to match.")

    def read(self, x: RunsLike, t: TimesLike, u: RunsLike | None, partial: bool = False) -> Record:
        """A record to compare a model with. Tables' columns are matched to it by name.

        A `partial` one may lack some states, which are then missing throughout.
        """
        self.check_inputs(u)
        names = measured_states(x, t, self.states) if partial else self.states
        x, u = in_order(x, names), in_order(u, self.inputs)
        record = read_record(x, t, u=u, names=names, input_names=self.inputs)
        return self.complete(with_states(record, self.states))

    def complete(self, record: Record) -> Record:
        """The record with the time among its inputs, if the terms read it."""
        return record.with_time() if self.timed else record

    def sample(
        self, state: HostArray, u: HostArray | None, time: HostArray, constants: HostArray
    ) -> HostArray:
        """The terms' variables at one moment, in the state's type."""
        parts = [state, *[u] * bool(self.inputs), *[time] * self.timed]
        parts += [constants] * bool(self.constants)
        return namespace(parts).hstack(parts).astype(state.dtype)

    def refuse_constants(self, what: str, remedy: str) -> None:
        if self.constants:
            raise ValueError(f"{what} cannot take a model with constants. {remedy}")

    def equation(self, name: str) -> int:
        """The place of an equation, named by its state or by its left-hand side."""
        for names in (self.states, self.left_sides):
            if name in names:
                return names.index(name)
        raise ValueError(f"There is no equation {name!r}; the equations are {self.states}.")

    def term(self, name: str) -> int:
        if name not in self.terms.names:
            raise ValueError(f"There is no term {name!r}; the terms are {self.terms.names}.")
        return self.terms.names.index(name)

    def place(self, equation: str, term: str) -> int:
        """The place of a coefficient in the flattened table."""
        return self.equation(equation) * len(self.terms) + self.term(term)
