"""Running one job file on a model and on fio's null engine."""

import json
import subprocess

import pandas as pd

import ssdtwin
from support import tool

_OPS = {"trim": "discard", "sync": "flush", "datasync": "flush"}


def job_file(folder, text):
    """Spaces stand for line ends, and the first section may be left out."""
    path = folder / "job.fio"
    path.write_text(("" if text.startswith("[") else "[job]\n") + text.replace(" ", "\n") + "\n")
    return path


def modelled(folder, text, device="null", **options):
    """The result, and the requests in the order in which they were issued."""
    result = ssdtwin.run_job_file(job_file(folder, text), device, requests=folder / "requests.csv", **options)
    return result, pd.read_csv(folder / "requests.csv").sort_values("request", ignore_index=True)


def fio_output(folder, text):
    path = job_file(folder, "[global] ioengine=null disk_util=0 clocksource=clock_gettime " + text)
    arguments = [tool("fio"), "--output-format=json", "--output=out.json", path]
    subprocess.run(arguments, cwd=folder, check=True, capture_output=True, timeout=60)
    text = (folder / "out.json").read_text()
    return json.loads(text[text.index("{") :])


def fio_requests(folder, cases):
    """For each case's options, what fio logged. One run of fio takes them all, since it is slow to start."""
    output = fio_output(folder, " ".join(f"[j{at}] write_iolog=j{at}.log {case}" for at, case in enumerate(cases)))
    logs = {}
    for at, case in enumerate(cases):
        lines = [line.split() for line in (folder / f"j{at}.log").read_text().splitlines()]
        rows = [
            (_OPS.get(op, op), int(offset), int(size))
            for op, offset, size in (line[-3:] for line in lines if len(line) >= 4 and line[-1].isdigit())
        ]
        logs[case] = pd.DataFrame(rows, columns=["op", "offset_bytes", "size_bytes"]), output["jobs"][at]
    return logs
