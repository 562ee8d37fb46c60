"""Finding the submissions in a folder, whatever a course's web site has called them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ssdtwin.common.encodings import encoding_of
from ssdtwin.common.errors import InputError
from ssdtwin.labs.answer_file import KIND, SUFFIX

MOST_SUBMISSIONS = 10_000
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".7z", ".rar")
_SEARCHED_BYTES = 2**16


@dataclass(frozen=True)
class Found:
    answers: list[Path] = field(default_factory=list)
    lone_notebooks: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def _mentions(path: Path, words: str) -> bool:
    """A file that cannot be opened counts, so that it gets a row with its error."""
    try:
        with path.open("rb") as stream:
            start = stream.read(_SEARCHED_BYTES)
    except OSError:
        return True
    return words in start.decode(encoding_of(start), errors="ignore")


def _holds_answers(path: Path) -> bool:
    is_json = path.suffix.lower() in (".json", ".txt")
    return is_json and (".answers" in path.name or _mentions(path, f'"{KIND}"'))


def find_submissions(folder: Path) -> Found:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; put the submissions in one, and unpack any archive")
    found = Found()

    def note(error: OSError) -> None:
        found.notices.append(f"{error.filename}: was not searched: {error.strerror}")

    for place, inner, names in os.walk(folder, onerror=note):
        # Jupyter keeps old copies in hidden folders, and a Mac's archives have a shadow of every file.
        inner[:] = sorted(name for name in inner if not name.startswith((".", "__MACOSX")))
        files = [path for name in sorted(names) if name[0] != "." and (path := Path(place, name)).is_file()]
        if answers := list(filter(_holds_answers, files)):
            found.answers.extend(answers)
        notebooks = [path for path in files if path.suffix == ".ipynb" and _mentions(path, "ssdtwin.open_lab(")]
        if not answers:
            found.lone_notebooks.extend(notebooks)
        elif len(notebooks) > len(answers):
            found.notices.append(f"{place}: has more notebooks than files of answers, so some may be missing")
        found.notices.extend(f"{path}: was not opened; unpack it" for path in files if path.suffix.lower() in _ARCHIVES)
    if len(found.answers) > MOST_SUBMISSIONS:
        raise InputError(f"{folder}: has over {MOST_SUBMISSIONS:,} submissions; mark its folders one at a time")
    if not found.answers and not found.lone_notebooks:
        raise InputError(f"{folder}: has no submissions, which are the files NAME{SUFFIX}; unpack any archive")
    return found
