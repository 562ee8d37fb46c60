"""Where on the drive each device of each trace goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import MIB, divide_up
from ssdtwin.traces.reader import TraceInfo

_MAX_TOTAL_BYTES = 2**62


@dataclass(frozen=True)
class Placement:
    """`bases` has, for each trace, where each of its devices starts."""

    bases: tuple[dict[int, int], ...]
    span_bytes: int
    overlaps: bool

    def notices(self) -> Iterator[Notice]:
        devices = sum(map(len, self.bases))
        how = "share the same addresses" if self.overlaps else "were laid side by side"
        if self.bases[1:]:
            with_devices = f", with {devices:,} devices in all," if devices > len(self.bases) else ""
            yield Notice(
                "tenants-placed", f"the {len(self.bases):,} traces{with_devices} {how} on the one drive", "--overlap"
            )
        elif devices > 1:
            yield Notice("devices-placed", f"the trace's {devices:,} devices {how} on the one drive", "--overlap")
        elif self.overlaps:
            yield Notice(
                "no-effect", "--overlap changed nothing, since there is only one trace, with one device", "--overlap"
            )


def place(traces: Sequence[TraceInfo], overlap: bool) -> Placement:
    """Each device starts on a whole MiB, as partitions do."""
    bases: list[dict[int, int]] = []
    next_bytes = span_bytes = 0
    for info in traces:
        bases.append({})
        for device in info.devices:
            bases[-1][device.id] = next_bytes
            span_bytes = max(span_bytes, next_bytes + device.end_bytes)
            next_bytes += 0 if overlap else divide_up(device.end_bytes, MIB) * MIB
        if next_bytes > _MAX_TOTAL_BYTES:
            raise InputError(f"{info.trace}: its devices add up to over 4 EiB; check the columns of the trace")
    return Placement(tuple(bases), span_bytes, overlap)
