"""The C model against the SimPy one, request by request."""

import os
import random

import pytest

import ssdtwin
from ssdtwin.validation.theory.reference_model import BasicDrive, completion_times_ns
from support import record, replayed, with_extra


def random_drive(draw):
    blocks, pages = draw.randint(4, 12), draw.choice([4, 8, 16])
    return BasicDrive(
        channels=draw.randint(1, 3),
        dies_per_channel=draw.randint(1, 3),
        blocks=blocks,
        pages=pages,
        page_bytes=draw.choice([2048, 4096, 8192]),
        host_pages_per_die=draw.randint(blocks * pages // 2, (blocks - 1) * pages - 1),
        read_ns=draw.randint(20_000, 90_000),
        program_ns=draw.randint(200_000, 900_000),
        erase_ns=draw.randint(10**6, 4 * 10**6),
        channel_bytes_per_s=draw.randint(4 * 10**7, 4 * 10**8),
        link_bytes_per_s=draw.randint(10**8, 10**9),
        queue_depth=draw.choice([1, 2, 8, 32]),
    )


def as_overrides(drive):
    geometry = {"channels": drive.channels, "packages": drive.dies_per_channel, "dies": 1, "blocks": drive.blocks}
    return {
        "geometry": geometry | {"pages": drive.pages, "page_size": drive.page_bytes},
        "timing": {key: f"{getattr(drive, f'{key}_ns')}ns" for key in ("read", "program", "erase")},
        "channel.bandwidth": f"{drive.channel_bytes_per_s}B/s",
        "host": {"bandwidth": f"{drive.link_bytes_per_s}B/s", "queue_depth": drive.queue_depth},
        "ftl.overprovisioning": drive.blocks * drive.pages / drive.host_pages_per_die - 1,
    }


def random_requests(draw, drive, capacity_bytes):
    time_ns, write_share, gap_ns = 0, draw.uniform(0.2, 0.8), draw.choice([10**5, 10**6, 10**7])
    for _ in range(600):
        op = "write" if draw.random() < write_share else "read"
        grain = drive.page_bytes if op == "write" else 512
        size_bytes = grain * draw.randint(1, 3 * drive.page_bytes // grain)
        yield time_ns, op, grain * draw.randint(0, (capacity_bytes - size_bytes) // grain), size_bytes
        time_ns += draw.randint(1, gap_ns)


@pytest.mark.parametrize("seed", with_extra(range(int(os.environ.get("SSDTWIN_SEEDS", "30"))), range(60)))
def test_every_request_completes_at_the_same_nanosecond(seed, small, tmp_path):
    draw = random.Random(seed)
    drive = random_drive(draw)
    profile = ssdtwin.load_profile(small, as_overrides(drive))
    requests = list(random_requests(draw, drive, profile.capacity_bytes))
    trace = tmp_path / "trace.bin"
    trace.write_bytes(b"".join(record(time_ns, "D", *rest) for time_ns, *rest in requests))
    result, lines = replayed(tmp_path, trace, profile)
    assert lines.completion_ns.tolist() == completion_times_ns(drive, requests)
    assert result.flash["blocks_erased"] > 0
