"""The matrix factorisations that the package uses, each in the one form that it needs."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

qr = jnp.linalg.qr
qr_upper = functools.partial(jnp.linalg.qr, mode="r")
svd = functools.partial(jnp.linalg.svd, full_matrices=False)
pinv = jnp.linalg.pinv
cholesky = functools.partial(lax.linalg.cholesky, symmetrize_input=False)
solve_upper = functools.partial(lax.linalg.triangular_solve, left_side=True)
solve_lower = functools.partial(lax.linalg.triangular_solve, left_side=True, lower=True)


def solve_cholesky(lower: Array, b: Array) -> Array:
    return jax.scipy.linalg.cho_solve((lower, True), b)


def invert_upper(upper: Array) -> Array:
    return solve_upper(upper, jnp.eye(len(upper), dtype=upper.dtype))
