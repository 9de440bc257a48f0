"""Refuse a model whose runs end far from its own record.

A fit sees the equations only where the states have been. Where one state is slaved to the others,
the terms that fit best need not lead back to that surface, and a run then drifts off or blows up.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Array, Bool, Float

from jsindy import engine
from jsindy.batching import chunk_size, chunked_map
from jsindy.data import Record
from jsindy.model import Model
from jsindy.simulation import simulate
from jsindy.solvers import BestSubset
from jsindy.tracing import compiled
from jsindy.whitening import pricing
from jsindy.whitening.estimation import Estimate

_BOUND = 10.0  # times the record's largest values
# The rest are shares of a state's spread.
_NUDGE = 1e-3
_REFUTED, _ALIKE = 0.4, 0.1
_TIMES, _MOST_CELLS = 300, 5000
_DEPTH, _BEAM, _TRIALS = 2, 4, 48


def _judge(found: Estimate, record: Record, cell: int) -> Callable[[Model], np.ndarray]:
    """How far the last third of a run is from the record's, for each of four starts.

    It compares root mean square distances from the record's centre, which neither phase nor chaos
    changes. The starts are the first state of the longest segment, as it is and nudged.
    """
    lengths, states = [len(t) for t in record.times], len(record.states)
    longest = int(np.argmax(lengths))
    count = min(lengths[longest], _MOST_CELLS * cell)
    path = np.asarray(found.variables)[sum(lengths[:longest]) :][:count]
    late = np.unique(np.linspace(2 * count // 3, count - 1, _TIMES).astype(int))
    rows = np.arange(count) if found.model.system.kind == "map" else np.append(0, late)
    centre, spread = path.mean(axis=0), np.where(np.ptp(path, axis=0) > 0, path.std(axis=0), 1)
    signs = np.array([np.resize(pair, len(centre)) for pair in ((0, 0), (1, 1), (-1, -1), (1, -1))])

    def sizes(run: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(((run - centre) / spread)[..., :states] ** 2, axis=-2))

    def distances(models: Model) -> np.ndarray:
        starts, times = path[0] + _NUDGE * spread * signs, record.times[longest][rows]
        runs = np.asarray(simulate(models, starts, times, bound=_BOUND, rtol=1e-5).states)
        apart = np.abs(sizes(runs[..., np.searchsorted(rows, late), :]) - sizes(path[late]))
        return np.nan_to_num(apart.max(axis=-1), nan=_BOUND)

    return distances


def running_model(found: Estimate, record: Record, cell: int) -> Model | None:
    """If the model's runs refute it, a rival whose runs all end as the record does.

    A beam search starts from each degree of the library. Each step forbids one more term, and
    chooses the terms again. High powers stray furthest, so the lowest degree wins, then the fit.
    """
    distances = _judge(found, record, cell)
    if distances(found.model).mean() < _REFUTED:
        return None
    degree = np.broadcast_to(pricing.degrees(found.model.system), found.model.system.shape)
    masks = np.stack([degree <= k for k in np.unique(degree)[::-1][:_BEAM]])
    for _ in range(_DEPTH + 1):
        # Always as many, so that it compiles once.
        masks = masks[np.arange(_TRIALS) % len(masks)]
        models, costs = _choose(found, masks)
        apart, costs = distances(models), np.asarray(costs)
        support, alike = np.asarray(models.support), apart.max(axis=1) < _ALIKE
        if alike.any():
            return models[int(np.lexsort([costs, (degree * support).max(axis=(1, 2)), ~alike])[0])]
        _, distinct = np.unique(costs, return_index=True)
        beam = distinct[np.argsort(apart[distinct].mean(axis=1), kind="stable")[:_BEAM]]
        owners, *places = np.nonzero(support[beam])
        if not len(owners):
            break
        masks = masks[beam[owners]]
        masks[np.arange(len(masks)), *places] = False
    return None


@compiled
def _choose(
    found: Estimate, masks: Bool[Array, "trials equations terms"]
) -> tuple[Model, Float[Array, " trials"]]:
    reduced = found.reduced

    def under(mask: Array) -> tuple[Model, Array]:
        allowed = reduced.allowed & (reduced.per_coefficient(mask) > 0)
        solution = BestSubset().solve(reduced.replace(allowed=allowed, starts=allowed[None]))
        cost = reduced.squared_residuals(solution.coefficients)[0]
        cost += (reduced.prices * (solution.coefficients != 0)).sum()  # pyright: ignore
        model = engine.assemble(found.whitened, reduced, solution)
        errors = found.widening * model.standard_errors  # pyright: ignore
        return model.replace(standard_errors=errors), cost

    return chunked_map(under, masks, chunk_size(8 * found.reduced.features.size))
