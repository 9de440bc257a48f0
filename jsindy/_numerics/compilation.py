"""How kernels are compiled and differentiated."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.extend.core import get_opaque_trace_state
from jaxtyping import Array, PyTree


def precise[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Trace matrix products at full precision: accelerators default to TF32 or bfloat16."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    return wrapped


_TRACED = (jax.Array, Tracer, np.ndarray, np.generic, float)
with jax.ensure_compile_time_eval():
    _TOP_LEVEL = get_opaque_trace_state()


def compiled[T](function: Callable[..., T]) -> Callable[..., T]:
    """`jit` at full precision. Arrays, NumPy's too, and floats are traced. All else is static."""

    def run(structure: PyTree, fixed: tuple[object, ...], arrays: list[object]) -> T:
        leaves = [
            leaf if array is None else array for leaf, array in zip(fixed, arrays, strict=True)
        ]
        args, kwargs = jax.tree.unflatten(structure, leaves)
        return precise(function)(*args, **kwargs)

    run.__name__ = function.__name__

    @functools.cache
    def jitted(top_level: bool) -> Callable[..., T]:
        # On a CPU this level compiles sooner and runs as fast. A nested jit may have no options.
        quick = top_level and jax.default_backend() == "cpu"
        options = {"xla_backend_optimization_level": 2} if quick else None
        return jax.jit(run, static_argnums=(0, 1), compiler_options=options)

    @functools.wraps(function)
    def wrapped(*args: object, **kwargs: object) -> T:
        leaves, structure = jax.tree.flatten((args, kwargs))
        fixed = tuple(None if isinstance(leaf, _TRACED) else leaf for leaf in leaves)
        arrays = [leaf if isinstance(leaf, _TRACED) else None for leaf in leaves]
        return jitted(get_opaque_trace_state() == _TOP_LEVEL)(structure, fixed, arrays)

    return wrapped


def unless_differentiated[T](known: T, function: Callable[..., T], *args: PyTree) -> T:
    """`known`, which a loop found to be `function(*args)`, with that function's derivative."""

    @jax.custom_jvp
    def shortcut(known: T, args: PyTree) -> T:
        return known

    @shortcut.defjvp
    @precise
    def _(primals: PyTree, tangents: PyTree) -> tuple[T, T]:
        value, slope = jax.jvp(function, primals[1], tangents[1])
        # Under `vmap` JAX needs each leaf batched as in `known`, even one that is a constant here.
        return jax.tree.map(functools.partial(jnp.where, True), value, primals[0]), slope

    return shortcut(known, args)


def repeat[S, T](
    step: Callable[[S], tuple[S, T]], going: Callable[[S], Array], state: S
) -> tuple[T, S]:
    """Run `state, result = step(state)` while `going(state)`.

    Returns the last result, and the state that gave it. `step` is traced and compiled once.
    """
    step = jax.jit(step)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(step, state)[1])
    return jax.lax.while_loop(
        lambda carry: going(carry[0]),
        lambda carry: (*step(carry[0]), carry[0]),
        (state, blank, state),
    )[1:]
