"""`ssdtwin sweep`, which also parses the flags of the command that it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from ssdtwin.cli.inner_command import inner_options
from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.common.errors import InputError, suggest
from ssdtwin.common.options import Flag
from ssdtwin.workloads.sweeps.commands import COMMANDS
from ssdtwin.workloads.sweeps.options import SweepOptions
from ssdtwin.workloads.sweeps.sweep import prepare


class Flags(SweepOptions, Reported):
    """Run a replay, a load, a query, a partitioning or a program at many settings, and find what matters.

    The command's own options, such as --device, --set, --state and --seed, go after the --:

    \b
      ssdtwin sweep --vary iodepth=1..32:x2 --out depths -- run --device generic-sata
    """

    what: Annotated[
        Sequence[str],
        Flag(
            f"After --, one of {', '.join(COMMANDS)} with its options. Or else a study file.",
            "STUDY.toml | -- COMMAND",
            is_argument=True,
            repeats=True,
        ),
    ]


def main(flags: Flags) -> None:
    first, *words = flags.what
    if first in COMMANDS:
        asked = {"command": first, "options": inner_options("sweep", Flags, first, words)}
    elif not words and (first.endswith(".toml") or Path(first).is_file()):
        asked = {"study": first}
    else:
        raise InputError(f"expected one study file, or -- and a command; {suggest(first, COMMANDS)}")
    present(run_with_progress(prepare, flags.model_copy(update=asked)), flags)
