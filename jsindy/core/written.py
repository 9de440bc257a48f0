"""Known forms: the model of equations that the user writes as a function."""

from collections.abc import Callable, Iterator, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from jsindy._numerics import concrete, namespace
from jsindy.core.model import Model
from jsindy.core.system import Prior, System
from jsindy.library import Term, Terms
from jsindy.library.programs import expressions
from jsindy.library.terms import TIME, Constants, Custom, Form, Rate, Sample, rates_of


class _AnySample(Sample):
    """It has every name, since the hidden states are not known until the form returns."""

    def __init__(self, names: tuple[str, ...], value: Array) -> None:
        self.__count, self.__value = len(names), value

    def __getitem__(self, key: str | int) -> Array:
        return self.__value

    def __iter__(self) -> Iterator[Array]:
        return iter([self.__value] * self.__count)


def written_model(
    function: Form,
    constants: Mapping[str, ArrayLike],
    measured: tuple[str, ...],
    inputs: tuple[str, ...] = (),
    time_unit: str | None = None,
) -> Model:
    """The model of `function(s, p) -> {state: rate}`, at these values of its constants.

    The states are the measured ones and then the hidden. Each rate is one term, and the prior
    fixes every coefficient, at 1 or 0.
    """
    values = _read_constants(constants)
    names = tuple(values)
    states = _states(function, names, measured, inputs)
    listed = *states, *inputs
    if shared := [name for name in names if name in (*listed, TIME)]:
        raise ValueError(
            f"The constant {shared[0]!r} has the name of a state, an input or the time. Rename it."
        )
    clock = (TIME,) * (TIME not in listed)
    rates = _terms(
        function, states, Terms((*listed, *clock, *names), (), len(clock + names)), names
    )
    members = tuple(dict.fromkeys(rates))
    used = Terms((*listed, *clock, *names), members, len(clock + names)).used
    if idle := [name for name in names if name not in used]:
        raise ValueError(f"No rate uses the constants {idle}. Use them, or leave them out.")
    clock *= TIME in used
    table = np.eye(len(members))[[members.index(rate) for rate in rates]]
    system = System(
        Terms((*listed, *clock, *names), members, len(clock + names)),
        states,
        inputs,
        time_unit=time_unit,
        prior=Prior(fixed=tuple(enumerate(table.ravel().tolist()))),
        timed=bool(clock),
        constants=names,
    )
    table, status, values = jax.device_put((table, np.int32(0), list(values.values())))
    return Model(table, status, system, constants=dict(zip(names, values, strict=True)))


def form_states(function: Form, constants: Mapping[str, ArrayLike]) -> tuple[str, ...]:
    """The states that the form gives rates for, in its order."""
    return _states(function, tuple(_read_constants(constants)), (), ())


def _read_constants(constants: Mapping[str, ArrayLike]) -> dict[str, Array]:
    if not isinstance(constants, Mapping) or not all(isinstance(x, str) for x in constants):
        raise TypeError(
            f'The constants must be a dict of name to value, as {{"k": 0.5}}, not {constants!r}.'
        )
    values = {name: namespace(value).asarray(value) for name, value in constants.items()}
    for name, value in values.items():
        if value.ndim or value.dtype.kind not in "iuf" or (concrete(value) and ~np.isfinite(value)):
            raise ValueError(f"The constant {name!r} must be one number, not {constants[name]!r}.")
    return {name: value.astype(float) for name, value in values.items()}


def _states(
    function: Form, constants: tuple[str, ...], measured: tuple[str, ...], inputs: tuple[str, ...]
) -> tuple[str, ...]:
    if not callable(function):
        raise TypeError(f"The form must be a function of s and p, not {function!r}.")
    keys: list[str] = []

    def call(x: Array) -> None:
        sample = _AnySample((*measured, *inputs), x)
        keys.extend(rates_of(function, sample, Constants(constants, lambda _: x)))

    jax.eval_shape(call, 1.0)
    if absent := [name for name in measured if name not in keys]:
        raise ValueError(
            f"The columns {absent} have no equation; the form gives rates for {keys}. Name the "
            "columns after their states, and give a column that drives the system as `u`."
        )
    if driven := [name for name in inputs if name in keys]:
        raise ValueError(f"{driven} cannot be inputs, since the form gives them rates.")
    return tuple(dict.fromkeys([*measured, *keys]))


def _terms(
    function: Form, states: tuple[str, ...], offered: Terms, constants: tuple[str, ...]
) -> list[Term]:
    """Each state's rate: as an expression if one can hold it, else as a call of the function."""
    variables = offered.variables

    def call(*values: Array) -> list[Array]:
        read: Callable[[str], Array] = dict(zip(variables, values, strict=True)).__getitem__
        own = variables[: len(variables) - len(constants)]
        sample = Sample(own, read, offered.unlisted - len(constants))
        rates = rates_of(function, sample, Constants(constants, read))
        return [jnp.asarray(rates[x], jnp.result_type(rates[x], float)) for x in states]

    program = jax.make_jaxpr(call)(*np.ones(len(variables)))
    opaque = (Rate(function, getattr(function, "__name__", "form"), x, constants) for x in states)
    return [
        Term.of([expression or Custom(rate.name, rate)])
        for expression, rate in zip(expressions(program, variables), opaque, strict=True)
    ]
