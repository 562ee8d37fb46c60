"""Public measurements of real drives, put into the forms that `calibrate` and `validate` read."""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

SHEETS: dict[str, dict[str, Any]] = tomllib.loads((Path(__file__).parent / "data_sheets.toml").read_text("utf-8"))
_LATENCIES = [f"{op}_{name}_us" for op in ("read", "write") for name in ("lat_mean", "p50", "p99", "p999")]


def _skew(row: Any) -> str | None:
    """In fio's words. None for zones that get no writes, which fio cannot express."""
    if row.pattern == "uniform":
        return ""
    if row.pattern.startswith("zipf"):
        return f"zipf:{float(row.pattern_details):g}"
    space, writes = (round(100 * float(word[1:])) for word in row.pattern_details.split()[:2])
    return f"zoned:{writes}/{space}:{100 - writes}/{100 - space}" if 0 < writes < 100 else None


@dataclass(frozen=True)
class RealDrives:
    """`folder` has the measurements, and `scratch` takes the files that are made from them."""

    folder: Path
    scratch: Path

    def _rows(self, file: str, drive: str) -> pd.DataFrame:
        table = pd.read_csv(self.folder / "more" / file)
        return table[table.drive.str.startswith(drive)]

    def saved(self, name: str, table: pd.DataFrame) -> Path:
        """`name` becomes that of the source, and so of its rig."""
        table.to_csv(path := self.scratch / f"{name}.csv", index=False)
        return path

    def sheet(self, name: str) -> Path:
        lines = [f"{key} = {json.dumps(value)}" for key, value in SHEETS[name].items()]
        (path := self.scratch / "data-sheet.toml").write_text("\n".join(lines), "utf-8")
        return path

    def latency_under_load(self, drive: str, of_every_unit: bool = False) -> pd.DataFrame:
        """By rate, for the first unit that was measured. A unit's last row is saturated, and has no rate."""
        rows = self._rows("latency-under-load.csv", drive)
        rows = rows if of_every_unit else rows[rows.unit == rows.unit.iloc[0]]
        rows = pd.concat([rows[rows.saturated == 0], rows[rows.saturated == 1].groupby("unit").tail(1)])
        rates = rows.offered_iops.where(rows.saturated == 0)
        return rows[["read_iops", "write_iops", *_LATENCIES]].assign(
            rw="randrw", bs="4k", iodepth=64, numjobs=6, state="steady", rate_iops=rates
        )

    def steady_writes(self, drive: str) -> pd.DataFrame:
        """The median of each load's repeats."""
        rows = self._rows("steady-writes-by-fill-and-skew.csv", drive)
        rows = rows.assign(skew=pd.Series(map(_skew, rows.itertuples()), rows.index))
        loads = rows.groupby(["used_gib", "skew"])[["write_iops"]].median().reset_index()
        used_gib = loads.used_gib.where(loads.used_gib < loads.used_gib.max())
        return loads.assign(rw="randwrite", bs="4k", iodepth=128, numjobs=4, state="steady", used_gib=used_gib)

    def sync_writes(self, drive: str) -> pd.DataFrame:
        """A plain write, one with a flush, and one with FUA. Linux leaves both out for a drive whose cache is safe."""
        rows = self._rows("sync-writes.csv", drive)
        latencies_us = rows[rows.iopoll == 0].set_index("method").lat_mean_us[["none", "fsync_link", "write_dsync"]]
        load = {"rw": "write", "bs": "4k", "iodepth": 1, "fsync": [0, 1, 0], "fua": [0, 0, 1]}
        return pd.DataFrame(load | {"iops": (1e6 / latencies_us).to_numpy()})

    def cliff(self, drive: str) -> pd.DataFrame:
        return self._rows("slc-cliff.csv", drive)

    def fall_to_steady(self) -> pd.DataFrame:
        """Uniform random writes on a Solidigm D7-P5520 that was filled in order."""
        rows = self._rows("fall-to-steady.csv", "Solidigm")
        return rows[rows.run == "san-seq-uni"]
