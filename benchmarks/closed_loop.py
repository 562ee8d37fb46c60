"""Measures the drive under a folder, calibrates it, and predicts scans and joins that then run on it. Needs 6 GB."""

import argparse
import sys
import tempfile
from pathlib import Path

import ssdtwin

MOST_MEDIAN_ERROR = 0.2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(), help="on the drive to measure")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().folder) as name:
        folder = Path(name)
        ssdtwin.load(folder / "tpch", tpch=1, layout="pax", page_size="64KiB")
        ssdtwin.measure(folder, folder / "fio")
        fitted = ssdtwin.calibrate(folder / "fio", folder / "drive.toml").cross_validated_errors["iops"]
        host = ssdtwin.measure_host(folder / "host.toml", folder=folder)
        result = ssdtwin.validate(None, folder / "drive.toml", db=folder / "tpch", host=folder / "host.toml")
    for row in result.queries:
        times = f"{row.measured_elapsed_s:.2f} s measured, {row.predicted_elapsed_s:.2f} s predicted"
        print(f"{row.name}: {times}, error {row.elapsed_error:+.0%}, spread {row.spreads['elapsed']:.0%}")
    elapsed = result.errors["elapsed"]
    assert fitted
    assert elapsed
    print(f"Cross-validated error of the drive {fitted.mean:.1%}, and of the host {host.median_error:.1%}")
    print(
        f"Median error {elapsed.median:.1%}, worst {elapsed.worst:.1%}; spread {result.to_dict()['median_spread']:.1%}"
    )
    return int(elapsed.median > MOST_MEDIAN_ERROR)


if __name__ == "__main__":
    sys.exit(main())
