"""The slowest cell of each lab's solution, in a real Jupyter kernel."""

import sys
import tempfile
from datetime import datetime

import nbformat
from nbclient import NotebookClient

import ssdtwin

MOST_CELL_S = 20


def cell_times_s(name: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        notebook = nbformat.read(ssdtwin.start_lab(name, folder, solution=True).notebook, as_version=4)
        NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    stamps = [cell.metadata.execution for cell in notebook.cells if cell.cell_type == "code"]
    spans = (map(datetime.fromisoformat, (each["iopub.execute_input"], each["shell.execute_reply"])) for each in stamps)
    return [(ended - began).total_seconds() for began, ended in spans]


def main() -> int:
    slowest_s = 0.0
    for lab in ssdtwin.list_labs():
        times_s = cell_times_s(lab.name)
        print(f"{lab.name}: the slowest cell takes {max(times_s):.1f} s, and all {sum(times_s):.1f} s")
        slowest_s = max(slowest_s, *times_s)
    print(f"Target: no cell over {MOST_CELL_S} s")
    return 0 if slowest_s <= MOST_CELL_S else 1


if __name__ == "__main__":
    sys.exit(main())
