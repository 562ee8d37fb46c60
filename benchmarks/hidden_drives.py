"""Random models whose sweeps are calibrated without their profiles."""

import csv
import random
import time
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import ssdtwin

# The percentage of reads, the size in KiB and the depth. No load is in both.
SEEN = list(product((100, 50, 0), (4, 16, 128), (1, 8, 64, 256)))
UNSEEN = list(product((100, 70, 0), (4, 8, 32, 64), (2, 4, 16, 32, 128)))
# What is still in the cache at the end has cost no time, so a run writes this many times as much.
_CACHE_FILLS = 100
_BASE = """format = 1
kind = "flash"
geometry = { channels = 1, blocks = 1024, pages = 256, page_size = "4KiB" }
timing = { erase = "3ms" }
ftl = { overprovisioning = 0.28 }
"""


def _settings(number: int) -> dict[str, Any]:
    draw = random.Random(number)
    planes = draw.choice([1, 2])
    settings: dict[str, Any] = {
        "geometry.channels": draw.choice([2, 4, 4, 8, 8, 10, 16]),
        "geometry.packages": draw.choice([1, 2, 4]),
        "geometry.dies": draw.choice([1, 2]),
        "geometry.planes": planes,
        "geometry.page_size": f"{draw.choice([4, 8, 16, 16])}KiB",
        "timing.read": f"{draw.randint(25, 110)}us",
        "timing.program": f"{draw.randint(200, 1500)}us",
        "timing.variation": draw.choice([0, 0, 0.05, 0.1, 0.2]),
        "channel.bandwidth": f"{draw.choice([200, 333, 400, 533, 800, 1200])}MB/s",
        "host.bandwidth": f"{draw.choice([1600, 3280, 7000])}MB/s",
    }
    features: list[tuple[float, dict[str, Any]]] = [
        (0.3, {"host.interface": "sata", "host.bandwidth": "550MB/s"}),
        (0.6, {"firmware.read": f"{draw.randint(3, 25)}us", "firmware.write": f"{draw.randint(3, 25)}us"}),
        (0.4, {"firmware.read_iops": draw.randint(80, 500) * 1000}),
        (0.2, {"cache.size": "4MiB"}),
        (
            0.4,
            {
                "cache.size": "8MiB",
                "ftl": {"mapping_unit": "4KiB", "placement": "dynamic"},
                "flash": {"read_priority": True, "multi_plane": planes > 1},
            },
        ),
    ]
    for chance, keys in features:
        settings |= keys if draw.random() < chance else {}
    return settings


def _write_sweep(profile: ssdtwin.Profile, loads: Iterable[tuple[int, int, int]], path: Path) -> Path:
    with path.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["rw", "rwmixread", "bs", "iodepth", "iops", "read_p99_us", "write_p99_us"])
        for reads, size_kib, depth in loads:
            filling = (
                _CACHE_FILLS * profile.drives[0].cache.size_bytes * 100 // (1024 * size_kib * (100 - reads or 10**9))
            )
            result = ssdtwin.run(
                profile,
                rw="randrw",
                rwmixread=reads,
                bs=1024 * size_kib,
                iodepth=depth,
                number_ios=max(20_000, filling),
                seed=1,
            )
            tails = [getattr(result.latency_us_by_op.get(op), "p99", "") for op in ("read", "write")]
            writer.writerow(["randrw", reads, f"{size_kib}k", depth, result.iops, *tails])
    return path


def recovery_errors(number: int, scratch: Path, seed: int) -> tuple[float, float, float]:
    """On the unseen loads, the mean error of IOPS and the median error of p99; and the seconds of calibration."""
    (scratch / "base.toml").write_text(_BASE)
    profile = ssdtwin.load_profile(scratch / "base.toml", _settings(number), "filled")
    seen, unseen = (
        _write_sweep(profile, SEEN, scratch / "seen.csv"),
        _write_sweep(profile, UNSEEN, scratch / "unseen.csv"),
    )
    began_s = time.monotonic()
    ssdtwin.calibrate(seen, scratch / "fitted.toml", seed=seed)
    taken_s = time.monotonic() - began_s
    errors = ssdtwin.validate(unseen, scratch / "fitted.toml").to_dict()["errors"]
    print(f"hidden drive {number}: {errors['iops']['mean']:.1%} in {taken_s:.0f} s", flush=True)
    return errors["iops"]["mean"], errors["p99"]["median"], taken_s
