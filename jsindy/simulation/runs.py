"""Run models forward in time: one, an ensemble, or a batch of starts."""

import math
import warnings
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Inexact, Int

from jsindy._numerics.batching import chunk_size, chunked_map
from jsindy._numerics.padding import cut, fill, padded_length
from jsindy._numerics.tracing import concrete, namespace, users_function
from jsindy.core.kernels import kernel
from jsindy.core.model import Model
from jsindy.core.status import Status
from jsindy.core.system import primed
from jsindy.data import limits, named_columns, read_clock, refuse_missing
from jsindy.errors import FLOAT64_HINT, FitWarning
from jsindy.simulation.integration import BOUND, Settings, advance, is_implicit, settings_for

_WORK_A_NUMBER = 100


class Run(eqx.Module):
    """Simulated trajectories. The leading axes are the model's, then the starts'.

    Attributes:
        states: NaN from where a run stopped. At a higher order, derivatives follow the states.
        status: A `Status` code for each run.
        t: The times, counted from the first.
    """

    states: Inexact[Array, "*batch time state"]
    status: Int[Array, "*batch"]
    t: Array

    @property
    def ok(self) -> Bool[Array, "*batch"]:
        """Whether each run reached the last time."""
        return self.status == Status.OK.value


def simulate(
    model: Model,
    x0: ArrayLike,
    t: Any,
    *,
    u: Any = None,
    solver: Any = None,
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    bound: ArrayLike = BOUND,
    max_steps: int | None = None,
    adjoint: Any = None,
    mesh: Mesh | None = None,
) -> Run:
    """Run every model from every start. It is differentiable in the coefficients and the starts.

    A run that blows up stops alone, with a status. A single concrete run also warns.

    Args:
        model: One model, an ensemble or a sweep.
        x0: The state at the first time, or a batch of them. At a higher order it holds the
            states, then their derivatives.
        t: The times to return. For a map, the number of states, `x0` included.
        u: Inputs: a row for each time, joined by straight lines; constants; or a function of time,
            which is searched for pulses at over 16,000 times, shared among the intervals of `t`.
        solver: A diffrax solver; `Tsit5` by default. Try `diffrax.Kvaerno5()` on stiff equations.
        rtol: The relative tolerance; by default 1e-6 in float32 and 1e-8 in float64.
        atol: The absolute tolerance; by default `rtol` times a hundredth of each state's size.
        bound: A run has diverged once a state passes this many times its size, which is the
            largest value that it has in the data or the start.
        max_steps: The most steps of a run; by default 16,384, or four times that if a term in
            use can jump, and 16 more for each time.
        adjoint: How diffrax differentiates: in reverse mode by default. For `jax.jacfwd`, give
            `diffrax.ForwardMode()`.
        mesh: Devices to spread the runs over.
    """
    system, model = model.system, model.replace(report=None)
    if system.kind not in ("ode", "map"):
        raise ValueError(
            f"simulate runs ODEs and maps, not a {system.kind} model. A PDE takes simulate_pde."
        )
    starts = named_columns(x0, primed(system.states, system.order))
    clock = read_clock(np.arange(t) if system.kind == "map" and np.ndim(t) == 0 else t, None)
    refuse_missing(clock.times, "t")
    if concrete(clock.times) and abs(np.sign(np.diff(clock.times)).sum()) != len(clock.times) - 1:
        raise ValueError("The times must all increase, or all decrease.")
    shape = (*model.shape, *starts.shape[:-1], len(clock.times), starts.shape[-1])
    limits.check_numbers("The trajectories", "Ask for fewer times or members.", *shape)
    system.check_inputs(u)
    count, times = len(clock.times), clock.times
    inputs = _read_inputs(u, system.inputs, count)
    work = _WORK_A_NUMBER * math.prod(shape) / count
    if slots := padded_length(count, work, model, starts, times, inputs):
        times = fill(times, slots, repeat=True)
        inputs = fill(inputs, slots, repeat=True) if np.ndim(inputs) == 2 else inputs
    settings = settings_for(model, len(times), solver, rtol, atol, bound, max_steps, adjoint)
    origin = namespace(clock).asarray(clock.origin)
    run = _simulate(model, starts, times, np.int32(count), origin, inputs, settings, mesh)
    run = Run(cut(run.states, count, -2), run.status, cut(run.t, count))
    return announce_run(run, clock.origin, _other_remedy(settings, run))


def announce_run(run: Run, origin: float, remedy: str) -> Run:
    """Warn if one concrete run stopped early. `remedy` is what saves steps."""
    if run.status.ndim == 0 and concrete(run) and int(run.status):
        warnings.warn(_stop_message(run, origin, remedy), FitWarning, stacklevel=3)
    return run


def _other_remedy(settings: Settings, run: Run) -> str:
    if settings.jumping:
        return "if the run slides along a term's jump, smooth that term, as with tanh for sign"
    if not is_implicit(settings.solver):
        return "if the equations are stiff pass solver=diffrax.Kvaerno5()"
    return "raise `rtol`" + f", or {FLOAT64_HINT}" * (run.t.dtype == np.float32)


def _read_inputs(u: Any, names: tuple[str, ...], times: int) -> Any:
    if u is None or callable(u):
        return u
    values = named_columns(u, names)
    if values.ndim > 1 and values.shape[:-1] != (times,):
        raise ValueError(f"u has shape {values.shape} for {times} times.")
    refuse_missing(values, "u")
    return values


def _stop_message(run: Run, origin: float, remedy: str) -> str:
    reached = np.isfinite(run.states).reshape(len(run.t), -1).all(axis=1).sum()
    where = f"The run stopped after t = {origin + float(run.t[max(reached - 1, 0)]):.4g}"
    return {
        Status.DIVERGED: f"{where}, where it blows up. If such growth is right, raise `bound`.",
        Status.TOO_MANY_STEPS: f"{where}, out of steps. Raise `max_steps`, or {remedy}.",
    }.get(Status(int(run.status)), "The model or the start has a missing or infinite value.")


@kernel
def _simulate(
    model: Model,
    starts: Array,
    times: Array,
    real: Array,
    origin: Array,
    u: Any,
    settings: Settings,
    mesh: Mesh | None,
) -> Run:
    dtype = jnp.result_type(model.coefficients, 1j if jnp.iscomplexobj(starts) else 1.0)
    times = times.astype(jnp.finfo(dtype).dtype)

    def input_at(time: Array) -> Array:
        return jnp.ravel(users_function("The input u", u, time + origin)).astype(dtype)

    inputs = input_at if callable(u) else None if u is None else u.astype(dtype)
    members, flat = model.flattened(), starts.reshape(-1, starts.shape[-1]).astype(dtype)

    def one(index: Array) -> tuple[Array, Array]:
        member = jax.tree.map(lambda leaf: leaf[index // len(flat)], members)
        return advance(member, flat[index % len(flat)], times, inputs, settings, real)

    count = members.shape[0] * len(flat)
    if count == 1:
        states, status = one(jnp.array(0))
    else:
        chunk = chunk_size(len(times) * flat.shape[1])
        states, status = chunked_map(one, jnp.arange(count), chunk, mesh)
    batch = (*model.shape, *starts.shape[:-1])
    return Run(states.reshape(*batch, len(times), -1), status.reshape(batch), times)
