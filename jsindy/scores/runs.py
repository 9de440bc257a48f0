"""A model's free runs against a record."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jsindy._numerics import namespace, or_infinite, squared
from jsindy.core import Model
from jsindy.data import Record, RunsLike, TimesLike
from jsindy.derivatives import Smoothing
from jsindy.simulation.runs import simulate


def run_error(
    model: Model, x: RunsLike, t: TimesLike = 1.0, *, u: RunsLike | None = None, **options: Any
) -> Float[Array, "*batch"]:
    """The error of free runs from the first sample of each run in `x`, and from each gap's end.

    It is the root mean square over all samples and states, in units of each state's standard
    deviation. At a higher order the starting derivatives are estimated. `options` go to `simulate`.

    Returns:
        One error for each model, in `model.shape`. It is infinite where a run stops early.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> print(f"{js.scores.run_error(model, np.exp(-t), t):.3f}")
        0.000
    """
    return record_run_error(model, model.system.read(x, t, u), **options)


def record_run_error(model: Model, record: Record, pooled: bool = False, **options: Any) -> Array:
    """`run_error` on a record. `pooled` measures all states against their joint size instead."""
    order = model.system.order
    segments = record.at_least(2 if order == 1 else order + 3, "a run").segments
    xp = namespace(segments)
    samples = xp.concatenate([part.x for part in segments])
    size = xp.sqrt(squared(samples).mean()) if pooled else samples.std(axis=0)
    if model.runs not in (None, len(record.lengths)):
        raise ValueError(
            f"The constants are for {model.runs} runs, but x has {len(record.lengths)}. Give them "
            "all, or pick `model.for_run(i)`."
        )
    total = 0
    for part in segments:
        start = part.x[0]
        if order > 1:
            jet = Smoothing().jet(part.x[:1000], part.t[:1000], order - 1)
            start = namespace(jet).concatenate([derivative[0] for derivative in jet])
        u = part.u[:, : len(record.inputs)] if record.inputs else None
        times = part.u[:, -1] if model.system.timed else part.t
        run = simulate(model.for_run(part.run), start[None], times, u=u, **options)
        errors = (run.states[..., 0, :, : len(model.names)] - part.x) / xp.where(size > 0, size, 1)
        total += squared(errors).sum(axis=(-2, -1))
    return or_infinite(jnp.sqrt(total / samples.size))
