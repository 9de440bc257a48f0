"""Run models forward in time: one, an ensemble, or a batch of starts."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, ArrayLike, Bool, Inexact, Int

from jsindy._numerics import (
    chunk_size,
    chunked_map,
    concrete,
    cut,
    fill,
    namespace,
    padded_length,
    unless_traced,
    users_function,
)
from jsindy.core import Model, Status, kernel, primed
from jsindy.data import (
    TableLike,
    TimesLike,
    check_time_is_resolved,
    limits,
    named_columns,
    read_clock,
    refuse_missing,
    working_dtype,
)
from jsindy.errors import FLOAT64_HINT, FitWarning
from jsindy.simulation.integration import BOUND, Inputs, Settings, advance, settings_for

if TYPE_CHECKING:
    import diffrax

_WORK_A_NUMBER = 100


class Run(eqx.Module):
    """Simulated trajectories. The leading axes are the model's, then the starts'.

    Attributes:
        states: NaN from where a run stopped. At a higher order, derivatives follow the states.
        status: A `Status` code for each run.
        t: The times, counted from the first.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x^2": 1}}, js.library.polynomial(2))
        >>> js.simulate(model, [[0.25], [1.0]], [0, 2]).ok.tolist()  # x blows up at t = 1 / x(0)
        [True, False]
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
    x0: TableLike,
    t: TimesLike,
    *,
    u: TableLike | Callable[[Array], TableLike] | None = None,
    solver: "diffrax.AbstractSolver | None" = None,
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    bound: ArrayLike = BOUND,
    max_steps: int | None = None,
    adjoint: "diffrax.AbstractAdjoint | None" = None,
    mesh: Mesh | None = None,
) -> Run:
    """Run every model from every start. It is differentiable in the models and the starts.

    It solves x' = Ξ Θ(x, u) from x(t₀) = x0 or, for a map, steps x[k+1] = Ξ Θ(x[k], u[k]).
    A run that blows up stops alone, with a status. A single concrete run also warns.

    Args:
        model: One model, an ensemble or a sweep.
        x0: The state at the first time, or a batch of them. At a higher order it holds the
            states, then their derivatives. If a constant differs by run, it is one start or a
            start for each run, and the runs take the place of the starts in the result.
        t: The times to return, which terms read as they are given. For a map, the number of
            states, `x0` included.
        u: Inputs: a row for each time; constants; or a function of time, which is searched for
            pulses at over 16,000 times, shared among the intervals of `t`. Rows are joined by
            straight lines, but an input keeps each value until the next if the model holds it or
            its rows are plainly a staircase.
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

    Returns:
        A `Run` whose states are (*members, *starts, time, state).

    Examples:
        >>> decay = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> print(f"{js.simulate(decay, [1.0], [0, 1]).states[1, 0]:.4f}")  # 1/e
        0.3679
    """
    system, model = model.system, model.replace(report=None)
    if system.kind not in ("ode", "map"):
        raise ValueError(
            f"simulate runs ODEs and maps, not a {system.kind} model. A PDE takes simulate_pde."
        )
    starts = named_columns(x0, primed(system.states, system.order))
    if runs := model.runs:
        if starts.shape[:-1] not in ((), (1,), (runs,)):
            raise ValueError(
                f"The constants are for {runs} runs, so give one start or {runs}, not "
                f"{starts.shape[:-1]}. For many starts of one run, use `model.for_run(i)`."
            )
        starts = namespace(starts).broadcast_to(starts, (runs, starts.shape[-1]))
    if system.kind == "map" and np.ndim(length := cast(int, t)) == 0:
        t = np.arange(length)
    clock = read_clock(t, None)
    refuse_missing(clock.times, "t")
    if concrete(clock.times) and abs(np.sign(np.diff(clock.times)).sum()) != len(clock.times) - 1:
        raise ValueError("The times must all increase, or all decrease.")
    shape = (*model.shape, *starts.shape[:-1], len(clock.times), starts.shape[-1])
    limits.check_numbers("The trajectories", "Ask for fewer times or members.", *shape)
    system.check_inputs(u)
    count, times = len(clock.times), clock.times
    inputs = given = _read_inputs(u, system.inputs, count)
    origin = namespace(clock).asarray(clock.origin, float)
    if system.timed:
        check_time_is_resolved(origin + times, working_dtype(model.coefficients.dtype))
    work = _WORK_A_NUMBER * math.prod(shape) / count
    if slots := padded_length(count, work, model, starts, times, inputs):
        times = fill(times, slots, repeat=True)
        inputs = fill(inputs, slots, repeat=True) if getattr(inputs, "ndim", 0) == 2 else inputs
    settings = settings_for(
        model,
        len(times),
        given,
        solver=solver,
        rtol=rtol,
        atol=atol,
        bound=bound,
        max_steps=max_steps,
        adjoint=adjoint,
    )
    run = _simulate(model, starts, times, np.int32(count), origin, inputs, settings, mesh)
    run = Run(cut(run.states, count, -2), run.status, cut(run.t, count))
    announce_run(run, clock.origin, _other_remedy(settings, run))
    return run


@unless_traced
def announce_run(run: Run, origin: float, remedy: str) -> None:
    """Warn if a single run stopped early. `remedy` is what saves steps."""
    if run.status.ndim or not int(run.status):
        return
    reached = np.isfinite(np.asarray(run.states)).reshape(len(run.t), -1).all(axis=1).sum()
    where = f"The run stopped after t = {origin + float(run.t[max(reached - 1, 0)]):.4g}"
    message = {
        Status.DIVERGED: f"{where}, where it blows up. If such growth is right, raise `bound`.",
        Status.TOO_MANY_STEPS: f"{where}, out of steps. Raise `max_steps`, or {remedy}.",
    }.get(Status(int(run.status)), "The model or the start has a missing or infinite value.")
    warnings.warn(message, FitWarning, stacklevel=4)


def _other_remedy(settings: Settings, run: Run) -> str:
    if settings.jumping:
        return "if the run slides along a term's jump, smooth that term, as with tanh for sign"
    if not hasattr(settings.solver, "root_finder"):
        return "if the equations are stiff pass solver=diffrax.Kvaerno5()"
    return "raise `rtol`" + f", or {FLOAT64_HINT}" * (run.t.dtype == np.float32)


def _read_inputs(u: TableLike | Callable | None, names: tuple[str, ...], times: int) -> Inputs:
    if u is None or callable(u):
        return u
    values = named_columns(u, names)
    if values.ndim > 1 and values.shape[:-1] != (times,):
        raise ValueError(f"u has shape {values.shape} for {times} times.")
    refuse_missing(values, "u")
    return values


@kernel
def _simulate(
    model: Model,
    starts: Array,
    times: Array,
    real: Array,
    origin: Array,
    u: Inputs,
    settings: Settings,
    mesh: Mesh | None,
) -> Run:
    dtype = jnp.result_type(model.coefficients, 1j if jnp.iscomplexobj(starts) else 1.0)
    times = times.astype(jnp.finfo(dtype).dtype)

    def input_at(u: Callable[[Array], Array], time: Array) -> Array:
        return jnp.ravel(users_function("The input u", u, time + origin)).astype(dtype)

    inputs = partial(input_at, u) if callable(u) else None if u is None else u.astype(dtype)
    members, flat = model.flattened(), starts.reshape(-1, starts.shape[-1]).astype(dtype)

    def one(index: Array) -> tuple[Array, Array]:
        member = jax.tree.map(lambda leaf: leaf[index // len(flat)], members)
        start = index % len(flat)
        return advance(member.for_run(start), flat[start], times, inputs, settings, real, origin)

    count = members.shape[0] * len(flat)
    if count == 1:
        states, status = one(jnp.array(0))
    else:
        chunk = chunk_size(len(times) * flat.shape[1])
        states, status = chunked_map(one, jnp.arange(count), chunk, mesh)
    batch = (*model.shape, *starts.shape[:-1])
    return Run(states.reshape(*batch, len(times), -1), status.reshape(batch), times)
