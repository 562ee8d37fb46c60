"""The file that holds a student's variant and answers. It is data, so marking runs none of the student's code."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from ssdtwin.common.errors import InputError, check_integer, option_error
from ssdtwin.common.output import atomic_output
from ssdtwin.common.settings import MAX_FILE_BYTES, check_format, read_small_file
from ssdtwin.labs.syllabus import Lab, find_lab

FORMAT = 1
KIND = "ssdtwin lab answers"
SUFFIX = ".answers.json"
LAST_SEED = 2**32 - 1
_LONGEST_NAME = 200


@dataclass(frozen=True)
class AnswerSheet:
    lab: Lab
    seed: int
    student: str | None
    answers: dict[str, Any]


def check_student(option: str, student: object) -> str | None:
    if student is None:
        return None
    if not isinstance(student, str | int) or not 0 < len(str(student).strip()) <= _LONGEST_NAME:
        raise option_error(option, f"give a name or a number, of 1 to {_LONGEST_NAME} characters")
    return str(student).strip()


def seed_of(student: str | None) -> int:
    return zlib.crc32(student.encode(errors="replace")) if student else 0


def _flattened(answer: Any) -> Any:
    """No question takes a nested value, so its text will do, and nothing later has to recurse."""
    is_flat = not isinstance(answer, dict | list) or (
        isinstance(answer, list) and not any(isinstance(each, dict | list) for each in answer)
    )
    return answer if is_flat else json.dumps(answer)


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")


def read_sheet(path: Path) -> AnswerSheet:
    text = read_small_file(path, "a lab's answers")
    try:
        values = json.loads(text, parse_constant=_refuse_constant)
        # A number too large for a float is read as infinity, which could not be written again.
        json.dumps(values, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}; mend it, or start the lab again elsewhere") from None
    if not isinstance(values, dict) or values.get("kind") != KIND:
        raise InputError(f"{path}: does not hold a lab's answers; those are in NAME{SUFFIX}, beside the notebook")
    check_format(values, FORMAT, str(path))
    try:
        check_integer("format", values.get("format", 0), 1, FORMAT)
        if not isinstance(values.get("answers"), dict):
            raise InputError("answers: should be an object, with a key for each question")
        seed = check_integer("seed", values.get("seed", -1), 0, LAST_SEED)
        student = check_student("student", values.get("student"))
        answers = {name: _flattened(answer) for name, answer in values["answers"].items()}
        return AnswerSheet(find_lab(values.get("lab", "")), seed, student, answers)
    except InputError as error:
        raise error.at(str(path)) from None


def write_sheet(path: Path, sheet: AnswerSheet) -> None:
    """A line for each answer, however long, so that a person can read it."""
    head = {"format": FORMAT, "kind": KIND, "lab": sheet.lab.name, "seed": sheet.seed, "student": sheet.student}
    lines = [f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in sheet.answers.items()]
    content = (json.dumps(head)[:-1] + ', "answers": {\n' + ",\n".join(lines) + "\n}}\n").encode()
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: the answers would be over the limit of 1 MiB; give a shorter one")
    with atomic_output(path) as stream:
        stream.write(content)
