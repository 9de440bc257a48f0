import pytest

import jsindy as js


def need(*files):
    """Skip the test unless these public files are in the cache or can be fetched."""
    try:
        return [js.datasets.fetch(name) for name in files]
    except OSError:
        pytest.skip("the public data are not cached, and cannot be fetched")
