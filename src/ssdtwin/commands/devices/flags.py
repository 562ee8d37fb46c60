"""The command that lists and shows drives."""

from typing import Annotated

from typer import Argument, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.common.errors import InputError, refuse_unused
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.units import format_size
from ssdtwin.rendering.terminal import (
    print_json,
    print_table,
    progress_display,
    show_and_report,
)
from ssdtwin.rendering.text import printable


def devices(
    name: Annotated[
        str | None, Argument(help="A drive of the catalogue, or a TOML profile, to show in full.", metavar="NAME")
    ] = None,
    overrides: options.Overrides = None,
    check: Annotated[bool, Option("--check", help="Run the model against the profile's published figures.")] = False,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """List the catalogue of drives, or print one drive's profile.

    A printed profile is ready to copy and change. For example:

    \b
      ssdtwin devices generic-sata > mine.toml
      ssdtwin devices intel-x25-e --check
    """
    if name is not None:
        profile = ssdtwin.load_profile(name, options.parse_overrides(overrides), option="devices")
    elif overrides:
        raise InputError(
            "--set changes one drive; name it, as in `ssdtwin devices generic-sata --set ...`", option="--set"
        )
    refuse_unused(("--report", report, check, "--check"))
    if check:
        if report is not None:
            from ssdtwin.simulator.targets import check_run_outputs

            named = [profile] if name else ssdtwin.devices()
            for profile in named:
                check_run_outputs(profile, [report])
            check_ending(report, "HTML")
        with progress_display() as progress:
            result = ssdtwin.check_published(name, overrides=options.parse_overrides(overrides), progress=progress)
        show_and_report(result, as_json, report)
        return
    if name is None:
        profiles = ssdtwin.devices()
        if as_json:
            print_json({"devices": [profile.to_dict() for profile in profiles]})
            return
        print_table(
            [
                (item.name, format_size(item.capacity_bytes or 0), item.settings.description if item.settings else "")
                for item in profiles
            ]
        )
        return
    if as_json:
        print_json(profile.to_dict())
    elif profile.path is None:
        print("# Every request takes no time.")
    elif overrides:
        raise InputError("the text of a profile cannot show --set; add --json")
    else:
        from ssdtwin.common.settings import read_small_file

        print(printable(read_small_file(profile.path, "a profile").expandtabs().rstrip()))
        print(f"\n# Capacity: {format_size(profile.capacity_bytes or 0)} ({profile.capacity_bytes:,} bytes)")
