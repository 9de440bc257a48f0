"""A record as it was measured: every value that is there, at its own time."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import Data, HostArray, concrete, fill, namespace, padded_length
from jsindy.data import Record, Segment, constant_totals, find_outliers, limits
from jsindy.data.times import gaps
from jsindy.forms.formulation import Formulation

# With fewer samples, a stretch would spend most of them on finding its own start.
_STANDS_ALONE = 10
_WORK_A_SAMPLE = 1e4


class Track(Data):
    """All runs, end to end, and then at least one row that is not real.

    Attributes:
        values: The measured states less `centre`, over `spread`. NaN marks a missing one.
        suspect: Which of them are taken for outliers, until the equations predict them.
        drive: The inputs, and the time if a term reads it.
        steps: The time since the row before; 0 where `first`.
        first: Where a run starts, or starts afresh after a long gap.
        ahead: The rows after the last value before such a start, which say nothing of the rest.
        run: Each row's run.
        rows: Where each row stands among those given, run after run; −1 if it is not real.
        centre: Each state's mean.
        spread: Each state's standard deviation, or its size if it is constant.
        alike: The states that add up to a constant total, and so share one unit.
    """

    values: Float[Array, "rows states"]
    suspect: Bool[Array, "rows states"]
    drive: Float[Array, "rows inputs"]
    steps: Float[Array, " rows"]
    first: Bool[Array, " rows"]
    ahead: Bool[Array, " rows"]
    run: Int[Array, " rows"]
    rows: Int[Array, " rows"]
    centre: Float[Array, " states"]
    spread: Float[Array, " states"]
    alike: Bool[Array, " states"]

    @property
    def seen(self) -> Bool[Array, "rows states"]:
        return ~jnp.isnan(self.values)

    @property
    def real(self) -> Bool[Array, " rows"]:
        return self.rows >= 0

    def neighbours(self, known: Bool[Array, "rows n"]) -> tuple[Array, Array]:
        """The nearest `known` rows of the same stretch, at or before and at or after; else −1."""
        places, stretch = jnp.arange(len(known))[:, None], jnp.cumsum(self.first)
        before = lax.cummax(jnp.where(known, places, 0))
        after = lax.cummin(jnp.where(known, places, len(known) - 1), reverse=True)
        before, after = (
            jnp.where(
                (stretch[near] == stretch[:, None]) & jnp.take_along_axis(known, near, 0), near, -1
            )
            for near in (before, after)
        )
        return before, after

    def joined(
        self, values: Float[Array, "rows n"], otherwise: float = 0
    ) -> Float[Array, "rows n"]:
        """Straight lines through the values that are not NaN, and level past the ends."""
        before, after = self.neighbours(~jnp.isnan(values))
        before, after = jnp.where(before < 0, after, before), jnp.where(after < 0, before, after)
        low, high = (jnp.take_along_axis(values, near, 0) for near in (before, after))
        times = jnp.cumsum(self.steps)
        span = times[after] - times[before]
        share = (times[:, None] - times[before]) / jnp.where(span > 0, span, jnp.inf)
        return jnp.where(before < 0, otherwise, low + share * (high - low))


class Tracked(Formulation):
    """A record for the estimator for trajectories. Its plain rows, if any, are weak ones."""

    track: Track = eqx.field(kw_only=True, repr=False)


def _starts(run: Segment, shot: int | None) -> tuple[np.ndarray, np.ndarray]:
    """`first` and `ahead`. Over a long gap chaos forgets the state, so the run starts afresh."""
    first = np.arange(len(run.t)) == 0
    there = np.flatnonzero(~np.isnan(run.x).all(axis=1) if concrete(run.x) else first | True)
    times = run.t[there] if concrete(run.t) else there.astype(float)
    last, ahead = 0, np.arange(len(first)) > there.max(initial=0)
    for gap in np.flatnonzero(gaps(times)) + 1:
        if min(gap - last, len(there) - gap) >= _STANDS_ALONE:
            first[there[gap]], last = True, gap
            ahead[there[gap - 1] + 1 : there[gap]] = True
    first[there[::shot][1:] if shot else []] = True
    return first, ahead


def _suspects(runs: tuple[Segment, ...], x: HostArray) -> HostArray:
    """Spikes that lie further outside the other values' range than that range is wide."""
    xp = namespace(x)
    spikes = xp.concatenate([find_outliers(run.x, np.zeros(x.shape[1]))[0] for run in runs])
    rest = ~spikes & ~xp.isnan(x)
    low, high = x.min(0, where=rest, initial=np.inf), x.max(0, where=rest, initial=-np.inf)
    return (x < 2 * low - high) | (x > 2 * high - low)


def _scales(x: HostArray) -> tuple[HostArray, HostArray]:
    xp = namespace(x)
    x = lax.stop_gradient(x) if xp is jnp else x
    known = ~xp.isnan(x)
    count, x = xp.maximum(known.sum(axis=0), 1), xp.where(known, x, 0)
    peak = xp.abs(x).max(axis=0)
    peak = xp.where(peak > 0, peak, 1)
    centre = (x / peak).sum(axis=0) / count
    spread = xp.sqrt(((x / peak - centre) ** 2 * known).sum(axis=0) / count)
    return peak * centre, peak * xp.where(spread > 4 * np.finfo(x.dtype).eps, spread, 1)


def fits_in(record: Record, states: int, unknowns: int) -> bool:
    """Whether the estimator's work and memory stay within its limits."""
    numbers = sum(record.lengths) * states * (unknowns + 3 * states)
    return unknowns <= limits.MAX_UNKNOWNS and numbers <= limits.MAX_SLOPES


def check_size(record: Record, states: int, unknowns: int) -> None:
    if not fits_in(record, states, unknowns):
        raise ValueError(
            f"A fit along the trajectory takes up to {limits.MAX_UNKNOWNS:,} coefficients, and up "
            f"to {limits.MAX_SLOPES:,} for rows × states × (coefficients + 3 × states). This has "
            f"{unknowns:,} coefficients, {sum(record.lengths):,} rows and {states:,} states. Use "
            "fewer terms, or part of the record."
        )


def reachable(record: Record) -> tuple[Segment, ...]:
    """The whole runs, less the rows whose input is missing, which no equation can reach."""
    runs = (
        run.take(~np.isnan(run.u).any(axis=1)) if concrete(run.u) else run for run in record.whole
    )
    return tuple(run for run in runs if len(run.t))


def track_of(record: Record, shot: int | None = None) -> Track:
    """With `shot`, the runs start afresh after that many samples."""
    runs = reachable(record)
    xp, offsets = namespace(runs), np.cumsum([0, *record.lengths])
    first, ahead = map(np.concatenate, zip(*(_starts(run, shot) for run in runs), strict=True))
    x = xp.concatenate([run.x for run in runs])
    suspect = _suspects(runs, x)
    centre, spread = _scales(xp.where(suspect, np.nan, x))
    steps = xp.concatenate([xp.diff(run.t, prepend=run.t[:1]) for run in runs]) * ~first
    drive = xp.concatenate([run.u for run in runs])
    slots = padded_length(len(x) + 1, _WORK_A_SAMPLE, x, steps, drive) or len(x) + 1

    def filled(column: HostArray, value: float) -> HostArray:
        return fill(
            namespace(column).concatenate([column, np.full((1, *column.shape[1:]), value)]),
            slots,
            repeat=True,
        )

    real = record.dtype
    return Track.unchecked(
        values=filled((x - centre) / spread, np.nan).astype(real),
        suspect=fill(suspect, slots),
        drive=fill(drive, slots, repeat=True).astype(real),
        steps=fill(steps, slots).astype(real),
        first=filled(first, True),
        ahead=fill(ahead, slots),
        run=fill(np.concatenate([[run.run] * len(run.t) for run in runs]), slots).astype(np.int32),
        rows=filled(np.concatenate([offsets[run.run] + run.rows for run in runs]), -1).astype(
            np.int32
        ),
        centre=centre.astype(real),
        spread=spread.astype(real),
        alike=np.isin(range(x.shape[1]), max(constant_totals(record), key=len, default=())),
    )
