"""A trace as batches of requests, with the devices and processes that each one introduces."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ssdtwin.common.native import call, ffi, lib
from ssdtwin.traces.reader import TraceDevice, TraceProcess, TraceReader


@dataclass(frozen=True)
class Batch:
    """The next batch reuses the arrays. Processes come in the order of their numbers, starting with the unknown one."""

    requests: Any
    details: Any
    count: int
    new_devices: list[TraceDevice]
    new_processes: list[TraceProcess]


def batches_of(reader: TraceReader, batch_requests: int) -> Iterator[Batch]:
    requests, details = ffi.new("block_request[]", batch_requests), ffi.new("request_detail[]", batch_requests)
    device_ids: set[int] = set()
    process_count = 0
    while count := call(lib.trace_read, reader.pointer, requests, details, batch_requests):
        facts = lib.trace_facts_of(reader.pointer)
        devices, processes = [], []
        if facts.device_count > len(device_ids):
            devices = [device for device in reader.info().devices if device.id not in device_ids]
            device_ids.update(device.id for device in devices)
        if max(facts.process_count, 1) > process_count:
            processes = (reader.processes() or [TraceProcess(0, "")])[process_count:]
            process_count += len(processes)
        yield Batch(requests, details, count, devices, processes)
