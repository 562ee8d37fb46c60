"""Marking answers against what the simulator computes for each student's variant."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError, SsdtwinError
from ssdtwin.common.native import Progress
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.common.units import format_list
from ssdtwin.labs.answer_file import SUFFIX, AnswerSheet, read_sheet, seed_of
from ssdtwin.labs.marks import MarkedAnswer, Marks, Submission, check_csv_path, shown, write_csv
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
        unknown_keys=tuple(sorted(set(answers) - {*lab.predictions, *lab.written, *(each.name for each in questions)})),
    )


def _marked_each(paths: Sequence[Path], folder: Path, progress: Progress | None) -> Iterator[Submission]:
    """Named from `folder`. Whatever is wrong with one must not cost the others their marks."""
    for done, path in enumerate(paths):
        if progress:
            progress("Marking", done / len(paths))
        file = str(path.relative_to(folder))
        try:
            yield _marked(file, read_sheet(path))
        except SsdtwinError as error:
            yield Submission(file, error=str(error).removeprefix(f"{path}: "))


def _unknown_keys(submissions: Sequence[Submission]) -> Iterator[str]:
    for each in submissions:
        if each.unknown_keys:
            keys = [key[:100] for key in each.unknown_keys]
            yield f"{each.file}: the lab has no question called {format_list(keys, 5)}"


def _blank_writing(submissions: Sequence[Submission]) -> Iterator[str]:
    for each in submissions:
        kept = each.predictions | each.written
        if blank := [name for name, value in kept.items() if not shown(value).strip()]:
            yield f"{each.lab}: these earn no points, but a teacher sees that they are blank: {', '.join(blank)}"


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
    submissions = tuple(_marked_each(paths, paths[0].parent, progress))
    if all(each.error for each in submissions):
        raise InputError(f"{paths[0]}: {submissions[0].error}")
    return Marks(submissions, (*_unknown_keys(submissions), *_blank_writing(submissions)))


def _doubtful_variants(submissions: Sequence[Submission]) -> Iterator[str]:
    files = defaultdict(list)
    for each in submissions:
        files[each.lab, each.seed].append(each.file)
    for (lab, seed), names in files.items():
        if lab and names[1:]:
            yield f"these have the same variant of {lab}, that of seed {seed}: {format_list(names, 5)}"
    if others := [each.file for each in submissions if each.student and each.seed != seed_of(each.student)]:
        named = format_list(others, 50)
        yield f"these do not have their student's own seed, so it was given or the name changed: {named}"


def mark_labs(folder: PathLike, out: PathLike, *, progress: Progress | None = None) -> Marks:
    """Mark every submission under `folder` into the CSV file `out`. An unreadable one gets a row with its error."""
    found = find_submissions(Path(folder))
    check_outputs([out], [*found.answers, *found.lone_notebooks])
    check_csv_path(out)
    submissions = list(_marked_each(found.answers, Path(folder), progress))
    lone = f"is a lab's notebook, but its answers are in NAME{SUFFIX}, which is not beside it; ask for that file"
    submissions += (Submission(str(path.relative_to(folder)), error=lone) for path in found.lone_notebooks)
    submissions.sort(key=lambda each: each.file)
    notices = (*found.notices, *_unknown_keys(submissions), *_doubtful_variants(submissions))
    marks = Marks(tuple(submissions), notices, os.fspath(out))
    write_csv(marks, out)
    return marks
