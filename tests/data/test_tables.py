"""Frames, masks, labelled arrays and dates mean the same at every door."""

import datetime
import subprocess
import sys
import zoneinfo

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import jsindy as js
from jsindy.data import read_clock, read_record
from jsindy.data.grids import read_grid

T = np.linspace(0, 1, 41)
P, Q = np.exp(-T), 3 * np.exp(-2 * T)
X = np.column_stack([P, Q])
LINEAR = js.library.identity()
DECAY = js.Model.from_equations({"p": {"p": -1}, "q": {"q": -2}}, LINEAR)
DRIVEN = js.Model.from_equations({"p": {"f": 1, "g": 10}}, LINEAR, inputs=["f", "g"])


def data_array(columns):
    values = np.column_stack([np.array(column, float) for column in columns.values()])
    return xr.DataArray(values, {"sensor": list(columns)}, ["row", "sensor"], name="readings")


TABLES = {
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns, dtype="Float64"),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "pyarrow": lambda columns: pytest.importorskip("pyarrow").table(columns),
    "batch": lambda columns: pytest.importorskip("pyarrow").record_batch(columns),
    "xarray": data_array,
    "dict": dict,
}


@pytest.fixture(params=TABLES)
def table(request):
    return lambda **columns: TABLES[request.param](columns)


def test_a_model_matches_columns_by_name(table):
    np.testing.assert_allclose(DECAY.predict(table(q=Q, other=T, p=P)), X * [-1, -2])
    np.testing.assert_allclose(js.simulate(DECAY, table(q=[3.0], p=[1.0]), T).states[0], X, 1e-6)
    assert js.scores.run_error(DECAY, (table(q=Q, p=P), table(p=P, q=Q)), T) < 1e-6
    run = js.simulate(DRIVEN, 0.0, T, u=table(g=T, f=1 + 0 * T))
    np.testing.assert_allclose(run.states[:, 0], T + 5 * T**2, atol=1e-7)
    np.testing.assert_allclose(LINEAR(table(q=Q, p=P), ["p", "q"]), X)


def test_names_that_do_not_match_are_not_passed_over(table):
    with pytest.raises(ValueError, match=r"lacks \['p'\]"):
        DECAY.predict(table(q=Q, r=P))
    with pytest.warns(js.FitWarning, match="by position"):
        np.testing.assert_allclose(DECAY.predict(table(a=P, b=Q)), X * [-1, -2])
    with pytest.warns(js.FitWarning, match="by position"):
        read_record(table(q=Q, r=P), T, names=["p", "q"])
    unnamed = js.Model.from_equations({"x0": {"x0": 2}, "x1": {"x1": 2}}, LINEAR)
    np.testing.assert_allclose(unnamed.predict(table(a=P, b=Q)), 2 * X)


def test_a_record_aligns_runs_rates_and_parameters(table):
    record = read_record(
        [X, table(p=P, q=Q), table(q=Q, p=P)],
        T,
        x_dot=[table(q=2 * Q, p=P), table(**{"q'": 2 * Q, "p'": P}), X * [1, 2]],
        parameters=table(k=[1.0, 2.0, 3.0]),
    )
    assert (record.states, record.inputs) == (("p", "q"), ("k",))
    for k, segment in enumerate(record.segments, 1):
        np.testing.assert_array_equal(segment.x, X)
        np.testing.assert_array_equal(segment.x_dot, X * [1, 2])
        assert (segment.u == k).all()
    ordered = read_record(table(q=Q, p=P), T, names=["p", "q"])
    np.testing.assert_array_equal(ordered.segments[0].x, X)


def test_a_null_is_a_missing_value(table):
    rates = DECAY.predict(table(p=[1.0, None], q=[1.0, 1.0]))
    assert rates[0].tolist() == [-1, -2] and np.isnan(rates[1, 0])
    record = read_record(table(p=[*P[:7], None, *P[8:]], q=Q), T)
    assert set(range(41)) - set(record.segments[0].rows) == {7}


def test_regressions_and_bases_keep_the_names(table):
    model = js.fit(js.regression(table(p=P, q=Q), table(y=P - 4 * Q)), js.LeastSquares())
    np.testing.assert_allclose(model.coefficient("y", "q"), -4)
    basis = js.rom.pod([table(p=P, q=Q), table(q=Q, p=P)], 2)
    np.testing.assert_allclose(basis.singular_values, 2**0.5 * np.linalg.svd(X)[1])
    np.testing.assert_allclose(basis.decompress(basis.compress(table(q=Q, p=P))), X)
    rom = js.rom.fit(table(q=Q, p=P), T, basis, "A")
    np.testing.assert_allclose(np.sort(np.linalg.eigvals(rom.operators["A"])), [-2, -1], 1e-6)


@pytest.mark.parametrize(
    "row",
    [
        pd.Series({"q": 3.0, "p": 1.0}, name="first"),
        pl.DataFrame({"q": [3], "p": [1]}).row(0, named=True),
        data_array({"q": [3], "p": [1]})[0],
        np.array((3, 1), [("q", float), ("p", float)]),
    ],
)
def test_one_row_is_matched_by_name(row):
    assert DECAY.predict(row).tolist() == js.to_function(DECAY)(0, row).tolist() == [-1, -6]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_that_are_not_numbers(frame):
    when = np.datetime64("2025-01-01", "ns") + np.arange(41) * np.timedelta64(1, "h")
    data = frame({"when": when, "q": Q, "note": ["ok"] * 41, "p": P})
    np.testing.assert_allclose(DECAY.predict(data), X * [-1, -2])
    with pytest.raises(ValueError, match="Row 0 of column 'when'"):
        read_record(data, T)
    single = frame({"p": P.astype(np.float32), "q": Q.astype(np.float32)})
    assert read_record(single, T).dtype == np.float32


def hidden(values, place):
    """With a wild number under the mask."""
    values = np.ma.array(values, copy=True)
    values[place] = 12345
    values[place] = np.ma.masked
    return values


def test_masked_rows_are_left_out_of_a_record():
    for x, t in [
        (hidden(X, (5, 1)), T),
        (list(hidden(X, (5, 1))), T),
        ([hidden(X, (5, 1))], T),
        (hidden(X[None], (0, 5, 0)), T),
        (hidden(X, (5, 1)).tolist(), T),
        (X, hidden(T, 5)),
        (X, list(hidden(np.arange(41), 5))),
    ]:
        (segment,) = read_record(x, t).segments
        np.testing.assert_array_equal(segment.x, np.delete(X, 5, axis=0))


def test_masked_values_give_nan():
    x, basis = hidden(X, (5, 1)), js.rom.pod(X, 2)
    traced = jax.jit(lambda model: model.predict(x))(DECAY)
    for values in DECAY.predict(x), DECAY.predict(list(x)), traced, LINEAR(x), basis.compress(x):
        assert np.flatnonzero(np.isnan(values).any(axis=1)).tolist() == [5]


def test_masked_values_are_refused_where_none_can_be_left_out():
    field = hidden(np.ones((41, 8)), (3, 4))
    for call in [
        lambda: js.simulate(DRIVEN, 0.0, T, u=hidden(X, (9, 0))),
        lambda: js.simulate(DECAY, X[0], hidden(T, 9)),
        lambda: js.derivatives.FiniteDifference()(X, hidden(T, 9)),
        lambda: read_record([X, X], T, parameters={"k": hidden([1.0, 2.0], 1)}),
        lambda: js.lstsq(X, hidden(T, 9)),
        lambda: read_grid(field, T, {"x": 0.1}),
        lambda: read_grid(list(field), T, {"x": 0.1}),
    ]:
        with pytest.raises(ValueError, match="missing"):
            call()


def test_a_data_array_names_fields_and_axes():
    values = np.random.default_rng(0).random((4, 4, 2))
    u = xr.DataArray(values, {"species": ["b", "a"]}, ["t", "x", "species"], name="density")
    assert read_grid(u, 1.0, {"x": 1.0}).fields == ("b", "a")
    np.testing.assert_array_equal(read_grid(u, 1.0, {"x": 1.0}, ["a", "b"]).values, u[..., ::-1])
    with pytest.raises(ValueError, match="Transpose"):
        read_grid(u.transpose("x", "t", ...), 1.0, {"x": 1.0})
    assert read_record(xr.DataArray(X, name="pair"), T).states == ("x0", "x1")
    aside = xr.DataArray(X, {"label": ("k", ["p", "q"])}, ["t", "k"])
    assert read_record(aside, T).states == ("p", "q")
    assert read_record(xr.DataArray(P, name="level"), T).states == ("level",)


@pytest.mark.parametrize(
    "column",
    [
        list,
        np.array,
        pd.Series,
        pd.DatetimeIndex,
        pl.Series,
        lambda dates: pl.DataFrame({"t": dates}),
        lambda dates: pytest.importorskip("pyarrow").chunked_array([dates]),
    ],
)
def test_zoned_dates_count_elapsed_time_from_the_first_that_is_known(column):
    # New York's clocks went back an hour at 06:00 UTC on that day.
    first, zone = datetime.datetime(2023, 11, 5, 4, tzinfo=datetime.UTC), "America/New_York"
    moments = [first + datetime.timedelta(minutes=30 * k) for k in range(8)]
    dates = [moment.astimezone(zoneinfo.ZoneInfo(zone)) for moment in moments]
    clock = read_clock(column([None, *dates]), None)
    np.testing.assert_array_equal(clock.times, [np.nan, *range(0, 8 * 1800, 1800)])
    assert clock.unit == "s"


@pytest.mark.parametrize("hole", [pd.NaT, pd.NA, np.nan, np.datetime64("NaT")])
def test_any_mark_of_a_missing_time(hole):
    for times in pd.date_range("2025-06-01", periods=3, freq="2s"), pd.to_timedelta([0, 2, 4], "s"):
        np.testing.assert_array_equal(read_clock([hole, *times], None).times, [np.nan, 0, 2, 4])


def test_plain_arrays_import_no_table_library():
    code = "import sys, jsindy; jsindy.noise_level([[k**9] for k in range(9)]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"narwhals", "pandas", "polars", "xarray"}.isdisjoint(run.stdout.split())
