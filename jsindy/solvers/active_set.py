"""Lawson and Hanson's active-set method, for known signs and for the L1 penalty."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jsindy._numerics import Fit, rank_tolerance


class ActiveSet(NamedTuple):
    active: Array
    direction: Array  # the sign that each bounded, active coefficient has
    coefficients: Array
    barred: Array  # terms that left as soon as they entered, so must not be tried again yet
    done: Array
    steps: Array


def active_set(
    solve: Callable[[Array, Array], Fit],
    descent: Callable[[Array, Array, Array], Array],
    support: Array,
    start: Array | None,
    signs: Array,
    l1: Array,
    size: Array,
) -> ActiveSet:
    """Minimise ½‖aξ − b‖² + Σ l1ⱼ|ξⱼ| on `support`, with ξⱼ signsⱼ ≥ 0.

    While no coefficient changes sign the penalty is linear, so each step is one least squares.

    Args:
        solve: Least squares, given the active terms and the linear term.
        descent: Minus the gradient, given the active terms, the linear term and ξ.
        support: The terms that may be used.
        start: Bounded terms that are active at first. With None, all of known sign are, and those
            that cross from zero leave together, which saves most of the steps.
        signs: 1, −1, or 0 for either.
        l1: Each coefficient's penalty.
        size: ‖b‖, against which a gradient counts as zero.
    """
    bounded = (signs != 0) | (l1 > 0)
    places = jnp.arange(len(support))

    def step(state: ActiveSet) -> ActiveSet:
        active, direction, current = state[:3]
        fit = solve(active, l1 * direction)
        trial = fit.coefficients[0]
        crossed = active & bounded & (trial * direction <= 0)
        reach = jnp.where(crossed, jnp.where(current == 0, 0, current / (current - trial)), 1)
        leaving = crossed & (places == jnp.where(crossed, reach, 2).argmin())
        fresh = active & bounded & (current == 0)
        leaving = leaving | (crossed & fresh) if start is None else leaving
        moved = jnp.where(leaving, 0, current + reach.min() * (trial - current))
        bounced = leaving & fresh & (start is not None or fresh.sum() == 1)
        barred = (state.barred & (moved == current).all()) | bounced

        slope = descent(active, l1 * direction, trial)
        gain = jnp.where(signs == 0, jnp.abs(slope), slope * signs) - l1
        gain = jnp.where(support & ~active & ~barred & ~crossed.any(), gain, 0)
        entering = (places == gain.argmax()) & (gain > rank_tolerance(gain.dtype) / 16 * size)
        active = (active & ~leaving) | entering
        direction = jnp.where(entering, jnp.sign(slope), direction)
        done = ~(crossed | entering).any()
        return ActiveSet(active, direction, moved, barred, done, state.steps + 1)

    active = support & (~bounded | (signs != 0 if start is None else start))
    direction, barred = jnp.where(signs == 0, 1, signs), jnp.zeros_like(support)
    first = ActiveSet(active, direction, jnp.zeros_like(l1), barred, jnp.array(False), jnp.array(0))
    return lax.while_loop(lambda s: ~s.done & (s.steps < 10 * len(support) + 20), step, first)
