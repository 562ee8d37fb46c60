"""Where on the drive each job's region lies.

A job file names files, but a model has only one range of addresses and no file system. So the files are laid side by
side, each starting on a whole MiB, in the order of their first jobs. Jobs that name the same file share its addresses.

A file is as long as the furthest that its jobs' `offset` and `size` reach, or as `filesize` says. A file whose length
is left open, as when no job gives a size, also gets an equal share of the space that is left. Percentages are worked
out last, once each file's length is known.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ssdtwin.common.native import lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import MIB, divide_up, format_size
from ssdtwin.workloads.fio_jobs.block_sizes import block_bytes
from ssdtwin.workloads.fio_jobs.jobs import JobSection
from ssdtwin.workloads.fio_jobs.values import JobOptions, Percent, Setting

_DEVICE = re.compile(r"/dev/(?!shm/)|\\\\\.\\|trtype=")


@dataclass(frozen=True)
class PlacedJob:
    """One of a section's jobs. `volume_bytes` is what its `size` has it transfer in a pass."""

    section: JobSection
    file: str
    start_bytes: int
    region_bytes: int
    volume_bytes: int


@dataclass(frozen=True)
class _FilePart:
    """What a job's options say of its part of a file. A size of 0 is not stated."""

    section: JobSection
    number: int
    file: str
    offset: int | Percent
    increment: int | Percent
    size: int | Percent
    file_bytes: int

    @property
    def is_relative(self) -> bool:
        return isinstance(self.offset, Percent) or isinstance(self.increment, Percent)

    def offset_bytes(self, length_bytes: int) -> int:
        first, step = (
            each if isinstance(each, int) else each.of(length_bytes) for each in (self.offset, self.increment)
        )
        offset_bytes = first + self.number * step
        if not self.is_relative:
            return offset_bytes
        align = self.section.options.last("offset_align")
        align_bytes = block_bytes(align) if align and align.amount() else self.section.least_bytes
        return divide_up(offset_bytes, align_bytes) * align_bytes

    @property
    def needed_bytes(self) -> int:
        """The length that it gives the file, or 0 if it takes the file as it finds it."""
        if self.file_bytes or self.is_relative or not self.size or isinstance(self.size, Percent):
            return self.file_bytes
        return self.offset_bytes(0) + self.size

    def placed(self, base_bytes: int, length_bytes: int) -> PlacedJob:
        options = self.section.options
        length_bytes = self.file_bytes or length_bytes
        offset_bytes = self.offset_bytes(length_bytes)
        region_bytes = volume_bytes = length_bytes - offset_bytes
        at_offset = options.blame(*(["offset_increment"] if self.number else []), "offset", "size")
        if offset_bytes % lib.SECTOR_BYTES:
            raise at_offset.error(f"a job would begin at byte {offset_bytes:,}; make that a multiple of 512")
        if offset_bytes and region_bytes <= 0:
            raise at_offset.error(f"a job would begin past the {format_size(length_bytes)} of its file; lower it")
        if isinstance(self.size, Percent):
            region_bytes = min(self.size.of(length_bytes), region_bytes)
            region_bytes = volume_bytes = region_bytes - region_bytes % self.section.least_bytes
        elif self.size and self.file_bytes:
            volume_bytes = min(self.size, region_bytes)
        elif self.size > region_bytes:
            raise options.blame("size").error(f"reaches past the {format_size(length_bytes)} of its file; lower it")
        elif self.size:
            region_bytes = volume_bytes = self.size
        if (most_bytes := max(max(each.sizes_bytes) for each in self.section.directions.values())) > region_bytes:
            raise options.blame("size", "filesize", "bssplit", "bsrange", "bs").error(
                f"a request of {format_size(most_bytes)} does not fit a region of {format_size(region_bytes)}; "
                "raise the size or lower the block size"
            )
        return PlacedJob(self.section, self.file, base_bytes + offset_bytes, region_bytes, volume_bytes)


def _one_path(setting: Setting) -> str:
    if re.search(r"(?<!\\):", setting.value):
        raise setting.error("several files for one job are not supported; give each a section, or write a colon as \\:")
    return setting.value.replace("\\:", ":")


def _file_name(options: JobOptions, job_name: str, number: int) -> str:
    """Only a name: it tells files apart, and is never looked up."""
    if options.has("filename"):
        name = options.read("filename", _one_path, "")
    else:
        name = options.read("filename_format", _one_path, "$jobname.$jobnum.$filenum")
        name = name.replace("$jobnum", str(number)).replace("$filenum", "0").replace("$jobname", job_name)
    return posixpath.normpath(posixpath.join(options.read("directory", _one_path, ""), name))


def _file_parts(section: JobSection) -> list[_FilePart]:
    options = section.options
    offset, size = (options.amount_or_percent(name) for name in ("offset", "size"))
    increment = options.amount_or_percent("offset_increment") if section.numjobs > 1 else 0
    file_bytes = options.amount("filesize")
    return [
        _FilePart(section, number, _file_name(options, section.name, number), offset, increment, size, file_bytes)
        for number in range(section.numjobs)
    ]


def _is_open_ended(name: str, parts: list[_FilePart]) -> bool:
    """A file is as long as its jobs make it, but a device is as long as it is."""
    unsized = [each for each in parts if not each.needed_bytes]
    return len(unsized) == len(parts) or any(each.is_relative or _DEVICE.match(name) for each in unsized)


def place(sections: Sequence[JobSection], drive_name: str, capacity_bytes: int) -> tuple[list[PlacedJob], list[Notice]]:
    """The jobs in the order of the file, each with its region, and the notices about that."""
    parts = [part for section in sections for part in _file_parts(section)]
    files: dict[str, list[_FilePart]] = {}
    for part in parts:
        files.setdefault(part.file, []).append(part)
    lengths_bytes: dict[str, int] = {}
    taken_bytes = 0
    for name, users in files.items():
        largest = max(users, key=lambda each: each.needed_bytes)
        lengths_bytes[name] = largest.needed_bytes
        taken_bytes = divide_up(taken_bytes, MIB) * MIB + largest.needed_bytes
        if taken_bytes > capacity_bytes:
            remedy = "lower it, or give the jobs one filename to share" if len(lengths_bytes) > 1 else "lower it"
            raise largest.section.options.blame("filesize", "size").error(
                f"brings the files to {format_size(taken_bytes)}, and {drive_name} holds "
                f"{format_size(capacity_bytes)}; {remedy}"
            )
    open_ended = [name for name, users in files.items() if _is_open_ended(name, users)]
    for name in open_ended:
        spare_bytes = (capacity_bytes - divide_up(taken_bytes, MIB) * MIB) // len(open_ended) // MIB * MIB
        lengths_bytes[name] = lengths_bytes[name] + max(spare_bytes, 0) if len(files) > 1 else capacity_bytes
    bases_bytes, end_bytes = {}, 0
    for name, length_bytes in lengths_bytes.items():
        bases_bytes[name] = divide_up(end_bytes, MIB) * MIB
        end_bytes = bases_bytes[name] + length_bytes
    notices = []
    if len(files) > 1:
        shared = f"; the {len(open_ended):,} with no stated size took equal shares of the rest" if open_ended else ""
        notices.append(
            Notice(
                "files-side-by-side",
                f"the jobs name {len(files):,} files, which lie side by side on the one drive{shared}",
            )
        )
    return [part.placed(bases_bytes[part.file], lengths_bytes[part.file]) for part in parts], notices
