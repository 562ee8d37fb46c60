"""How much memory this process could still take."""

import resource
from pathlib import Path

from ssdtwin.common.units import KIB, MIB

# A thread's stack, and the arenas that malloc reserves for it.
_RESERVED_BYTES = 192 * MIB


def _bytes_in(path: str, key: str) -> int:
    return int(Path(path).read_bytes().partition(key.encode())[2].split(maxsplit=1)[0]) * KIB


def available_bytes() -> int:
    """What the machine has free, within `ulimit -v`."""
    free_bytes, limit_bytes = _bytes_in("/proc/meminfo", "MemAvailable:"), resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit_bytes == resource.RLIM_INFINITY:
        return free_bytes
    return min(free_bytes, max(limit_bytes - _bytes_in("/proc/self/status", "VmSize:") - _RESERVED_BYTES, 8 * MIB))
