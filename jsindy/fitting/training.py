"""Train coefficients by gradient descent on minibatches, with any optax optimiser."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray, PyTree

from jsindy import solvers
from jsindy._numerics import column_norms, concrete, hyperparameter, lapack, squared, weighted
from jsindy.core import Model, Problem, kernel
from jsindy.fitting.diagnosis import announce
from jsindy.solvers.solve import assemble, reduce_rows

if TYPE_CHECKING:
    import optax


class Training(eqx.Module):
    """A trained model, and its history after each epoch.

    Attributes:
        model: The result.
        loss: The squared residual as a share of the squared target, on the training rows.
        validation_loss: The same on the held-out rows; NaN if there are none.
        terms: How many terms are left.
        coefficients: Their values, before any refit.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> training = js.train(js.ode(np.exp(-t), t), key=jax.random.key(0), threshold=0.1)
        >>> print(training.terms[0], training.terms[-1])
        3 1
    """

    model: Model
    loss: Float[Array, " epochs"]
    validation_loss: Float[Array, " epochs"]
    terms: Int[Array, " epochs"]
    coefficients: Array


def train(
    problem: Problem,
    optimiser: "optax.GradientTransformation | None" = None,
    *,
    key: PRNGKeyArray,
    epochs: int = 150,
    batch_size: int = 512,
    l1: ArrayLike = 0.0,
    weight_decay: ArrayLike = 0.0,
    threshold: ArrayLike = 0.0,
    prune_at: Sequence[int] | None = None,
    validation: float = 0.1,
    refit: bool = True,
) -> Training:
    """Minimise ‖y − Θξ‖²/2n + l1‖ξ‖₁ + weight_decay‖ξ‖²/2 from zero, pruning on the way.

    The optimiser works on whitened terms and unit targets, so one learning rate suits all data.
    The penalties and the threshold are in the user's units.

    Args:
        problem: From any formulation.
        optimiser: From optax; by default Adam, with a rate that decays from 0.03 to zero.
        key: For the order of the rows.
        epochs: Passes over the training rows.
        batch_size: Rows in each step.
        l1: The weight of the L1 penalty.
        weight_decay: The weight of the L2 penalty.
        threshold: Terms with |ξ| below it are pruned, for good.
        prune_at: The epochs after which to prune; by default each tenth of the second half.
        validation: The share of rows held out. They are the last ones: rows picked at random would
            sit between training rows, and so test nothing.
        refit: Whether to finish with plain least squares on the terms left, over all rows.

    Returns:
        The model, and its history.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> training = js.train(js.ode(np.exp(-t), t), key=jax.random.key(0), threshold=0.1)
        >>> print(training.model)
        x0' = -1.000 x0
    """
    problem.require_rows("train")
    problem.refuse_empty()
    rows = len(problem.features)
    used = rows - round(validation * rows)
    if not (0 < used <= rows and epochs >= 1 and batch_size >= 1):
        raise ValueError(
            "validation must be from 0 to below 1, and epochs and batch_size 1 or more."
        )
    prune_at = [round(epochs * k / 10) for k in range(5, 11)] if prune_at is None else prune_at
    pruning = np.isin(np.arange(1, epochs + 1), prune_at)
    named = {"l1": l1, "weight_decay": weight_decay, "threshold": threshold}
    sizes = tuple(hyperparameter(name, size) for name, size in named.items())
    rule = None if optimiser is None else (optimiser.init, optimiser.update)
    result = _train(problem, rule, key, pruning, sizes, used, min(batch_size, used), refit)
    announce(problem, result.model, threshold=concrete(threshold) and bool(np.any(threshold)))
    return result


@kernel
def _train(
    problem: Problem,
    rule: tuple[Callable[..., PyTree], ...] | None,
    key: PRNGKeyArray,
    pruning: Array,
    sizes: tuple[Array, ...],
    used: int,
    batch: int,
    refit: bool,
) -> Training:
    import optax

    steps, columns = used // batch, problem.features.shape[1]
    init, update = rule or optax.adam(optax.cosine_decay_schedule(0.03, len(pruning) * steps))
    loose = problem.replace(system=problem.system.without_equalities())
    training = (jnp.arange(len(problem.features)) < used).astype(problem.row_weights.dtype)
    seen, held = reduce_rows(loose, training), reduce_rows(loose, 1 - training)
    l1, decay, threshold = (
        jnp.where(seen.required, 0, seen.per_coefficient(size)) for size in sizes
    )
    unit = column_norms(seen.targets) / jnp.sqrt(seen.rows)

    rest = problem.residuals(seen.with_fixed(seen.per_coefficient(0)))
    table = weighted(jnp.hstack([problem.features, rest]), problem.row_weights)[:used]
    order_key, turn_key = jax.random.split(key)
    # One shuffle, cut at a new place each epoch: a fresh sort would cost more than the epoch.
    order = jax.random.permutation(order_key, used)
    table = table[jnp.append(order, order[:batch])].T

    def loss(parameters: Array, lens: Array, rows: Array) -> Array:
        coefficients = (lens @ parameters[..., None])[..., 0]
        misfit = squared(rows[columns:] - coefficients @ rows[:columns]).mean(axis=1) / 2
        penalty = l1 * jnp.abs(coefficients) + decay * squared(coefficients) / 2
        return ((misfit + penalty.sum(axis=1)) / unit**2).sum()

    def epoch(state: PyTree, turn: tuple[Array, Array]) -> tuple[PyTree, PyTree]:
        parameters, memory, mask, lens = state

        def step(i: Array, inner: PyTree) -> PyTree:
            rows = lax.dynamic_slice_in_dim(table, (turn[0] + i * batch) % used, batch, axis=1)
            change, memory = update(jax.grad(loss)(inner[0], lens, rows).conj(), inner[1], inner[0])
            return optax.apply_updates(inner[0], change), memory

        parameters, memory = lax.fori_loop(0, steps, step, (parameters, memory))
        coefficients = (lens @ parameters[..., None])[..., 0]
        mask &= ~turn[1] | (jnp.abs(coefficients) >= threshold)
        roots, lens = _whitening(seen, mask, unit)
        coefficients *= mask
        parameters = (roots @ coefficients[..., None])[..., 0]
        shares = [
            (part.squared_residuals(coefficients) / squared(part.targets).sum(axis=0)).mean()
            for part in (seen, held)
        ]
        return (parameters, memory, mask, lens), (*shares, mask.sum(), coefficients)

    zeros = jnp.zeros(seen.required.shape, table.dtype)
    mask = jnp.broadcast_to(seen.allowed, zeros.shape)
    turns = jax.random.randint(turn_key, pruning.shape, 0, used, jnp.int32)
    start = zeros, init(zeros), mask, _whitening(seen, mask, unit)[1]
    (_, _, mask, _), (losses, held_losses, counts, path) = lax.scan(epoch, start, (turns, pruning))
    reduced = reduce_rows(problem)
    mask, last = (table.reshape(reduced.required.shape) for table in (mask, path[-1]))
    found = solvers.refit(reduced, mask) if refit else solvers.Solution(last)
    model = assemble(problem, reduced, found)
    return Training(model, losses, held_losses, counts, jax.vmap(seen.with_fixed)(path))


def _whitening(seen: solvers.Reduced, mask: Array, unit: Array) -> tuple[Array, Array]:
    """For each target, the maps from coefficients to what the optimiser moves, and back.

    A slight ridge keeps nearly dependent terms from being magnified without limit.
    """
    scale = seen.scale

    def one(mask: Array, unit: Array) -> tuple[Array, Array]:
        ridge = jnp.diag(jnp.where(mask, 1e-3, 1)).astype(scale.dtype)
        root = lapack.qr_upper(jnp.vstack([seen.features / scale * mask, ridge]))
        root *= jnp.sign(jnp.diagonal(root))[:, None] * scale / (unit * jnp.sqrt(seen.rows))
        return root, lapack.invert_upper(root) * mask[:, None]

    return jax.vmap(one)(mask, unit)
