"""Write each example as a notebook: `python examples/build_notebooks.py`."""

from pathlib import Path
from typing import Any

import jupytext

# The project has no public address yet, so notebooks install from a clone uploaded beside them.
# Once it has one, put "git+https://..." here and run this again.
SOURCE = "./jsindy"
EXAMPLES = Path(__file__).parent
INSTALL = f'''# %%
# jsindy has no public address yet: upload a clone to {SOURCE}, or set SOURCE to its git URL.
# Another project has the name on PyPI. Colab's own JAX is pinned, to match its accelerator plugin.
import importlib.metadata, importlib.util, subprocess, sys

SOURCE = "{SOURCE}"
if not getattr(importlib.util.find_spec("jsindy"), "origin", None):
    present = [name for name in ("jax", "jaxlib") if importlib.util.find_spec(name)]
    pins = [f"{{name}}=={{importlib.metadata.version(name)}}" for name in present]
    subprocess.check_call([sys.executable, "-m", "pip", "install", "-q", SOURCE, "matplotlib", "pandas", "pooch", *pins])
    importlib.invalidate_caches()

'''


def sources() -> list[Path]:
    return [path for path in sorted(EXAMPLES.glob("*.py")) if path.name != Path(__file__).name]


def notebook(source: Path) -> Any:
    built = jupytext.reads(INSTALL + source.read_text(encoding="utf-8"), "py:percent")
    built.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
    }
    for index, cell in enumerate(built.cells):
        cell.id = f"cell-{index}"
    return built


def target(source: Path) -> Path:
    return EXAMPLES / "notebooks" / source.with_suffix(".ipynb").name


if __name__ == "__main__":
    for source in sources():
        jupytext.write(notebook(source), target(source))
