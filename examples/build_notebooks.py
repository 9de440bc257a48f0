"""Write each example as a notebook: `python examples/build_notebooks.py`."""

import tomllib
from pathlib import Path
from typing import Any

import jupytext

# The project has no public address yet, so notebooks install from a clone uploaded beside them.
# Once it has one, put "git+https://..." here and run this again.
SOURCE = "./jsindy"
EXAMPLES = Path(__file__).parent
PROJECT = tomllib.loads((EXAMPLES.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
# Without this bound on its extras too, pip tries every old JAX before it reports a conflict.
JAX_BOUND = next(need[3:] for need in PROJECT["dependencies"] if need.startswith("jax>"))
INSTALL = f'''# %%
# jsindy has no public address yet: upload a clone to {SOURCE}, or set SOURCE to its git URL.
# Another project has the name on PyPI.
import importlib.metadata, importlib.util, subprocess, sys

SOURCE = "{SOURCE}"
if not getattr(importlib.util.find_spec("jsindy"), "origin", None):
    # If JAX is too old, its GPU or TPU plugin must be upgraded with it.
    plugins = {{"cuda12": "jax-cuda12-plugin", "cuda13": "jax-cuda13-plugin", "tpu": "libtpu"}}
    wanted = [f"jax[{{extra}}]{JAX_BOUND}" for extra, name in plugins.items() if any(importlib.metadata.distributions(name=name))]
    # Colab starts with NumPy loaded. Keeping that version saves a restart.
    if "numpy" in sys.modules:
        wanted.append(f"numpy=={{sys.modules['numpy'].__version__}}")
    subprocess.check_call([sys.executable, "-m", "pip", "install", "-q", SOURCE, "matplotlib", "pandas", "pooch", *wanted])
    importlib.invalidate_caches()
for name in ("jax", "ml_dtypes", "scipy"):
    if name in sys.modules and sys.modules[name].__version__ != importlib.metadata.version(name):
        raise RuntimeError(f"{{name}} was upgraded after it was loaded. Restart the kernel (in Colab: Runtime > Restart session), and run this again.")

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
