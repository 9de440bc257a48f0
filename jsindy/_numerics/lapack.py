"""The matrix factorisations that the package uses, made safe to batch.

On a CPU, jaxlib 0.10 hands a large batch to the thread pool that it is itself running in, and
waits. Two such calls at once deadlock a two-core machine. A batch below `_INLINE_WORK` is not
handed over, so there the work is cut into pieces of that size. jaxlib 0.11 needs none of this.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import jaxlib.version
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, PyTree

from jsindy._numerics.batching import chunked_map
from jsindy._numerics.compilation import precise

_INLINE_WORK = 200_000
_AFFECTED = jaxlib.version.__version_info__ < (0, 11)


def _in_pieces(function: Callable[..., PyTree], weight: int = 1) -> Callable[..., PyTree]:
    """`function` of matrices, as it is but for how `vmap` runs it.

    `weight` bounds jaxlib's estimate of its work, over rows × columns × the smaller of them.
    """

    @custom_vmap
    def stacked(*stacks: Array) -> PyTree:
        _, rows, columns = stacks[-1].shape
        work = weight * rows * columns * min(stacks[0].shape[1:])
        work *= 3 if jnp.iscomplexobj(stacks[0]) else 1
        if len(stacks[0]) == 1:
            return jax.tree.map(lambda leaf: leaf[None], function(*(stack[0] for stack in stacks)))
        return chunked_map(lambda each: function(*each), stacks, max(1, _INLINE_WORK // work))

    @stacked.def_vmap
    def _(size: int, batched: list[bool], *stacks: Array) -> tuple[PyTree, PyTree]:
        whole = [
            jnp.broadcast_to(s, (size, *s.shape[-3:])).reshape(-1, *s.shape[-2:]) for s in stacks
        ]
        result = jax.tree.map(lambda leaf: leaf.reshape(size, -1, *leaf.shape[1:]), stacked(*whole))
        return result, jax.tree.map(lambda _: True, result)

    @jax.custom_jvp
    def safe(*matrices: Array) -> PyTree:
        return jax.tree.map(lambda leaf: leaf[0], stacked(*(matrix[None] for matrix in matrices)))

    safe.defjvp(precise(functools.partial(jax.jvp, function)))
    return lambda *matrices: (safe if _AFFECTED and jax.default_backend() == "cpu" else function)(
        *matrices
    )


qr = _in_pieces(lambda a: tuple(jnp.linalg.qr(a)), weight=2)
qr_upper = _in_pieces(functools.partial(jnp.linalg.qr, mode="r"), weight=2)
svd = _in_pieces(lambda a: tuple(jnp.linalg.svd(a, full_matrices=False)), weight=20)
pinv = _in_pieces(jnp.linalg.pinv, weight=20)
cholesky = _in_pieces(functools.partial(lax.linalg.cholesky, symmetrize_input=False))
solve_upper = _in_pieces(functools.partial(lax.linalg.triangular_solve, left_side=True))
solve_lower = _in_pieces(functools.partial(lax.linalg.triangular_solve, left_side=True, lower=True))
solve_cholesky = _in_pieces(lambda lower, b: jax.scipy.linalg.cho_solve((lower, True), b))


def invert_upper(upper: Array) -> Array:
    return solve_upper(upper, jnp.eye(len(upper), dtype=upper.dtype))
