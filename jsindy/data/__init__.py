"""The one place where users' data come in."""

from jsindy.data.containers import is_bare, unpack
from jsindy.data.grids import Grid, check_dimensions, field_names, read_grid
from jsindy.data.inputs import check_time_is_resolved, stepwise
from jsindy.data.missing import interpolate, with_partial_rows
from jsindy.data.noise import (
    find_outliers,
    input_noise,
    noise_level,
    record_noise,
    resolving_lag,
    series_noise,
)
from jsindy.data.partial import measured_states, read_starts, with_states
from jsindy.data.record import Record, Segment, by_row, read_record
from jsindy.data.tables import (
    Table,
    in_order,
    named_columns,
    read_numbers,
    read_table,
    refuse_missing,
    stack_names,
    working_dtype,
)
from jsindy.data.times import Clock, even_step, from_times, read_clock, time_order
from jsindy.data.totals import Totals, constant_totals
from jsindy.data.types import RunsLike, TableLike, TimesLike
