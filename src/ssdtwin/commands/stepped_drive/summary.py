"""A stepped drive's pages, as a table."""

from ssdtwin.common.units import format_count
from ssdtwin.rendering.text import Summary, TextTable
from ssdtwin.simulator.drivers.stepping import ERASED, STALE, FlashPicture, SteppedDrive

MARKS: dict[int | str, str] = {ERASED: "·", STALE: "×"}


def block_names(picture: FlashPicture) -> list[str]:
    per_die, blocks = picture.blocks_per_die, range(len(picture.blocks))
    return [f"{block}" + f" (die {block // per_die})" * (len(blocks) > per_die) for block in blocks]


def summary(drive: SteppedDrive) -> Summary:
    now = drive.now
    cost = (
        f" After {format_count(drive.host_writes, 'write')}, the drive has copied "
        f"{format_count(drive.pages_copied, 'page')} and erased {format_count(drive.blocks_erased, 'block')}."
    )
    rows = [
        (name, " ".join(MARKS.get(held, str(held)) for held in pages), str(erases))
        for name, pages, erases in zip(block_names(now), now.blocks, now.erases, strict=True)
    ]
    table = TextTable("The flash (× is stale, and · erased)", ("block", "logical pages", "erases"), rows)
    return Summary(f"The pages of {drive.device}", f"{now.caption}.{cost if drive.host_writes else ''}", [table])
