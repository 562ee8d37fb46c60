"""Replay the same traces in ssdtwin and in MQSim, and compare whole-process CPU time and memory.

Both programs get the same configuration: `mqsim-default.xml`, made smaller for the case that collects garbage.
The other cases also run on a drive of the catalogue, with all its mechanisms, which MQSim cannot model.
"""

import argparse
import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from processes import Usage, run_process, run_ssdtwin

import ssdtwin

CONFIGURATION = Path(__file__).with_name("mqsim-default.xml")
CATALOGUE_DRIVE = "samsung-980-pro-1tb"
TARGET_MEMORY_MIB = 250
SECTORS_PER_GIB = 2**21
# A long run averages out a machine's noise, and a short one must be repeated to do the same.
SHORT_RUNS_PER_TURN = 5

# MQSim's preconditioning does not finish here, so it ages a small drive by a run that is then subtracted.
# With two planes, it stops with an internal error once collection starts.
GC_RAW_GIB = 4
GC_AGEING_REQUESTS = 1_200_000
GC_SPARE_SHARE = 0.25
EQUAL_AMPLIFICATION = 0.02


@dataclass(frozen=True)
class Case:
    target_speedup: int
    requests: int
    read_share: float
    gap_ns: int = 20_000
    sectors: int = 8
    region_gib: float = 400
    collects: bool = False
    mqsim_settings: dict[str, object] = field(default_factory=dict)
    recorded: Path | None = None


CASES = {
    "read": Case(30, 3_000_000, 1),
    "mix": Case(30, 3_000_000, 0.7),
    "gc": Case(
        40,
        2_000_000,
        0,
        gap_ns=5_000_000,  # at ten times this rate, MQSim falls seconds behind
        sectors=16,
        region_gib=GC_RAW_GIB * (1 - GC_SPARE_SHARE),
        collects=True,
        mqsim_settings={
            "Plane_No_Per_Die": 1,
            "Block_No_Per_Plane": 128,
            "Overprovisioning_Ratio": GC_SPARE_SHARE,
            "Page_No_Per_Block": 64,
            "GC_Block_Selection_Policy": "GREEDY",
        },
    ),
}


@dataclass(frozen=True)
class Measurement:
    usage: Usage
    requests: int
    mean_latency_us: float
    write_amplification: float | None


def write_repeated(path: Path, recorded: Path, requests: int) -> None:
    ssdtwin.convert_trace(recorded, to="mqsim", out=path)
    lines = [line.split(maxsplit=1) for line in path.read_text().splitlines()]
    period_ns = int(lines[-1][0]) + 1
    with path.open("w") as stream:
        for number in range(requests):
            repeat, place = divmod(number, len(lines))
            print(repeat * period_ns + int(lines[place][0]) + 1, lines[place][1], file=stream)


def write_trace(path: Path, case: Case, requests: int) -> None:
    if case.recorded:
        write_repeated(path, case.recorded, requests)
        return
    draw = random.Random(1)
    places = int(case.region_gib * SECTORS_PER_GIB) // case.sectors
    with path.open("w") as stream:
        stream.writelines(
            f"{number * case.gap_ns} 0 {draw.randrange(places) * case.sectors} {case.sectors} "
            f"{int(draw.random() < case.read_share)}\n"
            for number in range(1, requests + 1)
        )


def measure_replay(trace: Path, options: list[str]) -> Measurement:
    usage, result = run_ssdtwin(["replay", str(trace), *options], trace.parent)
    return Measurement(usage, result["requests"], result["latency_us"]["mean"], result["write_amplification"])


def measure_ssdtwin(trace: Path, spare: float | None) -> Measurement:
    # MQSim does not project a lifetime either.
    options = ["--device=device.xml", "--set=flash.endurance=none"]
    if spare:
        options += ["--state=steady", "--past-capacity=wrap"]
        options += [f"--set=ftl.overprovisioning={spare}", "--set=ftl.reserved_share=0"]
    return measure_replay(trace, options)


def spare_for(amplification: float, trace: Path) -> float:
    """The two collect garbage by different rules, so at equal spare area they would do unequal work."""
    least, most = 0.02, 2.0
    for _ in range(12):
        spare = (least + most) / 2
        ratio = (measure_ssdtwin(trace, spare).write_amplification or 0) / amplification
        if 1 <= ratio <= 1 + EQUAL_AMPLIFICATION:
            return spare
        least, most = (spare, most) if ratio > 1 else (least, spare)
    sys.exit(f"no spare area gives MQSim's write amplification of {amplification:.2f}")


def write_configuration(path: Path, case: Case) -> None:
    device = ElementTree.parse(CONFIGURATION)
    for name, value in case.mqsim_settings.items():
        holder = "Flash_Parameter_Set" if "_No_Per_" in name else "Device_Parameter_Set"
        ElementTree.SubElement(next(device.iter(holder)), name).text = str(value)
    device.write(path)


def write_workload(trace: Path, case: Case) -> None:
    scenarios = ElementTree.Element("MQSim_IO_Scenarios")
    flow = ElementTree.SubElement(ElementTree.SubElement(scenarios, "IO_Scenario"), "IO_Flow_Parameter_Set_Trace_Based")
    for name, text in {
        "Priority_Class": "HIGH",
        "Device_Level_Data_Caching_Mode": "TURNED_OFF",
        "Channel_IDs": "0,1,2,3,4,5,6,7",
        "Chip_IDs": "0,1,2,3",
        "Die_IDs": "0,1",
        "Plane_IDs": "0" if case.collects else "0,1",
        "Initial_Occupancy_Percentage": "70",
        "File_Path": trace.name,
        "Percentage_To_Be_Executed": "100",
        "Relay_Count": "1",
        "Time_Unit": "NANOSECOND",
    }.items():
        ElementTree.SubElement(flow, name).text = text
    ElementTree.ElementTree(scenarios).write(trace.with_name("workload.xml"))


def measure_mqsim(binary: Path, trace: Path, case: Case) -> Measurement:
    write_workload(trace, case)
    usage, output = run_process([str(binary), "-i", "device.xml", "-w", "workload.xml"], trace.parent)
    results = ElementTree.parse(trace.with_name("workload_scenario_1.xml"))
    requests = int(results.findtext(".//Request_Count", "0"))
    if lost := requests - int(output.rpartition("serviced:")[2].split()[0]):
        print(f"  MQSim left {lost} of {requests:,} requests unfinished", file=sys.stderr)
    ftl = next(results.iter("SSDDevice.FTL")).attrib
    moved_pages = float(ftl["Total_GC_Executions"]) * float(ftl["Average_Page_Movement_For_GC"])
    amplification = 1 + moved_pages / requests if case.collects else None
    return Measurement(usage, requests, float(results.findtext(".//Device_Response_Time", "0")), amplification)


def measure_aged_mqsim(binary: Path, folder: Path, case: Case, requests: int) -> Measurement:
    """What a run that goes on for `requests` more adds to the run that ages the drive."""
    runs = []
    for count in (GC_AGEING_REQUESTS, GC_AGEING_REQUESTS + requests):
        write_trace(folder / "ageing.trace", case, count)
        runs.append(measure_mqsim(binary, folder / "ageing.trace", case))
    before, after = runs

    def added(figure: Callable[[Measurement], float]) -> float:
        return (figure(after) * after.requests - figure(before) * before.requests) / requests

    usage = replace(after.usage, cpu_s=after.usage.cpu_s - before.usage.cpu_s)
    return Measurement(
        usage, requests, added(lambda run: run.mean_latency_us), added(lambda run: run.write_amplification or 0)
    )


def report(name: str, runs: list[Measurement], case: Case) -> float:
    speeds = sorted(run.requests / run.usage.cpu_s for run in runs)
    print(
        f"  {name:8} {statistics.median(speeds):10,.0f} requests per CPU second "
        f"({speeds[0]:,.0f} to {speeds[-1]:,.0f}), "
        f"{max(run.usage.peak_mib for run in runs):,.0f} MiB, mean latency {runs[0].mean_latency_us:,.1f} us"
        + (f", write amplification {runs[0].write_amplification:.2f}" if case.collects else "")
    )
    return statistics.median(speeds)


def compare(case: Case, mqsim: Path | None, scale: float, repeats: int) -> bool:
    ours: list[Measurement] = []
    theirs: list[Measurement] = []
    named: list[Measurement] = []
    spare = GC_SPARE_SHARE / (1 - GC_SPARE_SHARE) if case.collects else None
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "requests.trace"
        requests = round(case.requests * scale)
        write_trace(trace, case, requests)
        write_configuration(trace.with_name("device.xml"), case)
        for turn in range(repeats):
            if mqsim and case.collects:
                theirs.append(measure_aged_mqsim(mqsim.resolve(), trace.parent, case, requests))
                spare = spare if turn else spare_for(theirs[0].write_amplification or 1, trace)
            elif mqsim:
                theirs.append(measure_mqsim(mqsim.resolve(), trace, case))
            ours += [measure_ssdtwin(trace, spare) for _ in range(SHORT_RUNS_PER_TURN)]
            if not case.collects:
                options = [f"--device={CATALOGUE_DRIVE}", "--no-ranges"]
                named += [measure_replay(trace, options) for _ in range(SHORT_RUNS_PER_TURN)]
    if named:
        report(f"ssdtwin on {CATALOGUE_DRIVE}", named, case)
    speed = report("ssdtwin", ours, case)
    small_enough = max(run.usage.peak_mib for run in ours) < TARGET_MEMORY_MIB
    if not theirs:
        return small_enough
    speedup = speed / report("MQSim", theirs, case)
    target = f" (target: {case.target_speedup}, in under {TARGET_MEMORY_MIB} MiB)" if case.target_speedup else ""
    print(f"  ssdtwin is {speedup:.1f} times as fast{target}")
    return small_enough and speedup >= case.target_speedup


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mqsim", type=Path, help="the MQSim binary; without it, only ssdtwin is measured")
    parser.add_argument("--case", choices=[*CASES, "trace"], action="append", help="repeatable; by default all")
    parser.add_argument("--trace", type=Path, help="a real trace, for the case `trace`; it is repeated")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of requests")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    cases = CASES | ({"trace": Case(0, 1_400_000, 0, recorded=arguments.trace)} if arguments.trace else {})
    if "trace" in (arguments.case or ()) and not arguments.trace:
        parser.error("the case `trace` needs --trace")
    met = True
    for name in arguments.case or cases:
        print(f"{name}: {round(cases[name].requests * arguments.scale):,} requests", flush=True)
        met &= compare(cases[name], arguments.mqsim, arguments.scale, arguments.repeats)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
