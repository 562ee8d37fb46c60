"""How much memory this machine has to spare."""

from pathlib import Path

from ssdtwin.common.units import KIB


def available_bytes() -> int:
    memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return int(memory["MemAvailable:"]) * KIB
