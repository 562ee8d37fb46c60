"""Writing a student's copy of a lab, or its worked solution."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import InputError
from ssdtwin.common.options import Flag, Options, Whole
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


class StartOptions(Options):
    """Write a student's copy of a lab: a Jupyter notebook, and the file in which it keeps the answers.

    Nothing is ever overwritten.
    """

    name: Annotated[str | int, Flag("A name or a number from `ssdtwin lab list`.", "NAME", is_argument=True)] = Field(
        kw_only=False
    )
    folder: Annotated[PathLike, Flag("Where the copy goes. Several labs can share it.", "DIR", is_argument=True)] = (
        Field(kw_only=False)
    )
    seed: Annotated[
        int | None, Flag("Chooses the variant. Default: from --student, else 0.", "N"), Whole(0, LAST_SEED)
    ] = None
    student: Annotated[str | None, Flag("A name or a number, for the teacher's CSV.", "TEXT")] = None
    solution: Annotated[bool, Flag("For teachers: write the worked solution.")] = False


def prepare(options: StartOptions) -> Prepared[StartedLab]:
    lab, student = find_lab(options.name), check_student("--student", options.student)
    sheet = AnswerSheet(lab, seed_of(student) if options.seed is None else options.seed, student, {})
    notebook, answers = Path(options.folder) / lab.notebook.name, Path(options.folder) / f"{lab.name}{SUFFIX}"
    for path in (notebook, answers):
        if os.path.lexists(path):
            raise InputError(f"{path}: is there already, and may hold work; choose another folder, or remove it")
    check_folder("lab start", options.folder)

    def run() -> StartedLab:
        notebook.parent.mkdir(parents=True, exist_ok=True)
        with atomic_output(notebook) as stream:
            stream.write(_copy_of(lab, options.solution))
            write_sheet(answers, sheet)
        return StartedLab(lab.name, sheet.seed, student, options.solution, str(notebook), str(answers))

    return Prepared(run)


start_lab = as_function("start_lab", StartOptions, prepare)
