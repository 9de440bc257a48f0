import jax
import numpy as np
import pytest

from jsindy._numerics import tall_qr


@pytest.mark.parametrize(("rows", "columns"), [(631, 13), (900, 64), (1_000_003, 9)])
def test_a_long_table_keeps_its_digits_in_float32(rows, columns, float32):
    rng = np.random.default_rng(0)
    table = ((3 + rng.standard_normal((rows, columns))) * np.geomspace(1e-9, 1e9, columns)).astype(
        np.float32
    )
    expected = np.linalg.qr(table.astype(float), mode="r")
    error = np.abs(jax.jit(tall_qr.factor)(table)) - np.abs(expected)
    assert np.abs(error / np.linalg.norm(expected, axis=0)).max() < 1e-6
