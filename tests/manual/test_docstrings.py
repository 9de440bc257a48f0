"""Every public name has real types, says what it returns, and has an example that runs."""

import doctest
import inspect
import re

import jax
import jax.numpy as jnp
import matplotlib.pyplot
import numpy as np
import pytest
from public import need

import jsindy as js
import jsindy.sklearn

matplotlib.use("Agg")


def public(module):
    """Its functions and classes, and those of the modules that it offers."""
    for name in module.__all__:
        item = getattr(module, name)
        if inspect.ismodule(item):
            yield from public(item)
        elif inspect.isfunction(item) or inspect.isclass(item):
            yield item, f"{module.__name__}.{name}"


PUBLIC = dict([*public(js), *public(jsindy.sklearn)])
each = pytest.mark.parametrize("item", PUBLIC, ids=PUBLIC.get)


def signatures(item):
    if inspect.isfunction(item):
        return [item]
    members = (getattr(item, name, None) for name in vars(item) if not re.match("_[a-z]", name))
    return [getattr(member, "fget", member) for member in members if member is not None]


@each
def test_it_is_typed_and_documented(item):
    for part in [item, *signatures(item)]:
        for name, hint in getattr(part, "__annotations__", {}).items():
            # What is passed on or replaced by name has whatever type its destination has.
            passed_on = name in ("options", "changes", "data", "grids", "style")
            assert passed_on or not re.search(r"(^|[ .\[])Any($|[ ,\]])", str(hint)), (part, name)
    assert ">>> " in item.__doc__
    if inspect.isfunction(item) and item.__annotations__["return"] is not None:
        assert "Returns:" in item.__doc__


@pytest.mark.manual
@each
def test_its_examples_run(item, float32, tmp_path, monkeypatch):
    if re.search(r"datasets\.(?!lorenz)", item.__doc__):
        need("hudson-bay-lynx-hare.csv")
    monkeypatch.chdir(tmp_path)
    names = {"js": js, "jax": jax, "jnp": jnp, "np": np}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(item, globs=names):
        runner.run(test)
    matplotlib.pyplot.close("all")
    assert runner.tries and not runner.failures
