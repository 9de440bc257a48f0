"""The data misfit and the equation's residual, and two ways down them: optax and Gauss–Newton."""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, PyTree

from jsindy._numerics import column_norms, compiled, lapack, masked_lstsq
from jsindy.core import Problem, System
from jsindy.neural.network import Field

_SPARSITY = 1e-3
_WEIGHT_DECAY = 3.0  # times the noise variance: a prior of variance 1/3 on each weight


class Task(eqx.Module):
    """What stays fixed. Points are scaled to [−1, 1], and values to a spread of 1."""

    points: Float[Array, "samples axes"]
    values: Float[Array, "samples fields"]
    collocation: Float[Array, "rows axes"]
    system: System = eqx.field(static=True)  # nameless

    def misfit(self, field: Field) -> Float[Array, "samples fields"]:
        return jax.vmap(field.network)(self.points) - self.values

    def rows(self, field: Field) -> tuple[Array, Array]:
        """Θ and the left sides at the collocation points."""
        return jax.vmap(lambda point: field.row(self.system, point))(self.collocation)

    def unit(self, field: Field) -> Float[Array, " fields"]:
        """Of a left side, once the field and time are scaled."""
        return jnp.asarray(field.spread) / field.reach[0] ** self.system.order


class Stage(NamedTuple):
    """One point of the history."""

    misfit: Float[Array, ""]
    residual: Float[Array, ""]
    coefficients: Float[Array, "equations terms"]


def with_parameters(field: Field, parameters: PyTree) -> Field:
    return eqx.tree_at(lambda f: f.network, field, eqx.combine(parameters, field.network))


def trainable(field: Field) -> PyTree:
    return eqx.filter(field.network, eqx.is_inexact_array)


@compiled
def descend(
    task: Task, field: Field, update: Callable, memory: PyTree, weight: float, steps: int
) -> tuple[PyTree, PyTree, Stage]:
    """Optax steps on misfit + weight × (residual + a sparsity penalty).

    The coefficients are solved for at each step: by ridge regression, reweighted so that the
    penalty is an L1 norm on unit columns.
    """
    unit = task.unit(field)

    def loss(parameters: PyTree, sizes: Array) -> tuple[Array, tuple[Array, Stage]]:
        now = with_parameters(field, parameters)
        features, targets = task.rows(now)
        scale = lax.stop_gradient(column_norms(features))
        a, b = features / scale, targets / unit
        length = lax.stop_gradient(column_norms(b))

        def solve(pull: Array, size: Array) -> Array:
            return jnp.linalg.solve(gram + jnp.diag(_SPARSITY / (size + 1e-2)), pull)

        gram, pulls = lax.stop_gradient((a.T @ a, (b / length).T @ a))
        shares = jax.vmap(solve)(pulls, sizes)
        scaled = shares * length[:, None]
        misfit, residual = jnp.mean(task.misfit(now) ** 2), jnp.mean((b - a @ scaled.T) ** 2)
        record = Stage(misfit, residual, scaled * unit[:, None] / scale)
        return misfit + weight * residual, (jnp.abs(shares), record)

    def step(state: PyTree, _: None) -> tuple[PyTree, Stage]:
        parameters, memory, sizes = state
        gradient, (sizes, record) = jax.grad(loss, has_aux=True)(parameters, sizes)
        change, memory = update(gradient, memory, parameters)
        return (eqx.apply_updates(parameters, change), memory, sizes), record

    start = trainable(field), memory, jnp.ones(task.system.shape, unit.dtype)
    (parameters, memory, _), records = lax.scan(step, start, length=steps)
    return parameters, memory, jax.tree.map(lambda leaf: leaf[-1], records)


class Polished(NamedTuple):
    parameters: PyTree
    record: Stage
    damping: Float[Array, ""]
    problem: Problem  # for the coefficients alone, with the network free to follow them


@compiled
def polish(
    task: Task,
    field: Field,
    coefficients: Array,
    support: Bool[Array, "equations terms"],
    weight: float,
    damping: float,
    steps: np.int32,
) -> Polished:
    """Levenberg–Marquardt steps on the network and the chosen coefficients together."""
    # Each row of the Jacobian is one reverse pass. optimistix's solver takes a forward pass for
    # each parameter: on 1,000 samples, 22 times the flops, and 5 GB of memory in place of 21 MB.
    flat, unravel = ravel_pytree(trainable(field))
    unit, count = task.unit(field), len(flat)
    root = jnp.sqrt(weight * len(task.points) / len(task.collocation)).astype(flat.dtype)
    decay = _WEIGHT_DECAY * jnp.mean(task.misfit(field) ** 2)

    def at(flat: Array) -> Field:
        return with_parameters(field, unravel(flat))

    def residual(flat: Array, coefficients: Array, point: Array) -> tuple[Array, tuple[Array, ...]]:
        features, targets = at(flat).row(task.system, point)
        value = (targets - coefficients @ features) * root / unit
        return value, (value, features)

    def cost(flat: Array, coefficients: Array) -> Array:
        residuals = jax.vmap(residual, (None, None, 0))(flat, coefficients, task.collocation)[0]
        return (task.misfit(at(flat)) ** 2).sum() + (residuals**2).sum() + decay * flat @ flat

    def eliminated(flat: Array, coefficients: Array, ridge: Array) -> tuple[Array, Array]:
        """[columns residual] less what the network can absorb, and the change that does so."""
        data = jax.vmap(lambda x: jax.jacrev(lambda flat: at(flat).network(x))(flat))(task.points)
        linearise = jax.vmap(jax.jacrev(residual, has_aux=True), (None, None, 0))
        equation, (values, features) = linearise(flat, coefficients, task.collocation)
        slopes = jnp.concatenate([data, equation]).reshape(-1, count)
        columns = -features[:, None, None] * jnp.diag(root / unit)[..., None]
        columns = jnp.pad(columns.reshape(values.size, -1), ((task.values.size, 0), (0, 0)))
        both = jnp.column_stack([columns, jnp.append(task.misfit(at(flat)), values)])
        prior = jnp.pad((decay * flat / (decay + ridge))[:, None], ((0, 0), (support.size, 0)))
        gram = slopes.T @ slopes
        floor = jnp.finfo(flat.dtype).eps * jnp.trace(gram)

        def factor(ridge: Array) -> tuple[Array, Array]:
            return ridge, lapack.cholesky(gram + ridge * jnp.eye(count, dtype=flat.dtype))

        # On nearly clean samples the decay is slight, and the round-off can outweigh the floor.
        first = factor(decay + ridge + floor)
        sound = jnp.isfinite(first[1]).all()
        ridge, lower = lax.cond(sound, lambda: first, lambda: factor(first[0] + 10 * floor))
        pulls = slopes.T @ both + ridge * prior
        absorbed = lapack.solve_upper(lower.T, lapack.solve_lower(lower, pulls))
        left = jnp.vstack([both - slopes @ absorbed, jnp.sqrt(ridge) * (prior - absorbed)])
        return left, absorbed

    def step(index: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        *now, damping, _ = state
        (flat, coefficients, best), last = now, index == steps
        left, absorbed = eliminated(flat, coefficients, jnp.where(last, 0, damping))
        scale = column_norms(left[:, :-1])
        found = masked_lstsq(left[:, :-1] / scale, -left[:, -1:], support.ravel(), None, False)
        change = found.coefficients[0] / scale
        flat = flat - absorbed @ jnp.append(change, 1)
        coefficients = coefficients + change.reshape(support.shape)
        trial = flat, coefficients, cost(flat, coefficients)
        better = (trial[-1] < best) & ~last
        kept = (jnp.where(better, *pair) for pair in zip(trial, now, strict=True))
        return *kept, damping * jnp.where(better, 0.5, 3), left

    coefficients = coefficients * support
    rows = task.values.size + len(task.collocation) * len(unit) + count
    left = jnp.zeros((rows, support.size + 1), flat.dtype)
    start = flat, coefficients, cost(flat, coefficients), jnp.asarray(damping, flat.dtype), left
    flat, coefficients, total, damped, left = lax.fori_loop(0, steps + 1, step, start)
    misfit = jnp.mean(task.misfit(at(flat)) ** 2)
    rest = (total - decay * flat @ flat) / task.values.size - misfit
    columns = left[:, :-1]
    problem = Problem(columns, columns @ coefficients.reshape(-1, 1) - left[:, -1:], task.system)
    return Polished(unravel(flat), Stage(misfit, rest / weight, coefficients), damped, problem)
