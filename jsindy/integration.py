"""One run of one model."""

import re
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike

from jsindy.library import Terms
from jsindy.model import Model
from jsindy.status import Status
from jsindy.tracing import hyperparameter

BOUND = 1e6
Inputs = Callable[[Array], Array] | Array | None  # a function of time, samples or constants


class Settings(eqx.Module):
    rtol: Array
    atol: Array | None
    bound: Array
    solver: Any
    max_steps: int = eqx.field(static=True)
    adjoint: Any


def settings_for(
    model: Model,
    times: int,
    solver: Any = None,
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    bound: ArrayLike = BOUND,
    max_steps: int | None = None,
    adjoint: Any = None,
) -> Settings:
    """`simulate`'s options, with their defaults filled in."""
    if rtol is None:
        rtol = 1e-6 if jnp.finfo(model.coefficients.dtype).bits <= 32 else 1e-8
    return Settings(
        hyperparameter("rtol", rtol),
        None if atol is None else hyperparameter("atol", atol),
        hyperparameter("bound", bound, low=1),
        solver,
        max_steps or 16_384 + 16 * times,
        adjoint,
    )


def _input_function(inputs: Inputs, times: Array) -> Callable[[Array], Array | None]:
    if callable(inputs):
        return inputs
    if inputs is None or inputs.ndim == 1:
        return lambda time: inputs
    sign = jnp.where(times[-1] < times[0], -1, 1)
    return lambda time: jax.vmap(jnp.interp, (None, None, 1))(sign * time, sign * times, inputs)


def vector_field(
    model: Model, inputs: Inputs, times: Array
) -> Callable[[Array, Array, Any], Array]:
    """The model as a first-order system in the states and their lower derivatives."""
    input_at, coefficients = _input_function(inputs, times), model.coefficients

    def field(time: Array, state: Array, args: Any) -> Array:
        u = input_at(time)
        rates = model.system.terms.combine(
            coefficients, state if u is None else jnp.concatenate([state, u])
        )
        return jnp.concatenate([state[len(coefficients) :], rates])

    return field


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
) -> tuple[Array, Array]:
    """The states at the times, NaN from where the run stops, and its status.

    Only the first `real` times count.
    """
    sound = jnp.isfinite(model.coefficients).all() & jnp.isfinite(start).all()
    # A failed member runs as x' = 0, so that it costs its batch no steps.
    model = model.replace(coefficients=jnp.where(sound, model.coefficients, 0))
    start = jnp.where(sound, start, 0)
    field, size = vector_field(model, inputs, times), _sizes(model, start)
    limit = settings.bound.astype(size.dtype) * size
    if model.magnitudes is None:
        limit = jnp.maximum(limit.max(), settings.bound.astype(size.dtype))
    if model.system.kind == "map":
        states = lax.scan(lambda x, time: (field(time, x, None), x), start, times)[1]
        out_of_steps = False
    else:
        sampled = isinstance(inputs, jax.Array) and inputs.ndim == 2
        integrate = _integrate_complex if jnp.iscomplexobj(start) else _integrate
        states, out_of_steps = integrate(
            field, start, model.system.terms, times, size, limit, sampled, settings
        )
    inside = (jnp.abs(states) <= limit).all(axis=1)
    inside = inside if real is None else inside | (jnp.arange(len(times)) >= real)
    reached = jnp.arange(len(times)) < jnp.where(inside.all(), len(times), inside.argmin())
    stop = jnp.where(out_of_steps, Status.TOO_MANY_STEPS.value, Status.DIVERGED.value)
    status = jnp.where(
        sound, jnp.where(inside.all(), Status.OK.value, stop), Status.NOT_FINITE.value
    )
    return jnp.where(reached[:, None] & sound, states, jnp.nan), status.astype(jnp.int32)


def _switches(program: Any) -> bool:
    """Whether a traced function holds an operation that can jump."""
    return re.search(r"= (sign|floor|ceil|round|lt|le|gt|ge)\b", str(program)) is not None


def _integrate_complex(
    field: Callable[[Array, Array, Any], Array], start: Array, *rest: Any
) -> tuple[Array, Array]:
    """As real and imaginary parts, since diffrax does not vouch for complex states."""

    def parts(state: Array) -> Array:
        return jnp.stack([state.real, state.imag])

    def split_field(time: Array, state: Array, args: Any) -> Array:
        return parts(field(time, lax.complex(*state), args))

    states, out_of_steps = _integrate(split_field, parts(start), *rest)
    return lax.complex(states[:, 0], states[:, 1]), out_of_steps


def _integrate(
    field: Callable[[Array, Array, Any], Array],
    start: Array,
    terms: Terms,
    times: Array,
    size: Array,
    limit: Array,
    sampled: bool,
    settings: Settings,
) -> tuple[Array, Array]:
    import diffrax  # It takes most of a second, which a fit should not pay.

    from jsindy.stepping import Tsit5

    rtol = settings.rtol.astype(size.dtype)
    atol = rtol * size / 100 if settings.atol is None else settings.atol.astype(size.dtype)
    # Where a term jumps, as friction does, error control alone would shrink the step for ever.
    least = 2 * jnp.abs(times[-1] - times[0]) / settings.max_steps
    jumps = _switches(jax.make_jaxpr(terms)(jnp.zeros(len(terms.variables), start.dtype)))
    controller = diffrax.PIDController(rtol, atol, dtmin=least if jumps else None)
    if sampled:
        # Stepping on every sample keeps a short pulse from being stepped over.
        controller = diffrax.ClipStepSizeController(controller, step_ts=times)
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(field),  # pyright: ignore
        settings.solver or (diffrax.Tsit5() if jax.default_backend() == "cpu" else Tsit5()),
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
