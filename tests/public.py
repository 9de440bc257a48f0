import pytest
from systems import table

import jsindy as js


def need(*files):
    """Skip the test unless these public files are in the cache or can be fetched."""
    try:
        return [js.datasets.fetch(name) for name in files]
    except OSError:
        pytest.skip("the public data are not cached, and cannot be fetched")


def need_table(name):
    """A measured table that cannot be fetched. Skip the test unless JSINDY_DATA holds it."""
    try:
        return table(name)
    except FileNotFoundError:
        pytest.skip(f"JSINDY_DATA does not hold {name}.csv")
