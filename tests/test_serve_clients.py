"""Real clients on a served drive. The manual's recipes are run as they are written."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

import ssdtwin
from nbd_client import quick_starts  # noqa: F401
from support import PROGRAM, ROOT, SMALL_CAPACITY_BYTES, tool, unavailable

pytestmark = pytest.mark.uninstrumented

QUICK = {"timing.read": "2us", "timing.program": "10us", "timing.erase": "50us"}


def output_of(program, *arguments, **options):
    done = subprocess.run([tool(program), *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_fio_verifies_mixed_sizes_under_garbage_collection(tmp_path, small):
    job = "name=v ioengine=nbd rw=randwrite bsrange=512-128k iodepth=16 verify=crc32c size=32m offset_increment=32m"
    with ssdtwin.Emulator(small, overrides=QUICK) as emulator:
        options = [*job.split(), "numjobs=2", "loops=2", "fsync=64", f"uri={emulator.uri}", "output-format=json"]
        text = output_of("fio", *(f"--{option}" for option in options), cwd=tmp_path)
    jobs, result = json.loads(text[text.index("{") :])["jobs"], emulator.result
    assert [job["error"] for job in jobs] == [0, 0]
    assert result.bytes_written == sum(job["write"]["io_bytes"] for job in jobs) == 2 * SMALL_CAPACITY_BYTES
    assert result.bytes_read == result.bytes_written
    assert result.flash["blocks_erased"] > 100
    assert result.write_amplification > 1.2


def test_nbdcopy_and_qemu_img_carry_an_image_in_and_out(tmp_path, small):
    image, copy = tmp_path / "image", tmp_path / "copy"
    with image.open("wb") as file:
        for offset in (0, 5_000_001, SMALL_CAPACITY_BYTES - 3_000_000):
            file.seek(offset)
            file.write(random.randbytes(3_000_000))
    with ssdtwin.Emulator(small, overrides=QUICK) as emulator:
        (export,) = json.loads(output_of("nbdinfo", "--json", emulator.uri))["exports"]
        output_of("nbdcopy", "--flush", image, emulator.uri)
        output_of("nbdcopy", emulator.uri, copy)
        assert "identical" in output_of("qemu-img", "compare", "-f", "raw", "-F", "raw", image, emulator.uri)
    assert copy.read_bytes() == image.read_bytes()
    assert export["export-size"] == SMALL_CAPACITY_BYTES
    assert all(export[f"can_{ability}"] for ability in ("flush", "fua", "trim", "zero", "multi_conn"))
    assert (export["is_rotational"], export["block_size_maximum"]) == (False, 2**25)
    assert emulator.result.refused_requests == 0


def run_recipe(heading, folder, *tools):
    page = (ROOT / "docs/emulate.md").read_text()
    recipe = re.search(rf"^### {heading}\n.*?```sh\n(.*?)```", page, re.DOTALL | re.MULTILINE)[1]
    path = os.pathsep.join(str(Path(each).parent) for each in (PROGRAM, *map(tool, tools)))
    return output_of("bash", "-ec", recipe, cwd=folder, env=os.environ | {"PATH": f"{path}:{os.environ['PATH']}"})


def test_the_recipe_for_fio(tmp_path):
    assert "The drive served 4,096 requests" in run_recipe("fio", tmp_path, "fio")


def test_the_recipe_for_qemu(tmp_path):
    output = run_recipe("QEMU", tmp_path, "qemu-io")
    assert output.count("read 65536/65536 bytes") == 2
    assert "verification failed" not in output


def test_the_recipe_for_sqlite(tmp_path):
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        unavailable("FUSE cannot be used here")
    lines = run_recipe("SQLite", tmp_path, "nbdfuse", "sqlite3").splitlines()
    assert {"20000", "ok"} <= set(lines)


def test_one_job_file_runs_on_the_emulator_and_on_the_model(tmp_path, small):
    job = tmp_path / "job.fio"
    job.write_text("[reads]\nioengine=nbd\nuri=${SSDTWIN_URI}\nrw=randread\nsize=1m\n")
    # A busy machine can overestimate the round trip, and requests then overlap in the model.
    served = ssdtwin.serve(small, [tool("fio"), job], round_trip=0)
    job.write_text(job.read_text().replace("${SSDTWIN_URI}", served.uri))
    modelled = ssdtwin.run_job_file(job, small)
    assert served.requests == modelled.requests == 256
    assert served.latency_us.p50 == pytest.approx(modelled.latency_us.p50, rel=0.02)
