"""The program's commands, and how its errors end it."""

import io
import signal
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Annotated, NoReturn

import typer

import ssdtwin
from ssdtwin import commands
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


def _function_of(folder: str) -> Callable[..., None]:
    # The list of commands needs no pydantic.
    from ssdtwin.cli.parsing import typer_function
    from ssdtwin.common.commands import options_of
    from ssdtwin.common.options import checked

    main = commands.part_of(folder, "flags").main
    kind = options_of(main)
    return typer_function(kind, lambda values: main(checked(kind, values)))


def _app(words: Sequence[str]) -> typer.Typer:
    """Only the wanted command gets its flags, since loading the others would slow every start."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_program)
    groups = {name: typer.Typer(no_args_is_help=True, help=purpose) for name, purpose in commands.GROUPS.items()}
    names = [word for word in words if not word.startswith("-")]
    wanted = "_".join(names[: 2 if names and names[0] in groups else 1]).replace("-", "_")
    is_named_first = wanted in commands.folders() and words[0] == names[0] and commands.has_part(wanted, "flags")
    for folder in [wanted] if is_named_first else commands.folders():
        if commands.has_part(folder, "flags"):
            group, _, member = folder.partition("_")
            parent, name = (groups[group], member) if group in groups else (app, folder.replace("_", "-"))
            function = _function_of(folder) if folder == wanted else lambda: None
            parent.command(name, short_help=commands.package(folder).__doc__)(function)
    for name, each in groups.items():
        app.add_typer(each, name=name)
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal without µ or a user's letters must not cost a finished run its result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        refuse_files_named_as_flags(sys.argv[1:])
        _app(sys.argv[1:])(prog_name="ssdtwin")
    except SsdtwinError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        is_mistake = isinstance(error, FileNotFoundError | FileExistsError | PermissionError | NotADirectoryError)
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2 if is_mistake else 1)
    except MemoryError:
        _fail("out of memory", 1)
