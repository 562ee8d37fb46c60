"""A sweep as job files and a shell script, for a machine that has only fio."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from ssdtwin.simulator.real_targets import SPARE_BYTES
from ssdtwin.validation.measuring.fio import ENGINES
from ssdtwin.validation.measuring.jobs import OVERWRITE, SETTLE, Job

SCRIPT = "run.sh"


def _step(job: Job, overwritten: bool) -> str:
    if job.load:
        return f"point {job.stem} {job.load.bs_bytes}"
    return f"run {job.stem}" + (f"\njudge_state {'yes' if overwritten else 'no'}" if job.name == SETTLE else "")


def portable_files(
    jobs: Sequence[Job], path: Path, size_bytes: int, read_only: bool, engine: str | None
) -> dict[str, bytes]:
    """The content of each file, by its name in the folder of results."""
    settings = {
        "target": os.fspath(path),
        "size_bytes": str(size_bytes),
        "spare_bytes": str(SPARE_BYTES),
        "read_only": "--readonly" if read_only else "",
        "engines": engine or " ".join(ENGINES),
    }
    overwritten = any(job.name == OVERWRITE for job in jobs)
    head, _, rest = Path(__file__).with_name("run_template.sh").read_text(encoding="utf-8").partition("# SETTINGS\n")
    script = "".join(
        [
            head,
            *(f"{name}={shlex.quote(value)}\n" for name, value in settings.items()),
            rest,
            *(f"{_step(job, overwritten)}\n" for job in jobs),
        ]
    )
    return {f"{job.stem}.fio": job.text.encode() for job in jobs} | {SCRIPT: os.fsencode(script)}
