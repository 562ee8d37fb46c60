"""`ssdtwin trace convert`"""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from ssdtwin.cli.running import Printed, present, run_with_progress
from ssdtwin.common.errors import option_error
from ssdtwin.traces.convert import ConvertOptions, prepare

_STANDARD_OUTPUT = Path("/dev/stdout")


class Flags(ConvertOptions, Printed):
    pass


def _is_standard_output(path: Path) -> bool:
    is_same_file = path.exists() and not path.is_char_device() and os.path.samestat(path.stat(), os.fstat(1))
    return path == _STANDARD_OUTPUT or is_same_file


def main(flags: Flags) -> None:
    out = _STANDARD_OUTPUT if flags.out == "-" else Path(flags.out)
    takes_standard_output = _is_standard_output(out)
    if takes_standard_output and flags.as_json:
        raise option_error("--json", "standard output already takes the trace; give --out a file, or leave this out")
    result = run_with_progress(prepare, flags.model_copy(update={"out": out}))
    with redirect_stdout(sys.stderr if takes_standard_output else sys.stdout):
        present(result, flags)
