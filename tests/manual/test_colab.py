"""The notebooks' install cell, among the packages that Colab starts with.

Colab has Python 3.13: name one in JSINDY_COLAB_PYTHON. The versions are those of its runtime
2026.01, from googlecolab/backend-info, with NumPy and pandas raised to ones built for 3.13.
"""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest
from test_pages import PRINTS, ROOT, run

PYTHON = os.environ.get("JSINDY_COLAB_PYTHON", sys.executable)
COLAB = [
    "absl-py==1.4.0",
    "chex==0.1.90",
    "jax==0.7.2",
    "jaxlib==0.7.2",
    "matplotlib==3.10.0",
    "ml_dtypes==0.5.4",
    "narwhals==2.15.0",
    "numpy==2.1.3",
    "optax==0.2.6",
    "pandas==2.2.3",
    "pip==24.1.2",
    "pooch==1.8.2",
    "scipy==1.16.3",
    "tqdm==4.67.1",
    "typing_extensions==4.15.0",
]
START = "import matplotlib, numpy, pandas\n"
NOTEBOOK = json.loads((ROOT / "examples/notebooks/quick_start.ipynb").read_text(encoding="utf-8"))
INSTALL, *CELLS = (
    "".join(cell["source"]) + "\n" for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"
)

pytestmark = [
    pytest.mark.manual,
    pytest.mark.skipif(
        sys.executable == PYTHON and sys.version_info >= (3, 14),
        reason="NumPy 2.1 has no wheel for this Python",
    ),
]


def stand_in(folder, name, version):
    """An empty wheel in place of a plugin, which with CUDA is gigabytes. pip prefers its suffix."""
    stem = f"{name}-{version}+empty"
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}+empty\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{stem}.dist-info/{file}", text)
    return path


def test_the_install_cell_upgrades_an_old_jax_with_its_plugins(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    old = stand_in(tmp_path, "jax_cuda12_plugin", "0.7.2"), stand_in(tmp_path, "libtpu", "0.0.21")
    for patch in range(10):  # 0.11 is the last JAX that takes NumPy 2.1
        stand_in(tmp_path, "jax_cuda12_plugin", f"0.11.{patch}")
        stand_in(tmp_path, "libtpu", f"0.0.{40 + patch}")
    run(PYTHON, "-m", "venv", "env", cwd=tmp_path)
    python = tmp_path / "env" / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-compile", *COLAB, *old, cwd=tmp_path)
    (tmp_path / "jsindy").symlink_to(ROOT)

    # One kernel has the old JAX loaded throughout. Another installs, and carries straight on.
    waits = "import jax\nprint(jax.__version__, flush=True)\ninput()\n" + INSTALL
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([python, "-c", waits], cwd=tmp_path, text=True, **pipes) as stale:
        assert stale.stdout.readline().strip() == "0.7.2"
        printed = run(python, "-c", START + INSTALL + "".join(CELLS), cwd=tmp_path)
        assert re.search(PRINTS["quick_start"], printed)
        assert "RuntimeError: jax was upgraded after it was loaded" in stale.communicate("\n")[1]

    report = json.loads(run(python, "-m", "pip", "inspect", cwd=tmp_path))["installed"]
    packages = {each["metadata"]["name"]: each["metadata"] for each in report}
    versions = {name: each["version"].removesuffix("+empty") for name, each in packages.items()}
    assert versions["jax"] == versions["jaxlib"] == versions["jax_cuda12_plugin"] != "0.7.2"
    assert f"libtpu=={versions['libtpu']}.*" in " ".join(packages["jax"]["requires_dist"])
    assert versions["numpy"] == "2.1.3"
