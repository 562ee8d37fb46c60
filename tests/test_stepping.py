"""A stepped drive against a model of greedy collection in a few lines, and against `replay`."""

import random

import pytest

import ssdtwin

ONE_DIE = {"geometry.channels": 1, "geometry.dies": 1, "geometry.pages": 4}


def greedy_log(blocks, size, writes):
    """The flash after each write. A log, with one erased block in reserve."""
    flash, free, head = [[] for _ in range(blocks)], list(range(blocks)), None
    for page in writes:
        if head is None or len(flash[head]) == size:
            full = [block for block in range(blocks) if block not in free]
            head = free.pop(0)
            if not free:
                victim = max(full, key=lambda block: flash[block].count("stale"))
                flash[head], flash[victim] = [held for held in flash[victim] if held != "stale"], []
                free.append(victim)
        flash = [["stale" if held == page else held for held in block] for block in flash]
        flash[head].append(page)
        yield tuple((*block, *["erased"] * (size - len(block))) for block in flash)


@pytest.mark.parametrize("seed", range(3))
def test_every_picture_is_that_of_a_greedy_log(seed):
    drive = ssdtwin.SteppedDrive(overrides=ONE_DIE, state="fresh")
    writes = random.Random(seed).choices(range(drive.logical_pages), k=150)
    for page, expected in zip(writes, greedy_log(8, 4, writes), strict=True):
        step = drive.write(page)
        assert drive.now.blocks == expected
        assert step.latency_us == 1010 + 1120 * step.pages_copied + 5000 * step.blocks_erased
    assert sum(drive.now.erases) == drive.blocks_erased > 20


@pytest.mark.parametrize("state", ["filled", "steady"])
def test_several_dies_agree_with_a_replay(state, saved):
    drive = ssdtwin.SteppedDrive(state=state)
    pages = random.Random(0).choices(range(drive.logical_pages), k=100)
    steps = drive.write_each(pages)
    trace = saved("\n".join(["op,offset_bytes,size_bytes", *(f"write,{page * 4096},4096" for page in pages)]))
    result = ssdtwin.replay(trace, "teaching", state=state, iodepth=1)
    assert drive.write_amplification == result.write_amplification > 1
    assert sum(step.latency_us for step in steps) == pytest.approx(result.elapsed_s * 1e6)
    assert sorted(drive.now.places()) == list(range(drive.logical_pages))


def test_a_collection_is_shown_copy_by_copy():
    drive = ssdtwin.SteppedDrive(overrides=ONE_DIE, state="filled")
    drive.write_each([0, 1, 4, 8, 12])
    assert [picture.caption for picture in drive.pictures[-4:]] == [
        "Write page 12, making room: page 2 is copied from block 0 to block 7",
        "Write page 12, making room: page 3 is copied from block 0 to block 7",
        "Write page 12, making room: block 0 is erased",
        "Write page 12: it is in block 7, after garbage collection copied 2 pages and erased block 0",
    ]
    frames = drive.animation().frames
    assert [frame.layout.title.text.replace("<br>", "") for frame in frames] == [
        each.caption for each in drive.pictures
    ]
    assert [row[7] for row in frames[-1].data[0].text] == ["2", "3", "12", ""]
    assert "copied 2 pages and erased 1 block" in drive._repr_html_()


@pytest.mark.parametrize("overrides", [ONE_DIE, None])
def test_a_picture_tells_of_a_collection_just_when_there_was_one(overrides):
    drive = ssdtwin.SteppedDrive(overrides=overrides, state="filled")
    for page in random.Random(1).choices(range(drive.logical_pages), k=60):
        step = drive.write(page)
        assert (f"garbage collection copied {step.pages_copied} page" in drive.now.caption) == bool(step.blocks_erased)
        if step.pages_copied:
            last = step, drive.picture(), drive.now
    step, figure, picture = last
    assert figure.layout.title.text.replace("<br>", "") == picture.caption
    just_programmed = [series.name for series in figure.data[1:]].index("just programmed")
    assert sum(row.count(just_programmed) for row in figure.data[0].z) in (step.pages_copied, step.pages_copied + 1)


def test_reads_and_trims():
    drive = ssdtwin.SteppedDrive(overrides=ONE_DIE, state="filled")
    assert drive.read(5).latency_us == 110
    drive.trim(5)
    assert drive.now.blocks[1] == (4, "stale", 6, 7)
    assert (drive.read(5).latency_us, drive.write_amplification) == (0, None)
    with pytest.raises(ssdtwin.InputError, match="from 0 to 23"):
        drive.write(24)


@pytest.mark.parametrize(
    ("device", "overrides", "message"),
    [
        ("generic-sata", None, "a picture holds up to"),
        ("barracuda-2009", None, "not one flash drive"),
        ("teaching", {"cache.size": "16k"}, "cache.size"),
        ("teaching", {"ftl.mapping": "block"}, "ftl.mapping"),
    ],
)
def test_what_cannot_be_drawn_is_refused(device, overrides, message):
    with pytest.raises(ssdtwin.InputError, match=message):
        ssdtwin.SteppedDrive(device, overrides=overrides)


def test_a_policy_that_fails_closes_the_drive():
    drive = ssdtwin.SteppedDrive(overrides=ONE_DIE | {"ftl.gc": lambda blocks: 1 / 0}, state="filled")
    with pytest.raises(ssdtwin.InputError, match="ZeroDivisionError"):
        drive.write_each(range(24))
    with pytest.raises(ssdtwin.InputError, match="was closed"):
        drive.write(0)
