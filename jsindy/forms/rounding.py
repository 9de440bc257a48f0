"""A record's samples and operators on a rounded length, so that similar records share code."""

from jsindy._numerics import fill, padded_length
from jsindy.forms.observations import Observations, path_knots
from jsindy.forms.operators import Smoother, Windows

_WORK_A_SAMPLE = 100


def _most_splines(seen: Observations, cell: int) -> int:
    """As many as these samples can hold, however they are cut into segments."""
    return len(seen.x) // cell + seen.segments * (len(seen.windows.weights) + 2)


def _longer_windows(windows: Windows, cell: int, seen: Observations) -> Windows:
    """With rows of zeros, and a span that does not depend on the length of the last cell."""
    count, (orders, *_, span) = _most_splines(seen, cell), windows.weights.shape
    span = max(span, (windows.size + orders + 1) * cell + cell // 2 + 7)
    blocks, weights = -(-count // windows.size), fill(windows.weights, span, 3)
    return Windows(fill(windows.first, blocks, repeat=True), fill(weights, blocks, 1), count)


def rounded(seen: Observations, windows: Windows, cell: int) -> tuple[Observations, Windows]:
    """The samples with the last repeated, and further `windows` on them, where that pays."""
    slots = padded_length(len(seen.x), _WORK_A_SAMPLE * seen.x.shape[1] ** 3, seen)
    if slots is None:
        return seen, windows
    repeated = {name: fill(getattr(seen, name), slots, repeat=True) for name in ("x", "u")}
    zeroed = {
        name: fill(getattr(seen, name), slots) for name in ("aside", "doubt", "rates", "steps")
    }
    seen, smoother = seen.replace(**repeated, **zeroed), seen.smoother
    if smoother is not None:
        splines = _most_splines(seen, path_knots(seen.cell)) + smoother.values.shape[2]
        smoother = Smoother(
            fill(smoother.first, slots, repeat=True),
            fill(smoother.values, slots, 1, repeat=True),
            fill(smoother.gram, splines),
        )
    own = _longer_windows(seen.windows, seen.cell, seen)
    seen = seen.replace(windows=own, smoother=smoother, groups=fill(seen.groups, own.count))
    return seen, _longer_windows(windows, cell, seen)
