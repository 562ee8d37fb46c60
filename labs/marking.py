"""Marking answers against what the simulator computes for each student's variant."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Progress
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.labs.answer_file import SUFFIX, AnswerSheet, read_sheet
from ssdtwin.labs.marks import MarkedAnswer, Marks, Submission, write_csv
from ssdtwin.labs.questions import Desk, Question
from ssdtwin.labs.submissions import find_submissions


def _judged(question: Question, answer: Any) -> MarkedAnswer:
    if answer is None or answer == "":
        return MarkedAnswer(question.name, "blank", None, None)
    if fault := question.fault(answer):
        return MarkedAnswer(question.name, "wrong", answer, f"It {fault}. {question.hint}")
    return MarkedAnswer(question.name, "right", answer, None)


def _marked(file: str, sheet: AnswerSheet) -> Submission:
    lab, answers = sheet.lab, sheet.answers
    with tempfile.TemporaryDirectory(prefix="ssdtwin-lab-") as scratch:
        questions = lab.questions(sheet.seed, Desk(answers, Path(scratch)))
        judged = tuple(_judged(question, answers.get(question.name)) for question in questions)
    points = sum(each.status == "right" for each in judged)
    return Submission(
        file,
        sheet.student,
        lab.name,
        sheet.seed,
        points,
        len(judged),
        passed=points == len(judged),
        questions=judged,
        predictions={name: answers.get(name) for name in lab.predictions},
        written={name: answers.get(name) for name in lab.written},
    )


def _own_notices(submission: Submission, sheet: AnswerSheet) -> Iterator[str]:
    kept = submission.predictions | submission.written
    if blank := [name for name, value in kept.items() if not str("" if value is None else value).strip()]:
        yield f"{submission.lab}: these earn no points, but a teacher sees that they are blank: {', '.join(blank)}"
    if unknown := sorted(set(sheet.answers) - set(kept) - {each.question for each in submission.questions}):
        yield f"{submission.file}: the lab has no question called {', '.join(unknown):.200}"


def check_lab(folder: PathLike, *, progress: Progress | None = None) -> Marks:
    """Mark the labs in a student's folder, or one file of answers, with a hint for each wrong answer."""
    place = Path(folder)
    if place.suffix == ".ipynb":
        place = place.with_suffix(SUFFIX)
    paths = sorted(path for path in place.iterdir() if path.name.endswith(SUFFIX)) if place.is_dir() else [place]
    if not paths:
        raise InputError(
            f"{place}: has no NAME{SUFFIX}; name the folder that `ssdtwin lab start` wrote, or for a folder of "
            "submissions use `ssdtwin lab mark`"
        )
    submissions: list[Submission] = []
    notices: list[str] = []
    for path, sheet in [(path, read_sheet(path)) for path in paths]:
        if progress:
            progress("Marking", len(submissions) / len(paths))
        submissions.append(_marked(str(path), sheet))
        notices += _own_notices(submissions[-1], sheet)
    return Marks(tuple(submissions), tuple(notices))


def _shared_variants(submissions: Sequence[Submission]) -> Iterator[str]:
    files = defaultdict(list)
    for each in submissions:
        files[each.lab, each.seed].append(each.file)
    for (lab, seed), names in files.items():
        if lab and names[1:]:
            more = f" and {len(names) - 5:,} more" * (len(names) > 5)
            yield f"these have the same variant of {lab}, that of seed {seed}: {', '.join(names[:5])}{more}"


def mark_labs(folder: PathLike, out: PathLike, *, progress: Progress | None = None) -> Marks:
    """Mark every submission under `folder` into the CSV file `out`. An unreadable one gets a row with its error."""
    found = find_submissions(Path(folder))
    check_outputs([out], [*found.answers, *found.lone_notebooks])
    submissions: list[Submission] = []
    for path in found.answers:
        if progress:
            progress("Marking", len(submissions) / len(found.answers))
        file = str(path.relative_to(folder))
        try:
            sheet = read_sheet(path)
        except InputError as error:
            submissions.append(Submission(file, error=str(error).removeprefix(f"{path}: ")))
        else:
            submissions.append(_marked(file, sheet))
    lone = f"is a lab's notebook, but its answers are in NAME{SUFFIX}, which is not beside it; ask for that file"
    submissions += (Submission(str(path.relative_to(folder)), error=lone) for path in found.lone_notebooks)
    submissions.sort(key=lambda each: each.file)
    marks = Marks(tuple(submissions), (*found.notices, *_shared_variants(submissions)), os.fspath(out))
    write_csv(marks, out)
    return marks
