"""Marking answers against what the simulator computes for each student's variant.

A student's file holds only a seed and answers. The seed gives the variant again, and each question runs the simulator
on it to find the right answer. So there is no answer key to leak, and none of the student's code is run.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import InputError, SsdtwinError, without_file_name
from ssdtwin.common.native import Progress
from ssdtwin.common.notices import Notice
from ssdtwin.common.options import Flag, WithProgress
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.common.units import format_list
from ssdtwin.labs.answer_file import SUFFIX, AnswerSheet, read_sheet, seed_of
from ssdtwin.labs.marks import MarkedAnswer, Marks, Submission, check_csv_path, shown, write_csv
from ssdtwin.labs.questions import MarkingContext, Question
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
        questions = lab.questions(sheet.seed, MarkingContext(answers, Path(scratch)))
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
    """Files are named relative to `folder`. One that cannot be marked gets an error, and the rest go on."""
    for done, path in enumerate(paths):
        if progress:
            progress("Marking", done / len(paths))
        file = str(path.relative_to(folder))
        try:
            yield _marked(file, read_sheet(path))
        except SsdtwinError as error:
            yield Submission(file, error=without_file_name(error, path))


def _listed(names: Sequence[str], most: int = 5) -> str:
    return format_list([name[:100] for name in names], most)


def _unknown_keys(submissions: Sequence[Submission]) -> Iterator[Notice]:
    for each in submissions:
        if each.unknown_keys:
            yield Notice(
                "unknown-question", f"{each.file}: the lab has no question called {_listed(each.unknown_keys)}"
            )


def _blank_writing(submissions: Sequence[Submission]) -> Iterator[Notice]:
    for each in submissions:
        kept = each.predictions | each.written
        if blank := [name for name, value in kept.items() if not shown(value).strip()]:
            yield Notice(
                "blank-writing",
                f"{each.lab}: these earn no points, but a teacher sees that they are blank: {', '.join(blank)}",
            )


def _variant_notices(submissions: Sequence[Submission]) -> Iterator[Notice]:
    files = defaultdict(list)
    for each in submissions:
        files[each.lab, each.seed].append(each.file)
    for (lab, seed), names in files.items():
        if lab and names[1:]:
            yield Notice("same-variant", f"these have the same variant of {lab}, that of seed {seed}: {_listed(names)}")
    if others := [each.file for each in submissions if each.student and each.seed != seed_of(each.student)]:
        yield Notice(
            "other-seed",
            f"these do not have their student's own seed, so it was given or the name changed: {_listed(others, 50)}",
        )


class CheckOptions(WithProgress):
    """Mark your answers, with a hint for each wrong one. The exit status is 1 unless all are right."""

    folder: Annotated[
        PathLike, Flag("The folder from `lab start`, or one lab's file in it.", "DIR", is_argument=True)
    ] = Field(kw_only=False)


def prepare_check(options: CheckOptions) -> Prepared[Marks]:
    place = Path(options.folder)
    if place.suffix == ".ipynb":
        place = place.with_suffix(SUFFIX)
    paths = sorted(path for path in place.iterdir() if path.name.endswith(SUFFIX)) if place.is_dir() else [place]
    if not paths:
        raise InputError(
            f"{place}: has no NAME{SUFFIX}; name the folder that `ssdtwin lab start` wrote, or for a folder of "
            "submissions use `ssdtwin lab mark`"
        )

    def run() -> Marks:
        submissions = tuple(_marked_each(paths, paths[0].parent, options.progress))
        if all(each.error for each in submissions):
            raise InputError(f"{paths[0]}: {submissions[0].error}")
        return Marks(submissions, (*_unknown_keys(submissions), *_blank_writing(submissions)))

    return Prepared(run)


class MarkOptions(WithProgress):
    """For teachers: mark a folder of submissions into a CSV. None of the students' code is run.

    A submission that cannot be read gets a row with its error.
    """

    folder: Annotated[
        PathLike, Flag("Holds the students' files of answers, at any depth.", "DIR", is_argument=True)
    ] = Field(kw_only=False)
    out: Annotated[PathLike, Flag("A row for each submission.", "FILE.csv")] = Field(kw_only=False)


def prepare_marking(options: MarkOptions) -> Prepared[Marks]:
    folder, out = Path(options.folder), options.out
    found = find_submissions(folder)
    check_outputs([out], [*found.answers, *found.lone_notebooks])
    check_csv_path(out)

    def run() -> Marks:
        submissions = list(_marked_each(found.answers, folder, options.progress))
        lone = f"is a lab's notebook, but its answers are in NAME{SUFFIX}, which is not beside it; ask for that file"
        submissions += (Submission(str(path.relative_to(folder)), error=lone) for path in found.lone_notebooks)
        submissions.sort(key=lambda each: each.file)
        notices = (*found.notices, *_unknown_keys(submissions), *_variant_notices(submissions))
        marks = Marks(tuple(submissions), notices, os.fspath(out))
        write_csv(marks, out)
        return marks

    return Prepared(run)


check_lab = as_function("check_lab", CheckOptions, prepare_check)
mark_labs = as_function("mark_labs", MarkOptions, prepare_marking)
