"""One run of one model."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, jaxprs_in_params
from jaxtyping import Array

from jsindy._numerics import HostArray, concrete, hyperparameter
from jsindy.core import Model, Status, System
from jsindy.data import stepwise
from jsindy.library import Term, Terms

if TYPE_CHECKING:
    import diffrax

    from jsindy.simulation.jumps import VectorField

BOUND = 1e6
_PROBES = 2**14  # of an input function: as many as a run's default steps could resolve
_JUMPS = frozenset(["sign", "floor", "ceil", "round", "rem", "lt", "le", "gt", "ge"])  # primitives
Inputs = Callable[[Array], Array] | Array | None  # a function of time, samples or constants


class Settings(eqx.Module):
    """`simulate`'s options, the equations that may use a jumping term, and the held inputs."""

    jumping: tuple[int, ...] = eqx.field(static=True)
    max_steps: int = eqx.field(static=True)
    rtol: Array
    bound: Array
    atol: Array | None = None
    solver: "diffrax.AbstractSolver | None" = None
    adjoint: "diffrax.AbstractAdjoint | None" = None
    held: HostArray | None = None  # whether each input is; None where none can be


class _Course(NamedTuple):
    """What the integrator must know of one run."""

    times: Array
    stops: Array | None  # where a step must end
    size: Array  # of each state
    limit: Array
    may_stick: tuple[int, ...]  # the states whose rates jump in any member
    jumping: Array  # whether each state's does in this one
    rough: bool  # whether any rate can jump, by a term or by an input
    holding: bool  # whether the rates must know which interval their step lies in


def settings_for(model: Model, times: int, u: Inputs = None, **options: Any) -> Settings:
    """`simulate`'s options, checked, with defaults for those that are missing or None.

    An input is held if the model says so, or if its samples in `u` are a staircase.
    """
    rtol = 1e-6 if jnp.finfo(model.coefficients.dtype).bits <= 32 else 1e-8
    options = {"rtol": rtol, "bound": BOUND} | {k: v for k, v in options.items() if v is not None}
    for name, low in ("rtol", 0), ("atol", 0), ("bound", 1):
        if name in options:
            options[name] = hyperparameter(name, options[name], low)
    jumping = _jumping_equations(model)
    # Error control spends some sixty steps on each jump.
    max_steps = options.pop("max_steps", 0) or 16_384 * (4 if jumping else 1) + 16 * times
    held = np.isin(model.system.inputs, model.system.held)
    held = held | stepwise(u) if getattr(u, "ndim", 0) == 2 else held
    holding = model.system.kind == "ode" and (not concrete(held) or held.any())
    return Settings(jumping, max_steps, **options, held=held if holding else None)


def _can_jump(equation: JaxprEqn) -> bool:
    nested = (inner for program in jaxprs_in_params(equation.params) for inner in program.eqns)
    return equation.primitive.name in _JUMPS or any(map(_can_jump, nested))


@functools.lru_cache(maxsize=64)
def _jumping_terms(terms: Terms) -> np.ndarray:
    """Which terms hold an operation that can jump."""

    def jumps(term: Term) -> bool:
        program = jax.make_jaxpr(terms.only([term]))(np.zeros(len(terms.variables)))
        return any(map(_can_jump, program.eqns))

    factors = {factor for factor in terms.custom if jumps(Term.of([factor]))}
    return np.array([not factors.isdisjoint(term.factors) for term in terms.members])


def _jumping_equations(model: Model) -> tuple[int, ...]:
    """Those in which some member uses such a term. Traced coefficients may use any."""
    terms = _jumping_terms(model.system.terms)
    if not terms.any():
        return ()
    known = concrete(model.coefficients)
    table = np.asarray(model.coefficients) if known else np.ones(model.system.shape)
    used = (np.abs(table[..., terms]) > 0).any(axis=-1).reshape(-1, len(model.names))
    return tuple(np.flatnonzero(used.any(axis=0)).tolist())


def _input_function(
    inputs: Inputs, times: Array, held: Array | None
) -> Callable[[Array, Array | None], Array | None]:
    """Of the time, and of its step's middle as `MidStep` gives it."""
    if callable(inputs):
        return lambda time, middle: inputs(time)
    if inputs is None or inputs.ndim == 1:
        return lambda time, middle: inputs
    backward = times[-1] < times[0]
    sign = jnp.where(backward, -1, 1)

    def input_at(time: Array, middle: Array | None) -> Array:
        joined = jax.vmap(jnp.interp, (None, None, 1))(sign * time, sign * times, inputs)
        if held is None or middle is None:
            return joined
        # Each interval holds the sample at its earlier end, whichever way the run goes.
        row = jnp.searchsorted(sign * times, middle, side="right") - 1 + backward
        return jnp.where(held, inputs.take(row, axis=0, mode="clip"), joined)

    return input_at


def _forcing(system: System) -> Terms:
    """The terms that read the time."""
    terms = system.terms
    time = terms.variables[-1 - len(system.constants)] if system.timed else None
    return terms.only(term for term in terms.members if time and time in terms.only([term]).used)


def _sizes(model: Model, start: Array) -> Array:
    size = jnp.abs(lax.stop_gradient(start))
    if model.magnitudes is not None:
        return jnp.maximum(size, model.magnitudes[: len(start)].astype(size.dtype))
    return jnp.where(size > 0, size, jnp.where(size.max() > 0, size.max(), 1))


def advance(
    model: Model,
    start: Array,
    times: Array,
    inputs: Inputs,
    settings: Settings,
    real: Array | None = None,
    origin: Array | float = 0.0,
) -> tuple[Array, Array]:
    """The states at the times, NaN from where the run stops, and its status.

    Only the first `real` times count. Terms read the time as `origin` plus these.
    """
    system, timed, constants = model.system, _forcing(model.system), model.shared_constants()
    sound = jnp.isfinite(jnp.hstack([model.coefficients.ravel(), constants, start])).all()
    # A failed member runs as x' = 0, so that it costs its batch no steps.
    model = model.replace(coefficients=jnp.where(sound, model.coefficients, 0))
    start, constants = jnp.where(sound, start, 0), jnp.where(sound, constants, 1)
    held = settings.held if getattr(inputs, "ndim", 0) == 2 else None
    input_at, size = _input_function(inputs, times, held), _sizes(model, start)

    def variables(time: Array, state: Array, middle: Array | None) -> Array:
        return system.sample(state, input_at(time, middle), origin + time, constants)

    def field(time: Array, state: Array, middle: Array | None) -> Array:
        """The model as a first-order system in the states and their lower derivatives."""
        rates = system.terms.combine(model.coefficients, variables(time, state, middle))
        return jnp.concatenate([state[len(rates) :], rates])

    def forcing(time: Array) -> Array:
        """It is searched for pulses as an input is, at a state that hides none."""
        return timed(variables(time, jnp.ones_like(start), None))

    limit = settings.bound.astype(size.dtype) * size
    if model.magnitudes is None:
        limit = jnp.maximum(limit.max(), settings.bound.astype(size.dtype))
    if system.kind == "map":
        states = lax.scan(lambda x, time: (field(time, x, None), x), start, times)[1]
        out_of_steps = False
    else:
        # Only the highest derivatives' rates hold terms.
        lower = len(start) - len(model.names)
        jumping = (model.coefficients[:, _jumping_terms(model.system.terms)] != 0).any(axis=1)
        signals = [inputs] * (inputs is not None) + [forcing] * bool(timed)
        found = (_stops(signal, times, len(times) if real is None else real) for signal in signals)
        found = [stops for stops in found if stops is not None]
        stops = jnp.concatenate(found) if found else None
        may_stick = tuple(lower + equation for equation in settings.jumping)
        rough = bool(may_stick) or callable(inputs)
        jumping = jnp.pad(jumping, (lower, 0))
        course = _Course(times, stops, size, limit, may_stick, jumping, rough, held is not None)
        integrate = _integrate_complex if jnp.iscomplexobj(start) else _integrate
        states, out_of_steps = integrate(field, start, course, settings)
    inside = (jnp.abs(states) <= limit).all(axis=1)
    inside = inside if real is None else inside | (jnp.arange(len(times)) >= real)
    reached = jnp.arange(len(times)) < jnp.where(inside.all(), len(times), inside.argmin())
    status = jnp.where(sound, run_status(inside.all(), out_of_steps), Status.NOT_FINITE.value)
    return jnp.where(reached[:, None] & sound, states, jnp.nan), status


def run_status(finished: Array, out_of_steps: Array | bool) -> Array:
    stop = jnp.where(out_of_steps, Status.TOO_MANY_STEPS.value, Status.DIVERGED.value)
    return jnp.where(finished, Status.OK.value, stop).astype(jnp.int32)


def _stops(inputs: Inputs, times: Array, real: Array | int) -> Array | None:
    """The times at which a step must end, so that none passes over a pulse in the input.

    They are the samples, or where a function turns. Between turns error control sees any change.
    """
    if not callable(inputs):
        return times if inputs is not None and inputs.ndim == 2 else None
    times, count = lax.stop_gradient(times), _PROBES + 4 * len(times)
    parts = (count - 1) // jnp.maximum(real - 1, 1)
    interval, part = jnp.divmod(jnp.arange(count), parts)
    early, late = (times[jnp.minimum(interval + k, len(times) - 1)] for k in (0, 1))
    probes = early + (late - early) * (part / parts).astype(times.dtype)
    values = lax.stop_gradient(jax.vmap(inputs)(probes))
    values = jnp.hstack([values.real, values.imag]) if jnp.iscomplexobj(values) else values
    slopes = jnp.sign(jnp.diff(values, axis=0))
    # Over a flat stretch the heading is that of the last slope.
    latest = lax.cummax(jnp.where(slopes != 0, jnp.arange(count - 1)[:, None], 0))
    turns = (jnp.take_along_axis(slopes, latest, axis=0)[:-1] * slopes[1:] < 0).any(axis=1)
    return jnp.append(jnp.where(turns, probes[1:-1], times[-1]), times[-1])


def _integrate_complex(
    field: "VectorField", start: Array, course: _Course, settings: Settings
) -> tuple[Array, Array]:
    """As real and then imaginary parts, since diffrax does not vouch for complex states."""

    def parts(state: Array) -> Array:
        return jnp.concatenate([state.real, state.imag])

    def whole(parts: Array) -> Array:
        return lax.complex(*jnp.split(parts, 2, axis=-1))

    def real_field(time: Array, state: Array, args: Array | None) -> Array:
        return parts(field(time, whole(state), args))

    size, limit, jumping, atol = jax.tree.map(
        lambda each: jnp.tile(each, 2) if each.size == len(start) else each,
        (course.size, course.limit, course.jumping, settings.atol),
    )
    may_stick = (*course.may_stick, *(len(start) + i for i in course.may_stick))
    course = course._replace(size=size, limit=limit, may_stick=may_stick, jumping=jumping)
    settings = dataclasses.replace(settings, atol=atol)
    states, out_of_steps = _integrate(real_field, parts(start), course, settings)
    return whole(states), out_of_steps


def _above_round_off(
    solver: "diffrax.AbstractSolver", rtol: Array, atol: Array
) -> "diffrax.AbstractSolver":
    """The solver, with a Newton iteration, if it has one, that can converge in this precision.

    By default that iteration aims at a hundredth of the run's tolerance, which in float32 is under
    the round-off, so that most steps fail. Tolerances that the user gave it are kept.
    """
    finder = getattr(solver, "root_finder", None)
    if finder is None or eqx.is_array_like(finder.rtol):
        return solver
    looser = jnp.maximum(1, 1000 * jnp.finfo(rtol.dtype).eps / jnp.where(rtol > 0, rtol, 1))
    finder = dataclasses.replace(finder, rtol=looser * rtol, atol=looser * atol)
    return eqx.tree_at(lambda whole: whole.root_finder, solver, finder)


def _integrate(
    field: "VectorField", start: Array, course: _Course, settings: Settings
) -> tuple[Array, Array]:
    import diffrax  # It takes most of a second, which a fit should not pay.

    from jsindy.simulation.holding import MidStep
    from jsindy.simulation.jumps import AcrossJumps, sticking

    times, size, limit = course.times, course.size, course.limit
    rtol, span = settings.rtol.astype(size.dtype), times[-1] - times[0]
    atol = rtol * size / 100 if settings.atol is None else settings.atol.astype(size.dtype)
    controller: diffrax.AbstractAdaptiveStepSizeController = diffrax.PIDController(rtol, atol)
    if course.may_stick:
        field = sticking(field, course.may_stick, rtol, atol, size, jnp.sign(span))
    if course.rough:
        # Half of the steps can slide for the whole span. An eighth is kept for the stops.
        least = course.jumping.any() * 2 * jnp.abs(span) / settings.max_steps
        budget = 0.875 * settings.max_steps
        controller = AcrossJumps(rtol, atol, controller.norm, size, course.jumping, least, budget)
    if course.stops is not None:
        controller = diffrax.ClipStepSizeController(controller, step_ts=course.stops)
    solver = _above_round_off(settings.solver or diffrax.Tsit5(), rtol, atol)
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(field),
        MidStep(solver) if course.holding else solver,
        times[0],
        times[-1],
        None,
        start,
        saveat=diffrax.SaveAt(ts=times),
        stepsize_controller=controller,
        event=diffrax.Event(lambda t, y, args, **_: ~(jnp.abs(y) <= limit).all()),
        max_steps=settings.max_steps,
        adjoint=settings.adjoint or diffrax.RecursiveCheckpointAdjoint(),
        throw=False,
    )
    return jnp.asarray(solution.ys), solution.result == diffrax.RESULTS.max_steps_reached
