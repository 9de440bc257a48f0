"""Numerical plumbing that knows nothing of equations: factors, draws, batching and padding."""

from jsindy._numerics.batching import batch_max, chunk_size, chunked_map, in_turn, spread_over
from jsindy._numerics.compilation import compiled, repeat, unless_differentiated
from jsindy._numerics.draws import smallest
from jsindy._numerics.linalg import (
    Fit,
    adjoint,
    column_norms,
    masked_lstsq,
    or_infinite,
    peaks,
    rank_tolerance,
    squared,
    triangular_factor,
    weighted,
)
from jsindy._numerics.padding import cut, fill, padded_length
from jsindy._numerics.pytrees import Data, Module, replaced
from jsindy._numerics.reweighting import Shared, member_factor, member_footprint, share_table
from jsindy._numerics.sorting import quantiles, sort_few
from jsindy._numerics.tall_qr import factor
from jsindy._numerics.tracing import (
    HostArray,
    concrete,
    hyperparameter,
    namespace,
    on_host,
    unless_traced,
    unless_zero,
    users_call,
    users_function,
)
