"""What is raised, and the advice that several messages share."""

import importlib
from typing import Any

FLOAT64_HINT = 'turn on float64 with jax.config.update("jax_enable_x64", True) and float64 data'


class FitError(ValueError):
    """A single call on concrete data has no usable result."""


class FitWarning(UserWarning):
    """A result stands, but is not unique or not complete."""


def require(module: str, extra: str) -> Any:
    """An optional dependency, imported when first used."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. In a clone of jsindy, run: "
            f'pip install ".[{extra}]"'
        ) from error
