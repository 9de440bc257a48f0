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
    "tutorial": ["hudson-bay-lynx-hare.csv"],
    "cascaded_tanks": ["tanks.csv"],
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
    "cascaded_tanks": r"Test RMSE: 0\.2[0-8]",
    "influenza": r"R0 = (3\.[89]|4\.0)",
    "operator_inference": r"jsindy: error 0\.\d+%",
    "ensembles": "0 members diverged",
    "gradient_training": r"(?s)(y' = (27\.9|28\.0)\d x .*){2}",
    "weak_pdes": r"u_t = -[\d.]+ u u_x - [\d.]+ u_xx - [\d.]+ u_xxxx",
    "neural_discovery": r"u_t = [\d.]+ u_x \+ [\d.]+ u_y \+ [\d.]+ u_xx \+ [\d.]+ u_yy",
}
BLOCK = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.S)  # code, and its output
NUMBER = re.compile(r"(?<![\w^])(-?\d+(?:\.\d+)?)")
# A reader sees warnings among the output, and a form feed ends each block's.
SHOW_WARNINGS = """import warnings
warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
"""
END_OF_BLOCK = 'print("\\f")\n'

pytestmark = pytest.mark.manual


def run(*command, cwd):
    result = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, env=os.environ | {"MPLBACKEND": "Agg"}
    )
    assert result.returncode == 0 and "FitWarning" not in result.stderr, result.stderr
    return result.stdout


def assert_reads_as(printed, shown):
    """The words are the same, and each number is within 2% or one unit of its last digit."""
    ours, theirs = NUMBER.split(printed), NUMBER.split(shown)
    assert [part.split() for part in ours[::2]] == [part.split() for part in theirs[::2]], printed
    for found, wanted in zip(ours[1::2], theirs[1::2], strict=True):
        unit = 10 ** -len(wanted.partition(".")[2])
        assert float(found) == pytest.approx(float(wanted), rel=0.02, abs=1.01 * unit), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_gives_what_the_page_shows(page, tmp_path):
    need(*DATA.get(page.stem, []))
    text = page.read_text()
    blocks = BLOCK.findall(text)
    script = SHOW_WARNINGS + END_OF_BLOCK.join(code for code, _ in blocks)
    outputs = run(sys.executable, "-c", script, cwd=tmp_path).split("\f")
    for (_, shown), printed in zip(blocks, outputs, strict=True):
        if shown:
            assert_reads_as(printed, shown)
        else:
            assert "FitWarning" not in printed, printed
    for picture in re.findall(r"\]\(([\w-]+\.png)\)", text):
        assert (tmp_path / picture).exists()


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
