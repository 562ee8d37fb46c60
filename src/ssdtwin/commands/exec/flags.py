"""`ssdtwin exec`"""

from contextlib import ExitStack

from ssdtwin.cli.live_console import LiveConsole
from ssdtwin.cli.running import Reported
from ssdtwin.workloads.programs.execute import prepare
from ssdtwin.workloads.programs.options import ExecOptions


class Flags(ExecOptions, Reported):
    """Run an unmodified program with a folder on a modelled drive, without root. It exits with the program's status.

    The files stay ordinary files in the folder. For example:

    \b
      ssdtwin exec --device generic-sata --dir data -- sqlite3 data/shop.db '.read load.sql'
    """


def main(flags: Flags) -> None:
    with ExitStack() as stack:
        console = LiveConsole(stack, flags)
        result = prepare(flags.model_copy(update=console.hooks | {"on_ready": console.begin})).run()
    console.end(result)
