"""Writing a student's copy of a lab, or its worked solution."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError, check_integer
from ssdtwin.common.output import PathLike, atomic_output, check_folder
from ssdtwin.labs.answer_file import LAST_SEED, SUFFIX, AnswerSheet, check_student, seed_of, write_sheet
from ssdtwin.labs.syllabus import Lab, find_lab


@dataclass(frozen=True)
class StartedLab:
    lab: str
    seed: int
    student: str | None
    solution: bool
    notebook: str
    answers: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def _copy_of(lab: Lab, is_solution: bool) -> bytes:
    """A cell that is tagged `student` or `solution` belongs to that copy alone."""
    notebook = json.loads(lab.notebook.read_bytes())
    others = "student" if is_solution else "solution"
    notebook["cells"] = [cell for cell in notebook["cells"] if others not in cell["metadata"].pop("tags", ())]
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def start_lab(
    name: str | int, folder: PathLike, *, seed: int | None = None, student: str | None = None, solution: bool = False
) -> StartedLab:
    """Write a lab's notebook and an empty file of answers into `folder`. Nothing is ever overwritten.

    The `seed` chooses the variant. By default it follows from `student`, or else is 0.
    """
    lab, student = find_lab(name), check_student("--student", student)
    seed = seed_of(student) if seed is None else seed
    sheet = AnswerSheet(lab, check_integer("--seed", seed, 0, LAST_SEED), student, {})
    notebook, answers = Path(folder) / lab.notebook.name, Path(folder) / f"{lab.name}{SUFFIX}"
    for path in (notebook, answers):
        if os.path.lexists(path):
            raise InputError(f"{path}: is there already, and may hold work; choose another folder, or remove it")
    check_folder("lab start", folder)
    notebook.parent.mkdir(parents=True, exist_ok=True)
    with atomic_output(notebook) as stream:
        stream.write(_copy_of(lab, solution))
        write_sheet(answers, sheet)
    return StartedLab(lab.name, sheet.seed, student, solution, str(notebook), str(answers))
