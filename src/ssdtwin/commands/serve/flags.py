"""`ssdtwin serve`"""

from contextlib import ExitStack

from ssdtwin.cli.running import Reported
from ssdtwin.commands.serve.console import Console
from ssdtwin.common.errors import InputError
from ssdtwin.simulator.emulator.options import ServeOptions
from ssdtwin.simulator.emulator.serve import prepare


class Flags(ServeOptions, Reported):
    """Serve a modelled drive as a Network Block Device that stores real bytes, until Ctrl-C or a command's end.

    Give --socket, --port or a command. With a command, the exit status is the command's.
    """


def main(flags: Flags) -> None:
    if flags.socket is None and flags.port is None and not flags.command:
        raise InputError(
            "say where clients will find the drive: give --socket PATH, --port N, or -- COMMAND",
            code="missing-option",
            option="--socket",
        )
    with ExitStack() as stack:
        console = Console(stack, flags, bool(flags.command))
        result = prepare(flags.model_copy(update=console.hooks)).run()
    console.end(result)
