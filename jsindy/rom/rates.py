"""The default time derivatives of POD coordinates."""

from jsindy._numerics import HostArray, namespace
from jsindy.data import Record
from jsindy.derivatives import FiniteDifference

_SCHEMES = FiniteDifference(2), FiniteDifference(4), FiniteDifference(6)
_CONVERGING = 0.5  # White noise alone makes the second change 0.58 of the first, or more.


def default_rates(record: Record) -> list[HostArray]:
    """Each segment's differences: of sixth order if they converge with the order, else of second.

    Sixth order is far nearer on smooth snapshots, and amplifies noise about four times as much.
    Convergence is judged on the rates, and on their part along the coordinates. That part is what
    a regression sees, and round-off averages out of it.
    """
    xp, enough = namespace(record.segments), _SCHEMES[-1].samples_needed(1)
    estimates = [
        [(scheme if len(t) >= enough else _SCHEMES[0]).derivative(x, t, 1) for scheme in _SCHEMES]
        for x, t, *_ in record.segments
    ]
    x = xp.concatenate([part.x for part in record.segments])
    changes = xp.diff(xp.concatenate([xp.stack(each) for each in estimates], axis=1), axis=0)
    # Traced rows with a missing value are still here. The coordinates are about orthogonal.
    x, changes = xp.nan_to_num(x), xp.where(xp.isnan(changes[1]), 0, changes)
    lengths = xp.linalg.norm(x, axis=0)
    along = (x / xp.where(lengths > 0, lengths, 1)).conj().T @ changes
    first, second = xp.stack([xp.linalg.norm(c, axis=(1, 2)) for c in (changes, along)], axis=1)
    smooth = (second < _CONVERGING * first).any()
    return [xp.where(smooth, sixth, plain) for plain, _, sixth in estimates]
