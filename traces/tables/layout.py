"""How the lines of a table hold requests: the Python side of `line_layout`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ssdtwin.common.native import enum_value, ffi
from ssdtwin.common.notices import Notice
from ssdtwin.traces.tables.units import Units

_NUMBER_ROLES = ("time", "offset", "size", "device-number", "major", "minor", "is-read", "is-write", "disksim-flags")
_SAME_IN_C = ("header_line", "column_count", "allows_more_columns", "allows_blank_op", "time_is_completion", "has_rows")


@dataclass(frozen=True)
class Layout:
    """`columns` gives each role's place, counted from 0. `notices` state what was assumed.

    `tick_ns` is that of a format whose clock is known to be coarse.
    """

    format: str
    columns: Mapping[str, int]
    column_count: int
    units: Units
    notices: tuple[Notice, ...]
    shape: str
    separator: str = ","
    header: str = ""
    header_line: int = 0
    allows_more_columns: bool = False
    allows_blank_op: bool = False
    time_is_completion: bool = False
    has_rows: bool = False
    tick_ns: int | None = None

    def native(self, kept: list[Any]) -> Any:
        """A `line_layout *`, which lives as long as `kept` does."""
        roles = [enum_value("column_role", "unused")] * self.column_count
        for role, place in self.columns.items():
            roles[place] = enum_value("column_role", role)
        texts = {"name": self.format, "shape": self.shape, "header": self.header}
        fields = {key: ffi.new("char[]", text.encode(errors="surrogateescape")) for key, text in texts.items()}
        kept += fields.values()
        fields |= {name: getattr(self, name) for name in _SAME_IN_C}
        fields |= {
            "separator": self.separator.encode(),
            "number_count": sum(role in _NUMBER_ROLES for role in self.columns),
            "roles": roles,
            "role_bits": sum(1 << role for role in set(roles)),
            "time_unit_ns": self.units.time_ns,
            "latency_unit_ns": self.units.latency_ns,
            "offset_unit_bytes": self.units.offset_bytes,
            "size_unit_bytes": self.units.size_bytes,
            "time_must_be_whole": self.units.time_must_be_whole,
        }
        kept.append(ffi.new("line_layout *", fields))
        return kept[-1]
