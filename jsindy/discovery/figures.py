"""A model with its report, from either estimator."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from jsindy.core import Model, Problem, Verdict, kernel
from jsindy.data import Record, by_row
from jsindy.discovery.report import Report
from jsindy.estimation.judgement import judge
from jsindy.estimation.paths.outcome import Outcome
from jsindy.estimation.paths.terms import Chosen
from jsindy.estimation.paths.verdict import Runs
from jsindy.estimation.rounds import estimate
from jsindy.estimation.trials.rivals import Rivals
from jsindy.fitting.diagnosis import judged
from jsindy.forms.observations import Observations
from jsindy.forms.track import Track
from jsindy.forms.weak import WeakProblem


def _figures(model: Model, verdict: Verdict, near: Rivals, unexplained: Array) -> dict[str, Any]:
    return {
        "unexplained": jnp.where(model.support.any(axis=1), jnp.nan_to_num(unexplained), 0).max(),
        "evidence": near.evidence,
        "rival_moves": near.moves,
        "rival_costs": near.costs,
        "dependency": verdict.dependency,
        "support": model.support,
        "verdict": verdict,
    }


def _reported(
    model: Model,
    figures: dict[str, Any],
    by_sample: tuple[Array, Array],
    rows: np.ndarray,
    count: int,
) -> Model[Report]:
    """`rows` is where each sample stands among the `count` rows that were given."""
    states, outliers = (
        by_row(by_sample[0], rows, count, np.nan),
        by_row(by_sample[1], rows, count, False),
    )
    return model.replace(
        report=Report(**figures, states=states, outliers=outliers, system=model.system)
    )


def from_rows(problem: WeakProblem, record: Record) -> Model[Report]:
    starts = np.cumsum([0, *record.lengths])
    rows = np.concatenate([starts[part.run] + part.rows for part in record.segments])
    return _reported(*_solve(*problem.parts()), rows, sum(record.lengths))


@kernel
def _solve(
    problem: Problem, seen: Observations
) -> tuple[Model, dict[str, Any], tuple[Array, Array]]:
    """The model, the figures of its report, and the denoised states with the outliers."""
    found = estimate(problem, seen)
    model, (problem, seen, found) = found.model, lax.stop_gradient((problem, seen, found))
    verdict, near = judge(problem, seen, found)
    left = jnp.linalg.norm(problem.residuals(found.model.coefficients) / found.unit, axis=0)
    unexplained = left / jnp.linalg.norm(problem.targets / found.unit, axis=0)
    figures = _figures(model, verdict, near, unexplained) | {
        "noise": found.noise,
        "misfit": found.misfit,
    }
    return judged(model, verdict), figures, (found.variables[:, : len(found.unit)], seen.aside)


def from_track(chosen: Chosen, track: Track, count: int) -> Model[Report]:
    return _reported(
        *_followed(chosen.model, chosen.whitened.verdict, *chosen[2:5]),
        np.asarray(track.rows),
        count,
    )


@kernel
def _followed(
    model: Model, verdict: Verdict, near: Rivals, path: Outcome, runs: Runs
) -> tuple[Model, dict[str, Any], tuple[Array, Array]]:
    figures = _figures(model, verdict, near, runs.unexplained) | {
        "noise": runs.noise,
        "misfit": runs.misfit,
    }
    return model, figures, (path.states[:, : len(runs.noise)], path.outliers)
