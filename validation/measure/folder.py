"""The folder of results: which sweep it belongs to, what it has so far, and adding files without replacing any."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.output import atomic_output, check_folder, sole_writer
from ssdtwin.validation.measure.fio import Outcome, Run, read_outcome
from ssdtwin.validation.measure.jobs import PRECONDITIONING, SETTLE, Job

MANIFEST = "measure.json"
MANIFEST_FORMAT = 1
_MOST_FILE_BYTES = 2**24
_FIO_LOG = re.compile(rb"(?:\d+(?:, \d+){3,}\n)*")


def _content(path: Path) -> bytes:
    """Empty for what cannot be a file of ours."""
    return path.read_bytes() if path.is_file() and path.stat().st_size <= _MOST_FILE_BYTES else b""


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path}: is not from this sweep, or is damaged; move it away, or choose another --out",
        code="foreign-file",
        option="--out",
    )


@dataclass(frozen=True)
class ResultFolder:
    """`sweep` is what must be the same for two runs' results to belong together."""

    path: Path
    sweep: dict[str, Any]

    def manifest(self) -> dict[str, Any]:
        """That of an earlier run of the same sweep, or nothing. A folder with any other results is refused."""
        check_folder("--out", self.path)
        inner = self.path / PRECONDITIONING
        if os.path.lexists(inner) and not inner.is_dir():
            raise _foreign(inner)
        if not os.path.lexists(self.path / MANIFEST):
            if other := min(chain(self.path.glob("*.json"), inner.glob("*.json")), default=None):
                raise _foreign(other)
            return {}
        earlier = None
        with suppress(ValueError):
            earlier = json.loads(_content(self.path / MANIFEST))
        if not isinstance(earlier, dict) or earlier.get("format") != MANIFEST_FORMAT:
            raise _foreign(self.path / MANIFEST)
        if differing := [key for key, value in self.sweep.items() if earlier.get(key) != value]:
            raise option_error(
                "--out",
                f"{self.path} holds another measurement, which differs in {', '.join(differing)} (see its "
                f"{MANIFEST}); repeat that command to go on with it, or choose another --out",
            )
        return earlier

    def outcomes(self, jobs: Sequence[Job]) -> dict[str, Outcome]:
        """Of the points that are there, by name."""
        found = {}
        for job in jobs:
            file = self.path / f"{job.stem}.json"
            if job.load and os.path.lexists(file):
                outcome = read_outcome(_content(file), job.name)
                if outcome is None:
                    raise _foreign(file)
                found[job.name] = outcome
        return found

    def ever_unsettled(self) -> bool:
        outcomes = (
            read_outcome(_content(file), re.sub(r"-\d+$", "", file.stem))
            for file in self.path.glob(f"{PRECONDITIONING}/{SETTLE}*.json")
        )
        return any(outcome and not outcome.settled for outcome in outcomes)

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise option_error("--out", f"cannot make {self.path}: {error.strerror}; choose another folder") from None
        if not os.access(self.path, os.W_OK):
            raise option_error("--out", f"cannot write in {self.path}; choose another folder")
        with sole_writer(self.path, f"--out: another measurement is writing to {self.path}; wait for it to end"):
            yield

    def _write(self, name: str, content: bytes) -> None:
        file = self.path / name
        if os.path.lexists(file):
            raise _foreign(file)
        file.parent.mkdir(exist_ok=True)
        with atomic_output(file, durable=True) as stream:
            stream.write(content)

    def _claim(self, engine: str | None) -> None:
        """Not before the first result, so that a run that failed at once does not tie the folder to its options."""
        if not (self.path / MANIFEST).exists():
            manifest = {"format": MANIFEST_FORMAT, "ioengine": engine, **self.sweep}
            self._write(MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")

    def stem_for(self, job: Job) -> Path:
        """Preconditioning that is repeated gets a number, since earlier points rest on the earlier run."""
        stems = (f"{job.stem}{f'-{turn}' if turn > 1 else ''}" for turn in count(1))
        return Path(next(stem for stem in stems if job.load or not os.path.lexists(self.path / f"{stem}.json")))

    def keep(self, stem: Path, run: Run, engine: str) -> None:
        """The JSON comes last, since it marks the point as done. The log of a point that was deleted is replaced."""
        self._claim(engine)
        for name, content in run.logs.items():
            log = self.path / stem.with_name(name)
            if log.is_file() and log.stat().st_size <= _MOST_FILE_BYTES and _FIO_LOG.fullmatch(_content(log)):
                log.unlink()
            self._write(str(stem.with_name(name)), content)
        self._write(f"{stem}.json", run.output)

    def check_files(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            if os.path.lexists(self.path / name) and _content(self.path / name) != content:
                raise _foreign(self.path / name)

    def add_files(self, files: dict[str, bytes], engine: str | None) -> None:
        self.check_files(files)
        self._claim(engine)
        for name, content in files.items():
            if not (self.path / name).exists():
                self._write(name, content)
