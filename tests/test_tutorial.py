"""The manual's notebook, run in a kernel of its own."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import simulator

NOTEBOOK = Path(__file__).parents[1] / "docs/tutorial.ipynb"


def test_the_tutorial_goes_from_a_mat_file_to_a_figure_without_tensorflow(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "stored outputs would go stale"
    for target in re.findall(r"\]\(([\w.]+\.md)", "".join(cell.source for cell in notebook.cells)):
        assert (NOTEBOOK.parent / target).exists(), target
    last = "import sys; assert 'torch' in sys.modules and not {'tensorflow', 'keras'} & set(sys.modules)"
    notebook.cells.append(nbformat.v4.new_code_cell(last))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    assert (tmp_path / "nmse.pdf").read_bytes().startswith(b"%PDF")
    results = simulator.read_results(tmp_path / "runs/tutorial")
    ours, linear = (results[results.codec == name].nmse_db.to_numpy() for name in ("my-net", "pca"))
    assert len(ours) == 6 and abs(ours - linear).max() < 1.5, "the text says that it comes near the best linear code"
