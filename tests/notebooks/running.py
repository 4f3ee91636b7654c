"""Runs a notebook at its quick size, in a kernel of its own."""

import base64
import io
import json
import os
from pathlib import Path

import nbformat
from matplotlib.image import imread
from nbclient import NotebookClient

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


class Finished:
    """A notebook that has run in `folder`.

    Args:
        parameters: Code to run after the cell in which a user names their data.
        expressions: Each is evaluated after the last cell, and becomes an attribute.
    """

    def __init__(self, name, folder, parameters="", **expressions):
        notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
        (own_data,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
        own_data.source += f"\n{parameters}"
        fields = ", ".join(f"{key}={expression}" for key, expression in expressions.items())
        probe = f"import json\nprint(json.dumps(dict({fields}), default=lambda array: array.tolist()))"
        notebook.cells.append(nbformat.v4.new_code_cell(probe))

        client = NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}})
        client.execute(env={**os.environ, "TFPOINTSEG_QUICK": "1"})
        *cells, last = notebook.cells
        vars(self).update(json.loads("".join(output.text for output in last.outputs)))

        outputs = [output for cell in cells for output in cell.get("outputs", ())]
        shown = [output.get("data", {}) for output in outputs]
        self.stderr = "".join(output.text for output in outputs if output.get("name") == "stderr")
        self.views = [data["text/html"] for data in shown if data.get("text/html", "").startswith("<iframe")]
        self.figures = [
            imread(io.BytesIO(base64.b64decode(it["image/png"]))) for it in shown if "image/png" in it
        ]
