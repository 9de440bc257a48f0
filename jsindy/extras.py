"""Optional dependencies, imported when first used."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. In a clone of jsindy, run: "
            f'pip install ".[{extra}]"'
        ) from error
