"""The one place where users' data come in."""

from jsindy.data.record import Record, Segment, read_record
from jsindy.data.tables import (
    in_order,
    named_columns,
    read_numbers,
    read_table,
    refuse_missing,
    working_dtype,
)
from jsindy.data.times import Clock, read_clock

__all__ = [
    "Clock",
    "Record",
    "Segment",
    "in_order",
    "named_columns",
    "read_clock",
    "read_numbers",
    "read_record",
    "read_table",
    "refuse_missing",
    "working_dtype",
]
