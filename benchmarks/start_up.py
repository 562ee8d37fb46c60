"""What a whole process costs before its load runs, and how it grows with a drive's size and a load's length."""

import sys
from collections.abc import Iterator
from pathlib import Path

from processes import Usage, run_process, run_ssdtwin
from ratios import Ratio, chosen_parts, in_turn, report

import ssdtwin

SHORT_LOAD = ["--rw=randrw", "--number_ios=1000", "--no-ranges"]
MIX = ["--device=generic-nvme-tlc", "--rw=randrw", "--rwmixread=70", "--iodepth=32"]
# The blocks of each plane that give `generic-nvme-tlc` a capacity.
BLOCKS_FOR_15_TB, BLOCKS_FOR_256_TB = 15_360, 262_200


def _usage(*options: str) -> Usage:
    return run_ssdtwin(["run", *options], Path())[0]


def _start() -> Iterator[Ratio]:
    bare = [sys.executable, "-c", "import typer; from pydantic import BaseModel"]
    times_ms = in_turn(
        lambda: 1000 * _usage("--device=generic-sata", "--number_ios=1000").cpu_s,
        lambda: 1000 * run_process(bare, Path())[0].cpu_s,
    )
    yield Ratio("A short run against importing pydantic and Typer", *times_ms, "ms of CPU", most=1.3)


def _ageing() -> Iterator[Ratio]:
    names = [each.name for each in ssdtwin.devices() if each.settings and each.settings.kind == "flash"]
    times_s = {name: _usage(f"--device={name}", "--state=rested", *SHORT_LOAD).wall_s for name in names}
    slowest = max(times_s, key=times_s.__getitem__)
    yield Ratio(f"A short run on {slowest}, rested, against its limit", 1000 * times_s[slowest], 2000, "ms", most=1)


def _settling() -> Iterator[Ratio]:
    usage = _usage("--device=generic-nvme-tlc", "--state=settled", "--rw=randwrite", "--iodepth=32")
    yield Ratio("Settling 1 TB, against its limit", usage.wall_s, 60, "s", most=1)


def _size() -> Iterator[Ratio]:
    drive = ["--device=generic-nvme-tlc", f"--set=geometry.blocks={BLOCKS_FOR_15_TB}"]
    usage = _usage(*drive, "--rw=write", "--bs=1m", "--iodepth=8", f"--number_ios={200 * 1024}")
    yield Ratio("200 GiB in order on 15 TB, against its limit", usage.peak_mib, 600, "MiB", most=1)


def _growth() -> Iterator[Ratio]:
    cases = {
        "requests": (["--number_ios=3000000"], ["--number_ios=300000"]),
        "capacity, to 256 TB": tuple(
            ["--number_ios=300000", f"--set=geometry.blocks={BLOCKS_FOR_256_TB // divisor}"] for divisor in (1, 10)
        ),
    }
    for name, options in cases.items():
        large, small = (_usage(*MIX, *each) for each in options)
        yield Ratio(f"Ten times the {name}", 1000 * large.cpu_s, 1000 * small.cpu_s, "ms of CPU", most=10)
        yield Ratio(f"Ten times the {name}", large.peak_mib, small.peak_mib, "MiB", most=10)


def main() -> int:
    parts = {"start": _start, "ageing": _ageing, "settling": _settling, "size": _size, "growth": _growth}
    with chosen_parts(__doc__, parts) as (chosen, _):
        return report(ratio for name in chosen for ratio in parts[name]())


if __name__ == "__main__":
    sys.exit(main())
