"""Stability selection (Maddu et al., arXiv 1907.07810)."""

from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from jsindy._numerics import draws, hyperparameter
from jsindy.core import Model, Problem, kernel
from jsindy.ensembles.bootstrap import ensemble
from jsindy.ensembles.resampling import Resampler
from jsindy.ensembles.statistics import inclusion
from jsindy.fitting.single import fit, prepare
from jsindy.solvers import STLSQ, LeastSquares, Solver


class _Subset(Resampler):
    """`Rows` without replacement, of a size that may be traced."""

    size: Array

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array, None]:
        return draws.smallest(draws.words(key, len(problem.features)), self.size), None


@kernel
def inclusion_path(
    problem: Problem,
    solver: Callable[[Array], Solver],
    thresholds: Array,
    rows: Array,
    key: PRNGKeyArray,
    size: int,
) -> Float[Array, "thresholds equations terms"]:
    """Inclusion at each threshold. All thresholds share the same subsamples and their factors."""

    def at(threshold: Array) -> Array:
        models = ensemble(problem, solver(threshold), key=key, size=size, resampler=_Subset(rows))
        return inclusion(models)

    return jax.vmap(at)(thresholds)


class Stability(eqx.Module):
    """The outcome of `stability_selection`.

    Attributes:
        model: Plain least squares on the stable terms.
        thresholds: The path.
        inclusion: The share of subsamples that keep each term, at each threshold.
        chosen: The thresholds at which the stable terms are the model's.
    """

    model: Model
    thresholds: Float[Array, " thresholds"]
    inclusion: Float[Array, "thresholds equations terms"]
    chosen: Bool[Array, " thresholds"]


def stability_selection(
    problem: Problem,
    thresholds: ArrayLike | Sequence[float],
    *,
    key: PRNGKeyArray,
    size: int = 250,
    solver: Callable[[Array], Solver] = STLSQ,
    min_inclusion: ArrayLike = 0.8,
) -> Stability:
    """Fit `size` random halves of the rows at each threshold, and keep the terms that persist.

    A term is stable at a threshold if at least `min_inclusion` of the halves keep it. The model
    takes the set of stable terms that holds at most thresholds, among those that leave no equation
    empty and are not the whole library. Space the thresholds evenly in their logarithm.

    Args:
        solver: A function from a threshold to a solver.

    Returns:
        A `Stability`: the `model`, the `thresholds`, the `inclusion` over (thresholds, equations,
        terms), and which thresholds are `chosen`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> print(js.stability_selection(problem, [0.1, 0.3, 3], key=key).model)
        x0' = -1.000 x0
    """
    problem.require_rows("Stability selection")
    thresholds = hyperparameter("thresholds", thresholds)
    problem, _ = prepare(problem, solver(thresholds[0]))
    half = np.int32(len(problem.features) // 2)
    shares = inclusion_path(problem, solver, thresholds, half, key, size)
    stable = shares >= min_inclusion
    same = (stable[:, None] == stable).all(axis=(2, 3))
    proper = stable.any(axis=2).all(axis=1) & ~stable.all(axis=(1, 2))
    best = jnp.where(proper, same.sum(axis=1), stable.mean(axis=(1, 2)) / 2).argmax()
    model = fit(problem.restrict(stable[best]), LeastSquares())
    return Stability(model, jnp.asarray(thresholds), shares, same[best])
