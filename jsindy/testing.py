"""The checks that every solver passes, for users' own solvers too."""

from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, primitives, subjaxprs
from jaxtyping import Array

from jsindy._numerics import compiled
from jsindy.core import Model, Problem, System
from jsindy.ensembles.bootstrap import ensemble
from jsindy.ensembles.resampling import Rows
from jsindy.fitting.single import fit
from jsindy.library import identity
from jsindy.solvers import Solver


def _require(condition: object, promise: str) -> None:
    if not condition:
        raise AssertionError(f"The solver breaks the contract: {promise}.")


def _close(a: Array, b: Array, tolerance: float) -> bool:
    return bool(np.linalg.norm(np.asarray(a) - b) <= tolerance * np.linalg.norm(b))


def check_solver(solver: Solver) -> None:
    """Raise AssertionError unless the solver keeps the contract, in the precision that is on.

    The test problem has 200 rows, 5 terms and 2 targets, with coefficients and terms of size
    about 1. It checks `jit`, `vmap`, gradients, masks, ensembles, a rank-deficient input, and
    lowering for TPU and CUDA with products at full precision. What JAX cannot trace or lower raises
    JAX's own error.

    Examples:
        >>> js.check_solver(js.LeastSquares())
    """
    rng = np.random.default_rng(0)
    features = rng.standard_normal((200, 5))
    targets = features @ np.array([[2, 0, 1, 0, 0], [0, 1.5, 0, 0, 3]]).T
    features = jnp.asarray(features)
    targets = jnp.asarray(targets + 0.01 * rng.standard_normal(targets.shape))
    system = System(identity().bind(list("abcde")), ("y", "z"), kind="regression")
    tolerance = float(jnp.finfo(features.dtype).eps) ** 0.5

    @compiled
    def run(features: Array, allowed: Array) -> Model:
        return fit(Problem(features, targets, system, allowed=allowed), solver)

    everything = jnp.ones((2, 5), bool)
    _check_lowering(run, features, everything)
    model = run(features, everything)
    same_type = model.coefficients.dtype == features.dtype
    _require(model.ok and same_type, "a plain fit in the data's type")
    mask = everything.at[0, 0].set(False).at[1, 4].set(False)
    masked = run(features, mask)
    _require(masked.ok and not (masked.support & ~mask).any(), "terms not allowed are zero")

    deficient = features.at[:, 3].set(features[:, 0])
    cases = jnp.stack([features, deficient, features * jnp.nan])
    batch = compiled(jax.vmap(run, (0, None)))(cases, everything)
    _require(_close(batch.coefficients[0], model.coefficients, tolerance), "vmap equals one fit")
    fitted = deficient @ batch.coefficients[1].T
    _require(not batch.ok[1] or _close(fitted, targets, 0.7), "a repeated column fits or fails")
    _require(not batch.ok[2], "data that are not finite give a failed status")

    _check_gradient(lambda features: run(features, everything).coefficients.sum(), features)
    _check_member(Problem(features, targets, system), solver, tolerance)


def _precisions(jaxpr: Jaxpr) -> Iterator[object]:
    """Of each matrix product, in loops, branches and calls too."""
    for equation in jaxpr.eqns:
        if equation.primitive is primitives.dot_general_p:
            yield equation.params["precision"]
    for inner in subjaxprs(jaxpr):
        yield from _precisions(inner)


def _check_lowering(function: Callable[..., Model], *args: Array) -> None:
    jitted, full = jax.jit(function), (jax.lax.Precision.HIGHEST,) * 2
    precisions = set(_precisions(jitted.trace(*args).jaxpr.jaxpr))
    _require(precisions <= {full}, "products are at full precision")
    for platform in ("tpu", "cuda"):
        jax.export.export(jitted, platforms=[platform])(*args)


def _check_gradient(function: Callable[[Array], Array], point: Array) -> None:
    gradient = compiled(jax.grad(function))(point)
    _require(jnp.isfinite(gradient).all() and gradient.any(), "gradients are finite and not zero")
    step = float(jnp.finfo(point.dtype).eps) ** (1 / 3)
    direction = gradient / jnp.linalg.norm(gradient)
    slope = (function(point + step * direction) - function(point - step * direction)) / (2 * step)
    _require(_close(slope, jnp.linalg.norm(gradient), 20 * step), "gradients match differences")


def _check_member(problem: Problem, solver: Solver, tolerance: float) -> None:
    key = jax.random.key(0)
    counts, _ = Rows().draw(jax.random.split(key, 2)[1], problem)
    rows = np.repeat(np.arange(len(counts)), counts)
    resampled = problem.replace(features=problem.features[rows], targets=problem.targets[rows])
    member = ensemble(problem, solver, size=2, key=key).coefficients[1]
    alone = compiled(fit)(resampled, solver).coefficients
    _require(_close(member, alone, tolerance), "a member equals a fit on its resampled rows")
