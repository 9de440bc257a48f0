"""The docs' code, the notebooks and a clean install, each run as a new user would."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from public import need

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]
EXAMPLES = [path.stem for path in sorted(ROOT.glob("examples/notebooks/*.ipynb"))]
DATA = {
    "weak_pdes": ["kuramoto_sivishinky.mat"],
    "measured_data": [
        "hudson-bay-lynx-hare.csv",
        "SinglePendulumDataForParameterEstimation.mat",
        "DATA_EMPS.mat",
        "DATA_EMPS_PULSES.mat",
    ],
}
PRINTS = {
    "quick_start": r"y' = 2[78]\.\d+ x - [\d.]+ y - [\d.]+ x z",
    "sweeps": "Right terms in 1[456] of 16",
    "measured_data": r"' = \S+ hare - \S+ hare lynx\nlynx' = -\S+ lynx \+ \S+ hare lynx\n",
    "operator_inference": r"jsindy: error 0\.\d+%",
    "ensembles": "0 members diverged",
    "gradient_training": r"(?s)(y' = (27\.9|28\.0)\d x .*){2}",
    "weak_pdes": r"u_t = -[\d.]+ u u_x - [\d.]+ u_xx - [\d.]+ u_xxxx",
    "neural_discovery": r"u_t = [\d.]+ u_x \+ [\d.]+ u_y \+ [\d.]+ u_xx \+ [\d.]+ u_yy",
}

pytestmark = pytest.mark.manual


def run(*command, cwd):
    result = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, env=os.environ | {"MPLBACKEND": "Agg"}
    )
    assert result.returncode == 0 and "FitWarning" not in result.stderr, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path):
    run(
        sys.executable,
        "-c",
        "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.S)),
        cwd=tmp_path,
    )


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_notebook_is_current_and_runs(name, tmp_path, monkeypatch):
    import jupytext
    import nbclient

    monkeypatch.syspath_prepend(ROOT / "examples")
    import build_notebooks

    source = ROOT / "examples" / f"{name}.py"
    notebook = jupytext.read(build_notebooks.target(source))
    assert [cell.source for cell in notebook.cells] == [
        cell.source for cell in build_notebooks.notebook(source).cells
    ]
    need(*DATA.get(name, []))
    monkeypatch.setenv("JSINDY_QUICK", "1")
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "\n".join(
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs
    )
    assert re.search(PRINTS[name], text), text


def test_a_wheel_and_a_git_install_run_the_main_job_with_core_dependencies_alone(tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    for source in [next(tmp_path.glob("*.whl")), f"git+file://{ROOT}"]:
        run(python, "-m", "pip", "uninstall", "-y", "jsindy", cwd=tmp_path)
        run(python, "-m", "pip", "install", source, cwd=tmp_path)
        assert re.search(
            PRINTS["quick_start"], run(python, ROOT / "examples/quick_start.py", cwd=tmp_path)
        )
