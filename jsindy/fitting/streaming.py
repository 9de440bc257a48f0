"""Problems larger than memory, reduced piece by piece to a bounded stack of triangular factors."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array

from jsindy._numerics import HostArray, chunked_map, factor, progress, spread_over
from jsindy.core import Problem, Streamed, System, kernel
from jsindy.data import check_time_is_resolved, limits, read_record, read_table, stack_names
from jsindy.derivatives import Derivative, FiniteDifference, SavitzkyGolay
from jsindy.forms.strong import ode_problem
from jsindy.library import LibraryLike, as_library, polynomial

_MOST_BLOCKS, _BLOCKS_A_PIECE, _MOST_NUMBERS = 2048, 256, 2**24


@kernel
def _blocks(problem: Problem, count: int, mesh: Mesh | None) -> tuple[Array, Array]:
    """The factors of `count` blocks of consecutive rows, and how many rows each holds."""
    table, used = problem.table, problem.row_weights != 0
    extra = -len(table) % count
    table = jnp.pad(table, ((0, extra), (0, 0))).reshape(count, -1, table.shape[1])
    used = jnp.pad(used, (0, extra)).reshape(count, -1)
    return chunked_map(lambda block: (factor(block[0]), block[1].sum()), (table, used), count, mesh)


def _rows_of(piece: Problem, mesh: Mesh | None) -> Problem:
    def placed(array: HostArray) -> HostArray:
        sharded = isinstance(array, jax.Array) and not array.is_fully_replicated
        return jax.device_put(array, spread_over(mesh)) if mesh and sharded else array

    return Problem(
        placed(piece.features), placed(piece.targets), piece.system, placed(piece.weights)
    )


def _dividing(piece: Problem, most: int, mesh: Mesh | None) -> int:
    """A count of blocks that gives each device as many, and if possible needs no rows moved."""
    devices = 1 if mesh is None else mesh.size
    counts = devices * np.arange(max(1, most // devices), 0, -1)
    return int(counts[0 if mesh is None else (len(piece.features) % counts == 0).argmax()])


def _merge(factors: np.ndarray, rows: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Join neighbours until each block holds about `length` rows."""
    edges = np.flatnonzero(np.diff((np.cumsum(rows) - rows) // length, prepend=-1))
    parts = np.split(factors, edges[1:])
    merged = [
        part[0] if len(part) == 1 else np.linalg.qr(np.concatenate(part), mode="r")
        for part in parts
    ]
    return np.stack(merged), np.add.reduceat(rows, edges)


def stream(pieces: Iterable[Problem], *, mesh: Mesh | None = None) -> Problem:
    """One problem from any number of pieces, of which only one is in memory at a time.

    A fit of it equals a fit of all the rows. It keeps the factors of at most 2,048 blocks of
    consecutive rows, and an ensemble resamples those blocks. Give it a solver: choosing terms with
    no threshold needs the rows. Pieces of one length compile once.

    With a `mesh`, each device factors its own share of a piece's rows, and only the factors travel.
    A piece whose arrays are already sharded by rows, over one host or many, stays where it is.

    Returns:
        A problem whose rows are those factors.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> pieces = (js.ode(start * np.exp(-t), t) for start in (1, 2, 3))
        >>> model = js.fit(js.stream(pieces), js.STLSQ(0.1))
        >>> print(model, model.rows)
        x0' = -1.000 x0 300
    """
    system, allowed, dtype, factors, rows, length, sizes = None, None, None, [], [], 1, None
    targets = 0
    for piece in progress.bar(pieces, "Reducing"):
        if system is None:
            system, allowed, dtype = piece.system, piece.allowed, piece.features.dtype
        if (piece.terms, piece.system.states) != (terms := system.terms.names, system.states):
            raise ValueError(f"A piece has terms {piece.terms}, but the first has {terms}.")
        width = piece.features.shape[1] + (targets := piece.targets.shape[1])
        most = max(8, min(_MOST_BLOCKS, _MOST_NUMBERS // width**2))
        count = min(_BLOCKS_A_PIECE, most, len(piece.features) // (4 * width))
        new, counts = _blocks(_rows_of(piece, mesh), _dividing(piece, count, mesh), mesh)
        # Merged in float64, so that round-off does not build up over many pieces.
        factors.append(np.asarray(new, np.result_type(new.dtype, np.float64)))
        rows.append(np.asarray(counts, np.int64))
        while sum(map(len, rows)) > most:
            length = max(length + 1, 2 * int(np.concatenate(rows).sum()) // most)
            merged = _merge(np.concatenate(factors), np.concatenate(rows), length)
            factors, rows = [merged[0]], [merged[1]]
        if piece.magnitudes is not None:
            sizes = np.maximum(0 if sizes is None else sizes, piece.magnitudes)
    if system is None:
        raise ValueError("There are no pieces to stream.")
    table = jnp.asarray(np.concatenate(np.concatenate(factors)), dtype)
    # A block's count sits on its first row.
    stands_for = np.outer(np.concatenate(rows), np.eye(table.shape[1])[0]).ravel()
    return Streamed(
        table[:, :-targets],
        table[:, -targets:],
        system,
        allowed=allowed,
        magnitudes=None if sizes is None else jnp.asarray(sizes),
        stands_for=jnp.asarray(stands_for, table.real.dtype),
    )


def stream_ode(
    x: np.ndarray | Array,
    step: float,
    library: LibraryLike | None = None,
    *,
    derivative: FiniteDifference | SavitzkyGolay | None = None,
    names: Sequence[str] | None = None,
    piece: int = 2**18,
    mesh: Mesh | None = None,
) -> Problem:
    """`stream` for one long, evenly sampled run, such as a memory-mapped array.

    It reads `piece` samples at a time, with enough overlap that every row is that of `ode`. Rows
    whose differences touch a NaN are left out. Terms read the time from 0.
    `mesh` is as in `stream`.

    Returns:
        A problem whose rows are triangular factors.

    Examples:
        >>> x = np.exp(-0.01 * np.arange(300))
        >>> print(js.fit(js.stream_ode(x, 0.01, piece=100), js.STLSQ(0.1)))
        x0' = -1.000 x0
    """
    method = derivative or FiniteDifference()
    if not isinstance(method, FiniteDifference | SavitzkyGolay):
        raise TypeError("Only FiniteDifference and SavitzkyGolay are local enough to stream.")
    overlap = 2 * method.samples_needed(1)
    length = min(len(x), piece + 2 * overlap)
    states = stack_names([read_table(x[:2], "x")], names, "x", "x")[0]
    system = System.over(as_library(polynomial(2) if library is None else library), states)
    exact = Fraction(float(step))  # static under jit, so that stencils are built in float64

    def pieces() -> Iterator[Problem]:
        for start in range(0, len(x), piece):
            first = min(max(start - overlap, 0), len(x) - length)
            table = read_table(x[first : first + length], "x")
            own = np.array([start - first, start + piece - first])
            values = stack_names([table], states, "x", "x")[1][0]
            origin = first * float(step)
            if system.timed:
                check_time_is_resolved(
                    origin + step * np.array([length - 2, length - 1]), table.dtype
                )
            yield _piece(system, values.astype(table.dtype), own, origin, exact, method)

    return stream(pieces(), mesh=mesh)


@kernel
def _piece(
    system: System, x: Array, own: Array, origin: Array, step: Fraction, method: Derivative
) -> Problem:
    limits.check_numbers("The library's values", "Lower `piece`.", len(x), len(system.terms))
    record = read_record(x, float(step))._replace(origins=(origin,))
    problem = ode_problem(record, system, method)
    rows = jnp.arange(len(x))
    return problem.replace(weights=problem.row_weights * ((rows >= own[0]) & (rows < own[1])))
