"""Finding the submissions in a folder, whatever a course's web site has called them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ssdtwin.common.decoding import peek_text
from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.labs.answer_file import KIND, SUFFIX

MOST_SUBMISSIONS = 10_000
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".7z", ".rar")


@dataclass(frozen=True)
class Found:
    answers: list[Path] = field(default_factory=list)
    lone_notebooks: list[Path] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class _HandedIn:
    """`lab` is None for a file of answers that is too damaged to tell."""

    path: Path
    is_notebook: bool
    lab: str | None

    @property
    def owner(self) -> str:
        """Web sites that put a class in one folder begin each name with the student's."""
        word = re.split(r"[\W_]", self.path.name.lower())[0]
        return "" if word == self.lab else word


def _recognised(path: Path) -> _HandedIn | None:
    try:
        text = peek_text(path)
    except OSError:
        # It then gets a row with its error.
        return _HandedIn(path, False, None)
    if opened := re.search(r"""ssdtwin\.open_lab\(\\?["'](\w+)""", text):
        return _HandedIn(path, True, opened[1])
    if KIND in text or re.search(r"answers.*\.json|\.answers", path.name.lower()):
        lab = re.search(r'"lab":\s*"(\w+)"', text)
        return _HandedIn(path, False, lab and lab[1])
    return None


def _without_answers(files: Sequence[_HandedIn]) -> Iterator[Path]:
    sheets = [each for each in files if not each.is_notebook]
    for notebook in (each for each in files if each.is_notebook):
        owners = {sheet.owner for sheet in sheets if sheet.lab in (notebook.lab, None)}
        if not (owners and (notebook.owner in owners or not notebook.owner or owners == {""})):
            yield notebook.path


def _is_wanted(name: str) -> bool:
    """Jupyter keeps old copies in hidden folders, and a Mac's archives have a shadow of every file."""
    return not name.startswith((".", "__MACOSX"))


def find_submissions(folder: Path) -> Found:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder; put the submissions in one, and unpack any archive")
    found = Found()

    def note(error: OSError) -> None:
        found.notices.append(Notice("not-searched", f"{error.filename}: was not searched: {error.strerror}"))

    for place, inner, names in os.walk(folder, onerror=note):
        inner[:] = sorted(filter(_is_wanted, inner))
        links = (path for name in inner if (path := Path(place, name)).is_symlink())
        found.notices.extend(
            Notice("not-searched", f"{path}: is a link, and was not searched; copy the folder in") for path in links
        )
        paths = [path for name in sorted(filter(_is_wanted, names)) if (path := Path(place, name)).is_file()]
        archives = {path: None for path in paths if path.suffix.lower() in _ARCHIVES}
        found.notices.extend(Notice("archive-not-opened", f"{path}: was not opened; unpack it") for path in archives)
        files = [each for path in paths if path not in archives and (each := _recognised(path))]
        found.answers.extend(each.path for each in files if not each.is_notebook)
        found.lone_notebooks.extend(_without_answers(files))
    if len(found.answers) > MOST_SUBMISSIONS:
        raise InputError(f"{folder}: has over {MOST_SUBMISSIONS:,} submissions; mark its folders one at a time")
    if not found.answers and not found.lone_notebooks:
        raise InputError(f"{folder}: has no submissions, which are the files NAME{SUFFIX}; unpack any archive")
    with_rows = {path.relative_to(folder).parts[0] for path in (*found.answers, *found.lone_notebooks)}
    folders = (path for path in sorted(folder.iterdir()) if _is_wanted(path.name) and path.is_dir())
    if empty := [path.name for path in folders if path.name not in with_rows]:
        found.notices.append(Notice("folder-without-answers", f"these folders gave no row: {', '.join(empty)}"))
    return found
