"""How a batch runs: in chunks, in turn, over devices, or down one branch."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, ArrayLike, PyTree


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


def chunked_map[T](
    function: Callable[[PyTree], T], items: PyTree, chunk: int, mesh: Mesh | None = None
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


def in_turn[T](function: Callable[..., T]) -> Callable[..., T]:
    """On a CPU, let `vmap` run it on one item after another: each stays in cache, none waits."""
    each = custom_vmap(jax.jit(function))  # traced once, however often the rule calls it

    @each.def_vmap
    def _(size: int, batched: PyTree, *args: PyTree) -> tuple[T, PyTree]:
        def item(i: Array) -> T:
            return each(*jax.tree.map(lambda a, on: a[i] if on else a, list(args), batched))

        result = jax.lax.map(item, jnp.arange(size))
        return result, jax.tree.map(lambda _: True, result)

    return lambda *args: (each if jax.default_backend() == "cpu" else function)(*args)
