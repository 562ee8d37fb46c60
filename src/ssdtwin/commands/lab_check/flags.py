"""The commands that hand out and mark the teaching labs."""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.rendering.terminal import print_json, print_notices, print_table, progress_display, show
from ssdtwin.rendering.text import printable


def lab_list(as_json: options.Json = False) -> None:
    """List the labs. Each takes about an hour, and needs no SSD."""
    labs = ssdtwin.list_labs()
    if as_json:
        print_json({"labs": [{"number": lab.number, "name": lab.name, "title": lab.title} for lab in labs]})
    else:
        print_table([(str(lab.number), lab.name, lab.title) for lab in labs])


def lab_start(
    name: Annotated[str, Argument(help="A name or a number from `ssdtwin lab list`.", metavar="NAME")],
    folder: Annotated[Path, Argument(help="Where the copy goes. Several labs can share it.", metavar="DIR")],
    seed: Annotated[
        int | None, Option(help="Chooses the variant. Default: from --student, else 0.", metavar="N")
    ] = None,
    student: Annotated[str | None, Option(help="A name or a number, for the teacher's CSV.", metavar="TEXT")] = None,
    solution: Annotated[bool, Option("--solution", help="For teachers: write the worked solution.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write a student's copy of a lab: a Jupyter notebook, and the file in which it keeps the answers."""
    started = ssdtwin.start_lab(name, folder, seed=seed, student=student, solution=solution)
    if not find_spec("jupyterlab"):
        print_notices(["JupyterLab is not installed beside ssdtwin; add it with `python -m pip install jupyterlab`"])
    if as_json:
        print_json(started.to_dict())
        return
    print(printable(f"Wrote {started.notebook}, in the variant of seed {started.seed}.\n"))
    print_table(
        [
            ("Open it", f"jupyter lab {shlex.quote(started.notebook)}"),
            ("Check it", f"ssdtwin lab check {shlex.quote(str(folder))}"),
            ("Hand in", started.answers),
        ]
    )


def lab_check(
    folder: Annotated[Path, Argument(help="The folder from `lab start`, or one lab's file in it.", metavar="DIR")],
    as_json: options.Json = False,
) -> None:
    """Mark your answers, with a hint for each wrong one. The exit status is 1 unless all are right."""
    with progress_display() as progress:
        marks = ssdtwin.check_lab(folder, progress=progress)
    show(marks, as_json)
    raise Exit(0 if marks.passed else 1)


def lab_mark(
    folder: Annotated[Path, Argument(help="Holds the students' files of answers, at any depth.", metavar="DIR")],
    out: Annotated[Path, Option(help="A row for each submission.", metavar="FILE.csv", show_default=False)],
    as_json: options.Json = False,
) -> None:
    """For teachers: mark a folder of submissions into a CSV. None of the students' code is run."""
    with progress_display() as progress:
        marks = ssdtwin.mark_labs(folder, out, progress=progress)
    show(marks, as_json)
