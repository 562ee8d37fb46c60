"""A sweep of 200 replays of a million requests, on one worker and on two."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np
from processes import run_process
from ratios import Ratio, chosen_parts, report

REQUESTS, POINTS, TARGET_S = 1_000_000, 200, 90
VARY = [
    "geometry.channels=4,6,8,12,16",
    "geometry.dies=2,4",
    "timing.read=40us..130us:10us",
    "channel.bandwidth=533MB/s,1200MB/s",
]


def _write_trace(path: Path) -> None:
    """Of the MSR kind: random 4 KiB requests 20 µs apart, 30% of them writes."""
    draw = np.random.default_rng(0)
    ops, blocks = draw.choice(["Read", "Write"], REQUESTS, p=[0.7, 0.3]), draw.integers(2**24, size=REQUESTS)
    rows = enumerate(zip(ops.tolist(), blocks.tolist(), strict=True))
    path.write_text(
        "".join(f"{128166372 * 10**9 + 200 * at},web,0,{op},{4096 * block},4096,900\n" for at, (op, block) in rows)
    )


def _sweep_s(folder: Path, workers: int, turn: int) -> float:
    """The trace comes through a pipe, which cannot be read twice."""
    program = str(Path(sys.executable).with_name("ssdtwin"))
    sweep = [program, "sweep", *(f"--vary={each}" for each in VARY), f"--workers={workers}", f"--out={workers}-{turn}"]
    replay = ["--", "replay", "-", "--device=generic-nvme-tlc", "--state=filled"]
    usage, output = run_process(["sh", "-c", 'cat trace | "$@"', "sh", *sweep, *replay], folder)
    assert f"{POINTS} run, 0 reused, 0 failed" in output
    return usage.wall_s


def replays(folder: Path) -> Iterator[Ratio]:
    _write_trace(folder / "trace")
    times_s: dict[int, list[float]] = {1: [], 2: []}
    for turn, workers in enumerate((2, 1, 2, 1, 2)):
        times_s[workers].append(_sweep_s(folder, workers, turn))
        print(f"{workers}: {times_s[workers][-1]:.1f} s", flush=True)
    one_s, two_s = mean(times_s[1]), mean(times_s[2])
    yield Ratio(f"{POINTS} points on two workers, and the target", two_s, TARGET_S, "s", most=1)
    yield Ratio("One worker and two", one_s, two_s, "s", least=1.8)


if __name__ == "__main__":
    with chosen_parts(__doc__, ["replays"]) as (_, scratch):
        sys.exit(report(replays(scratch)))
