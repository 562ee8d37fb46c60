"""Running a lab's notebook, and changing its answers."""

import json
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def execute(notebook):
    """In a real kernel, in the notebook's folder. An error in any cell raises."""
    document = nbformat.read(notebook, as_version=4)
    nbformat.validate(document)
    return NotebookClient(document, timeout=300, resources={"metadata": {"path": Path(notebook).parent}}).execute()


def read_answers(path):
    return json.loads(Path(path).read_text())["answers"]


def change_sheet(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))
