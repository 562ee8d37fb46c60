"""Fits the N-Hash paper's three profiles to the read and write times of its classic method, and prints their values."""

import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt
from scipy.optimize import least_squares

import ssdtwin
from ssdtwin.validation.papers.n_hash import published

SCALE = 0.05
# Each key's unit, and where the search starts.
KEYS = {
    "host.bandwidth": ("MB/s", 500),
    "host.write_bandwidth": ("MB/s", 400),
    "firmware.read": ("us", 150),
    "firmware.write": ("us", 40),
}

Array = npt.NDArray[np.float64]


def _settings(logarithms: Array) -> dict[str, str]:
    values = np.exp(logarithms) * [start for _, start in KEYS.values()]
    return {key: f"{value:.2f}{unit}" for (key, (unit, _)), value in zip(KEYS.items(), values, strict=True)}


def _errors(logarithms: Array, drive: str, db: Path, host: Path) -> Array:
    ratios = []
    for memory_mb, (pages, partitions, *_) in published.BUFFERS.items():
        buffers = pages * published.PAGE_BYTES
        run = ssdtwin.partition(
            db,
            "orders",
            "o_custkey",
            drive,
            buffers=buffers,
            partitions=partitions,
            host=host,
            state="filled",
            overrides=_settings(logarithms),
        )
        ratios += [
            run.read_s / published.CLASSIC_READ_S[drive][memory_mb],
            run.write_s / published.CLASSIC_WRITE_S[drive][memory_mb],
        ]
    return np.asarray(np.log(ratios) - np.log(SCALE))


def main() -> None:
    with tempfile.TemporaryDirectory(dir=".") as folder:
        ssdtwin.reproduce("N6", scale=SCALE, out=folder)
        host, (db,) = Path(folder, f"n-hash/{SCALE}/host.toml"), Path(folder, "n-hash/tables").iterdir()
        for drive in published.DRIVES:
            start = np.full(len(KEYS), 0.1)
            fit = least_squares(_errors, start, args=(drive, db, host), diff_step=0.1, ftol=0.02, max_nfev=6)
            print(drive, _settings(fit.x), f"mean error {np.abs(fit.fun).mean():.1%}", flush=True)


if __name__ == "__main__":
    main()
