"""Lab 1: a drive of one die, which fits on a screen."""

from collections.abc import Iterator
from typing import Any

from ssdtwin.labs.questions import MarkingContext, Question, is_list_of_integers, number
from ssdtwin.labs.variants import Setup, teaching_drive
from ssdtwin.simulator.drivers.stepping import ERASED, STALE, Step, SteppedDrive

_SPARE_BLOCKS = 3


class Variant(Setup):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.blocks = self._pick("blocks", (9, 10, 11, 12))
        self.pages_per_block = self._pick("pages", (4, 5, 6))
        self.logical_pages = (self.blocks - _SPARE_BLOCKS) * self.pages_per_block
        self.read_us = self._pick("read", range(40, 101, 10))
        self.program_us = self._pick("program", range(500, 1201, 50))
        self.erase_us = self._pick("erase", range(3000, 6001, 500))
        self.transfer_us = 10
        self.rewrites = self._below("rewrites", self.logical_pages, self._pick("count", range(3, 7)))
        self._workload = self._below("workload", self.logical_pages, 100)
        self.attack_writes = 40

    @property
    def workload(self) -> list[int]:
        """100 logical pages, drawn evenly."""
        return list(self._workload)

    def drive(self, state: str = "filled") -> SteppedDrive:
        """A new drive: `fresh` is empty, and `filled` has every logical page written once, in order."""
        changes = {
            "geometry.channels": 1,
            "geometry.dies": 1,
            "geometry.blocks": self.blocks,
            "geometry.pages": self.pages_per_block,
            # A little under, because the capacity is rounded down.
            "ftl.overprovisioning": _SPARE_BLOCKS / (self.blocks - _SPARE_BLOCKS) - 1e-6,
            "timing.read": f"{self.read_us}us",
            "timing.program": f"{self.program_us}us",
            "timing.erase": f"{self.erase_us}us",
        }
        return SteppedDrive(teaching_drive(changes, state=state))


def _after(setup: Variant, writes: list[int], trims: range = range(0)) -> SteppedDrive:
    drive = setup.drive()
    for page in trims:
        drive.trim(page)
    drive.write_each(writes)
    return drive


def _until_collection(setup: Variant) -> tuple[SteppedDrive, list[Step]]:
    drive, steps = setup.drive(), []
    for page in setup.workload:
        steps.append(drive.write(page))
        if steps[-1].blocks_erased:
            break
    return drive, steps


def _copies_of_spreading(setup: Variant) -> int:
    """When each write goes to the fullest block, none is ever cheap to collect."""
    drive = setup.drive()
    for _ in range(setup.attack_writes):
        full = ([held for held in block if isinstance(held, int)] for block in drive.now.blocks if ERASED not in block)
        drive.write(max(full, key=len)[0])
    return drive.pages_copied


def questions(setup: Variant, _context: MarkingContext) -> Iterator[Question]:
    def attack_fault(pages: Any) -> str | None:
        if not is_list_of_integers(pages) or len(pages) != setup.attack_writes:
            return f"is not a list of {setup.attack_writes} whole numbers"
        if not all(0 <= page < setup.logical_pages for page in pages):
            return f"has a page outside 0 to {setup.logical_pages - 1}"
        copies, wanted = _after(setup, pages).pages_copied, int(0.9 * _copies_of_spreading(setup))
        return f"makes the drive copy {copies} pages, and {wanted} are wanted" if copies < wanted else None

    half = setup.logical_pages // 2
    in_first_half = [page % half for page in setup.workload]
    yield number(
        "write_us",
        lambda: setup.drive("fresh").write(0).latency_us,
        0,
        "The page has to reach the die before it can be programmed.",
    )
    yield number(
        "stale_pages",
        lambda: sum(block.count(STALE) for block in _after(setup, setup.rewrites).now.blocks),
        0,
        "Every rewrite leaves an old copy behind, also when a page is rewritten twice.",
    )
    yield number(
        "cheap_writes",
        lambda: len(_until_collection(setup)[1]) - 1,
        0,
        "Count the erased pages of a filled drive, and remember the block that is kept in reserve.",
    )
    yield number(
        "victim",
        lambda: _until_collection(setup)[0].now.erases.index(1),
        0,
        "Count each block's valid pages just before that write. Blocks are numbered from 0, and the first wins a tie.",
    )
    yield number(
        "slow_write_us",
        lambda: _until_collection(setup)[1][-1].latency_us,
        0,
        "A copy is a read, a transfer out, a transfer in and a program. The erase and the write itself follow.",
    )
    yield number(
        "amplification",
        lambda: _after(setup, setup.workload).write_amplification or 0,
        0.01,
        "Divide all the pages that were programmed, copies and writes together, by the host's writes.",
    )
    yield number(
        "trimmed_amplification",
        lambda: _after(setup, in_first_half, range(half, setup.logical_pages)).write_amplification or 0,
        0.01,
        "Start from a filled drive, and trim every page from `half` on before the first write.",
    )
    yield Question("attack", attack_fault, "The drive picks its emptiest block. What keeps even that one nearly full?")
