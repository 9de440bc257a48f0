"""What lets one piece of code run on concrete data, under `jit` and under `vmap`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, Self, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.custom_batching import custom_vmap
from jax.extend.core import get_opaque_trace_state
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, ArrayLike

P = ParamSpec("P")
T = TypeVar("T")

# NumPy in float64 where the values are known, and a JAX tracer where they are not.
HostArray = Any


class Module(eqx.Module):
    """Without equinox's wrapping of each method that is looked up, which small calls notice."""

    __getattribute__ = object.__getattribute__


class Data(Module):
    """A module that small calls build so often that equinox's checks would take a tenth of them."""

    @classmethod
    def unchecked(cls, **fields: Any) -> Self:
        self = object.__new__(cls)
        vars(self).update(_defaults(cls), **fields)
        return self

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed."""
        if unknown := changes.keys() - vars(self).keys():
            raise TypeError(f"{type(self).__name__} has no attribute {unknown.pop()!r}.")
        return self.unchecked(**vars(self) | changes)


@functools.cache
def _defaults(kind: type) -> dict[str, Any]:
    fields = dataclasses.fields(kind)
    return {f.name: f.default for f in fields if f.default is not dataclasses.MISSING}


def precise(function: Callable[P, T]) -> Callable[P, T]:
    """Trace matrix products at full precision: accelerators default to TF32 or bfloat16."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    return wrapped


_TRACED = (jax.Array, Tracer, np.ndarray, np.generic, float)
with jax.ensure_compile_time_eval():
    _TOP_LEVEL = get_opaque_trace_state()


@functools.cache
def _quick_compile() -> dict[str, Any]:
    """Options that about halve XLA's compile time on a CPU, where this version has them."""
    options = {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 2}
    try:
        jax.jit(lambda x: x).lower(0).compile(options)
    except jax.errors.JaxRuntimeError:
        return {}
    return options if jax.default_backend() == "cpu" else {}


def compiled(function: Callable[..., T]) -> Callable[..., T]:
    """`jit` at full precision. Arrays, NumPy's too, and floats are traced. All else is static."""

    def run(structure: Any, fixed: tuple[Any, ...], arrays: list[Any]) -> T:
        leaves = [
            leaf if array is None else array for leaf, array in zip(fixed, arrays, strict=True)
        ]
        args, kwargs = jax.tree.unflatten(structure, leaves)
        return precise(function)(*args, **kwargs)

    run.__name__ = function.__name__

    @functools.cache
    def jitted(top_level: bool) -> Callable[..., T]:
        options = _quick_compile() if top_level else None  # a nested jit may not have any
        return jax.jit(run, static_argnums=(0, 1), compiler_options=options)

    @functools.wraps(function)
    def wrapped(*args: Any, **kwargs: Any) -> T:
        leaves, structure = jax.tree.flatten((args, kwargs))
        fixed = tuple(None if isinstance(leaf, _TRACED) else leaf for leaf in leaves)
        arrays = [leaf if isinstance(leaf, _TRACED) else None for leaf in leaves]
        return jitted(get_opaque_trace_state() == _TOP_LEVEL)(structure, fixed, arrays)

    return wrapped


def concrete(*trees: Any) -> bool:
    """Whether the values are known, so that they can be checked."""
    return not any(issubclass(kind, Tracer) for kind in set(map(type, jax.tree.leaves(trees))))


def namespace(*trees: Any) -> Any:
    """NumPy for known values, since it has float64 and compiles nothing; else `jax.numpy`."""
    return np if concrete(*trees) else jnp


def users_function(what: str, function: Callable[..., Any], *args: Any) -> HostArray:
    """Call it, and say how to mend it if it cannot be traced."""
    try:
        value = function(*args)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise TypeError(
            f"{what} cannot be traced. Write it with jax.numpy in place of numpy or math, and "
            "jnp.where in place of `if`."
        ) from error
    return namespace(value).asarray(value)


def hyperparameter(name: str, value: Any, low: float = 0.0, high: float = np.inf) -> Array:
    """`value` as an array, so that a new one never recompiles. A known one must be in range."""
    array = namespace(value).asarray(value, dtype=float)
    if concrete(array) and not np.all((array >= low) & (array <= high)):
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value}.")
    return array


def unless_zero(name: str, value: Any) -> Array | None:
    """A penalty's weight, or None where it is known to be zero and its work can be skipped."""
    weight = hyperparameter(name, value)
    return None if concrete(weight) and not weight.any() else weight


@custom_vmap
def batch_max(value: ArrayLike) -> Array:
    """The maximum over every enclosing `vmap` too, so that a branch on it stays a real branch."""
    return jnp.max(value)


@batch_max.def_vmap
def _batch_max_rule(size: int, batched: list[bool], value: Array) -> tuple[Array, bool]:
    return batch_max(value), False


def spread_over(mesh: Mesh) -> NamedSharding:
    """Along the leading axis. It takes the mesh as one automatic axis, whatever axes it has."""
    return NamedSharding(Mesh(mesh.devices.ravel(), "items"), PartitionSpec("items"))


def chunked_map(
    function: Callable[[Any], T], items: Any, chunk: int, mesh: Mesh | None = None
) -> T:
    """`vmap` over the leading axis, at most `chunk` items at a time.

    The last chunk is padded: a remainder would compile `function` a second time. With a mesh,
    each device maps its own share, and all get the whole result.
    """
    size = len(jax.tree.leaves(items)[0])
    if mesh is not None:
        shares, filled = spread_over(mesh), items
        if size % mesh.size:
            places = jnp.arange(size + -size % mesh.size) % size
            filled = jax.tree.map(lambda leaf: leaf[places], items)
        results = jax.shard_map(
            lambda share: jax.lax.all_gather(
                chunked_map(function, share, chunk), "items", tiled=True
            ),
            mesh=shares.mesh,
            in_specs=shares.spec,
            out_specs=PartitionSpec(),
            check_vma=False,
        )(filled)
        return jax.tree.map(lambda leaf: leaf[:size], results)
    if chunk == 1 < size:
        return jax.lax.map(function, items)
    count = -(-size // chunk)
    if count == 1:
        return jax.vmap(function)(items)
    length = -(-size // count)

    def in_chunks(leaf: Array) -> Array:
        filled = jnp.concatenate([leaf, leaf[: count * length - size]])
        return filled.reshape(count, length, *leaf.shape[1:])

    results = jax.lax.map(jax.vmap(function), jax.tree.map(in_chunks, items))
    return jax.tree.map(lambda leaf: leaf.reshape(count * length, *leaf.shape[2:])[:size], results)


def chunk_size(numbers_each: int, most_on_cpu: int = 2**21) -> int:
    """How many items to take at once: a CPU wants to stay in cache, an accelerator to be full."""
    if jax.default_backend() == "cpu":
        return max(1, min(2**21 // numbers_each, most_on_cpu))
    return max(1, 2**28 // numbers_each)


def in_turn(function: Callable[..., T]) -> Callable[..., T]:
    """On a CPU, let `vmap` run it on one item after another: each stays in cache, none waits."""

    each = custom_vmap(jax.jit(function))  # traced once, however often the rule calls it

    @each.def_vmap
    def _(size: int, batched: Any, *args: Any) -> tuple[T, Any]:
        def item(i: Array) -> T:
            return each(*jax.tree.map(lambda a, on: a[i] if on else a, list(args), batched))

        result = jax.lax.map(item, jnp.arange(size))
        return result, jax.tree.map(lambda _: True, result)

    return lambda *args: (each if jax.default_backend() == "cpu" else function)(*args)


def unless_differentiated(known: T, function: Callable[..., T], *args: Any) -> T:
    """`known`, which a loop found to be `function(*args)`, with that function's derivative."""

    @jax.custom_jvp
    def shortcut(known: T, args: Any) -> T:
        return known

    @shortcut.defjvp
    @precise
    def _(primals: Any, tangents: Any) -> tuple[T, T]:
        return jax.jvp(function, primals[1], tangents[1])

    return shortcut(known, args)


def repeat(
    step: Callable[[Any], tuple[Any, T]], going: Callable[[Any], Any], state: Any
) -> tuple[T, Any]:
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
