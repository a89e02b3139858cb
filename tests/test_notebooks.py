import nbformat
import pytest
from nbclient import NotebookClient
from support import QUICK, ROOT


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, as a user's is: later notebooks find the runs of earlier ones."""
    return tmp_path_factory.mktemp("notebooks")


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_its_results(path, folder, spanish, run):
    notebook = nbformat.read(path, 4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    settings = QUICK | {"train.source": str(run.folder), "train.steps": 4, "train.batch_seconds": 4}
    settings |= {"train.hours": 0.02, "self_train.rounds": 1}
    parameters.source += f"\nLANGUAGE = {str(spanish.folder)!r}\nSETTINGS = {settings!r}"
    NotebookClient(notebook, timeout=300).execute(cwd=folder)
    assert any("text/html" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
