"""What is raised, and the advice that several messages share."""

import importlib
from typing import Any

FLOAT64_HINT = 'turn on float64 with jax.config.update("jax_enable_x64", True) and float64 data'


class FitError(ValueError):
    """A single call on concrete data has no usable result.

    Examples:
        >>> js.lstsq([[1.0], [np.nan]], [1, 2])
        Traceback (most recent call last):
        jsindy.errors.FitError: The term a[:, 0] is not finite in row 1: ...
    """


class FitWarning(UserWarning):
    """A result stands, but is not unique or not complete.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=js.FitWarning):
        ...     js.lstsq([[1.0, 2.0], [2.0, 4.0]], [1, 2])
        Traceback (most recent call last):
        jsindy.errors.FitWarning: The terms have rank 1 of 2: ...
    """


def require(module: str, extra: str) -> Any:
    """An optional dependency, imported when first used."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. In a clone of jsindy, run: "
            f'pip install ".[{extra}]"'
        ) from error
