"""The verdict on an estimate: its runs, its rivals, and the clues that its samples hold."""

import jax.numpy as jnp

from jsindy._numerics import cut, squared
from jsindy.core import Model, Problem, Verdict, kernel
from jsindy.data import Record, working_dtype
from jsindy.estimation.rounds import Estimate, estimate
from jsindy.estimation.trials.clues import dependency, pinned
from jsindy.estimation.trials.course import spread_of
from jsindy.estimation.trials.rivals import Rivals, changes, rivals
from jsindy.estimation.trials.rows import try_rows
from jsindy.estimation.trials.runs import Trial, try_runs
from jsindy.forms.observations import Observations
from jsindy.forms.weak import long_enough, weak_problem


def _trial(
    problem: Problem, seen: Observations, found: Estimate, model: Model, thorough: bool = False
) -> Trial:
    """The runs of `model` along the problem's record, which `found` has denoised."""
    table = jnp.nan_to_num(model.coefficients).astype(seen.x.dtype)
    if model.system.kind == "ode":
        tables = jnp.concatenate([table[None], changes(found.reduced, found.model)])
        return try_runs(model.system, tables, seen, found.variables, found.systematic, thorough)
    # A map may have noise of its own, which no longer run could follow.
    rows = jnp.arange(len(problem.targets))
    before = jnp.nonzero(seen.steps, size=len(rows), fill_value=len(seen.x))[0]
    steps = problem.targets - seen.x.take(before, axis=0, mode="clip")
    centred = problem.targets - spread_of(seen.x, seen.real)[0]
    small = squared(steps / found.unit) - squared(centred / found.unit)
    signal = jnp.where(small.sum(axis=0, where=(rows < seen.rows)[:, None]) < 0, steps, centred)
    states = seen.x.at[before + 1].set(problem.features @ table.T, mode="drop")
    return Trial(states, jnp.roll(seen.steps == 0, 1), try_rows(problem, table, signal))


def try_model(model: Model, record: Record) -> tuple[Record, Trial]:
    """Any one model's runs along a record, and the part of the record that they cover."""
    system = model.system
    if system.kind not in ("ode", "map") or not model.ok:
        raise ValueError(f"Expected a usable model of an ODE or a map, but got:\n{model}")
    record = record.steps_only() if system.kind == "map" else long_enough(record, system.order)
    record = record._replace(dtype=working_dtype(record.dtype, model.coefficients.dtype))
    problem = weak_problem(record, system.without_prior(), None).restrict(model.support)
    states, first, verdict = _try_model(*problem.parts(), model)
    count = sum(len(part.t) for part in record.segments)
    return record, Trial(cut(states, count), cut(first, count), verdict)


@kernel
def _try_model(problem: Problem, seen: Observations, model: Model) -> Trial:
    return _trial(problem, seen, estimate(problem, seen), model, thorough=True)


def judge(problem: Problem, seen: Observations, found: Estimate) -> tuple[Verdict, Rivals]:
    near = rivals(found.reduced, found.model, found.chi)
    trial, spread = _trial(problem, seen, found, found.model), spread_of(seen.x, seen.real)[1]
    moves = squared((jnp.roll(seen.x, -1, axis=0) - seen.x) / spread)
    stuck, rail = pinned(seen.x, seen.real)
    verdict = trial.verdict.replace(
        tie=near.tie,
        dependency=dependency(found.variables[:, : len(spread)], seen.real, found.unit),
        crowded=found.crowded,
        pace=jnp.sqrt(moves.mean(axis=0, where=seen.steps[:, None] != 0)),
        rounding=seen.rounding,
        pinned=stuck,
        rail=rail,
    )
    return verdict, near
