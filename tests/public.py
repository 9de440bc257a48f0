import public_data
import pytest


def need(*files):
    """Skip the test unless these public files are in the cache or can be fetched."""
    try:
        return [public_data.fetch(name) for name in files]
    except OSError:
        pytest.skip("the public data are not cached, and cannot be fetched")
