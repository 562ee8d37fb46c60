"""fio's sizes, against fio itself."""

import re
import shutil
import subprocess

import pytest

from ssdtwin.common.units import parse_fio_size

# With kb_base=1024, and with kb_base=1000.
SIZES = {
    "4096b": (4096, 4096),
    "0x1b": (27, 27),
    "4k": (4096, 4000),
    "4KB": (4096, 4000),
    "4ki": (4096, 4000),
    "4KiB": (4000, 4096),
    "1mi": (2**20, 10**6),
    "1pib": (10**15, 2**50),
}


@pytest.mark.parametrize("text", SIZES)
def test_a_size_has_the_value_that_fio_gives_it(text):
    for kb_base, size_bytes in zip((1024, 1000), SIZES[text], strict=True):
        assert parse_fio_size(text, kb_base) == size_bytes
        if shutil.which("fio"):
            fio = ["fio", "--debug=parse", "--parse-only", "--name=a", f"--kb_base={kb_base}", f"--size={text}"]
            assert re.findall(r"out=(\d+)", subprocess.check_output(fio, text=True))[-1] == str(size_bytes)


@pytest.mark.parametrize("text", ["4 k", "1.5g", "0x10k", "4ib", "50%", "(2*4)", ""])
def test_what_fio_would_cut_short_or_work_out_is_not_read(text):
    assert parse_fio_size(text) is None
