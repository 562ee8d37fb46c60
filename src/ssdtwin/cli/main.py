"""The program's commands, and how its errors end it."""

import io
import os
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Annotated, NoReturn

import typer

import ssdtwin
from ssdtwin.cli.commands import COMMANDS, GROUPS, command_function, member_function
from ssdtwin.common.consent import refuse_files_named_as_flags
from ssdtwin.common.errors import InputError, SsdtwinError
from ssdtwin.rendering.text import printable


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ssdtwin {ssdtwin.__version__}")
        raise typer.Exit


def _program(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Run block traces, fio-style loads and SQL queries on models of SSDs."""


def _add(app: typer.Typer, name: str, function: Callable[..., None]) -> None:
    """Left to itself, the list of commands would cut each one's first line short."""
    app.command(name, short_help=(function.__doc__ or "").partition("\n")[0])(function)


def _app(wanted: str) -> typer.Typer:
    """With only the wanted command, if that is one, since setting up the others would slow every start."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_program)
    is_known = wanted in COMMANDS or wanted in GROUPS
    for name in COMMANDS:
        if name == wanted or not is_known:
            _add(app, name, command_function(name))
    for name, (purpose, members) in GROUPS.items():
        if name == wanted or not is_known:
            group = typer.Typer(no_args_is_help=True, help=purpose)
            for member in members:
                _add(group, member, member_function(name, member))
            app.add_typer(group, name=name)
    return app


def _fail(message: str, status: int) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def _terminate(number: int, _frame: FrameType | None) -> NoReturn:
    """Unwind as for Ctrl-C, so that no partial file is left."""
    sys.exit(128 + number)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is ignored and must stay so.
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _terminate)
    # Nothing here multiplies matrices, and idle BLAS threads would spin on the cores being measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal without µ or a user's letters must not cost a finished run its result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        refuse_files_named_as_flags(sys.argv[1:])
        _app("".join(sys.argv[1:2]))(prog_name="ssdtwin")
    except SsdtwinError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        is_mistake = isinstance(error, FileNotFoundError | FileExistsError | PermissionError | NotADirectoryError)
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2 if is_mistake else 1)
    except MemoryError:
        _fail("out of memory", 1)
