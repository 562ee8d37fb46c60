"""The long-run write amplification of one pass of a trace, against the last of many timed repeats."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import ssdtwin

REPEATS, COUNTED_REPEATS = 100, 10
TOLERANCE = 0.1
# Small enough that a hundred repeats of a short trace overwrite it several times.
SMALL_DRIVE = {"geometry.blocks": 48}
POLICIES: dict[str, dict[str, Any]] = {
    "greedy": {},
    "greedy with hot and cold apart": {"ftl.hot_cold": True},
    "cost-benefit": {"ftl.gc": "cost-benefit"},
    "FIFO": {"ftl.gc": "fifo"},
}


def replayed(trace: Path, settings: dict[str, Any], repeats: int) -> ssdtwin.RunResult:
    return ssdtwin.replay(trace, "generic-sata", overrides=settings, state="steady", repeat=repeats)


def late_amplification(trace: Path, settings: dict[str, Any]) -> float:
    """Every repeat writes the same bytes, so two averages give that of the repeats between them."""
    earlier = REPEATS - COUNTED_REPEATS
    whole, start = (replayed(trace, settings, count).write_amplification or 0 for count in (REPEATS, earlier))
    return (whole * REPEATS - start * earlier) / COUNTED_REPEATS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="a trace that writes, such as rsrch_1 of the MSR Cambridge traces")
    trace = parser.parse_args().trace
    met = True
    for name, policy in POLICIES.items():
        settings = {**SMALL_DRIVE, **policy}
        before_s = time.perf_counter()
        once = replayed(trace, settings, 1)
        once_s = time.perf_counter() - before_s
        long_run, late = once.long_run_write_amplification or 0, late_amplification(trace, settings)
        print(
            f"{name}: one pass {once.write_amplification:.2f}, long run {long_run:.2f} in {once_s:.1f} s, "
            f"timed repeats {late:.2f}, ratio {long_run / late:.3f}"
        )
        met &= abs(long_run / late - 1) <= TOLERANCE
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
