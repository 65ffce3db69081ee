"""examples/quickstart.ipynb runs in a real Jupyter kernel."""

import re
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="its kernel talks over Unix sockets")
def test_the_example_notebook_runs_and_shows_progress_in_place(monkeypatch, tmp_path):
    nbclient = pytest.importorskip("nbclient")
    nbformat = pytest.importorskip("nbformat")
    from jupyter_client import AsyncKernelManager

    # With empty folders for these, the kernel is this Python's, and has nobody's settings.
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    notebook = nbformat.read(ROOT / "examples" / "quickstart.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    kernel = AsyncKernelManager(transport="ipc", ip="kernel")
    nbclient.NotebookClient(notebook, km=kernel, timeout=600).execute(cleanup_kc=True)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    *panels, bar = [output.data["text/plain"] for output in outputs if output.output_type == "display_data"]
    assert len(panels) == 2  # Each run has one, which holds its last state.
    assert all(re.search(r"update \d+ .*/4,096 steps", panel) for panel in panels)
    assert "pve seed 1" in bar
    assert "100%" in bar
    assert not [output for output in outputs if output.get("name") == "stdout"]
    assert not [output for output in outputs if "Warning" in output.get("text", "")]

    page = Path("runs/report.html").read_text()
    assert all(text in page for text in ("no_lstm", "Scores", "Learning curves"))
