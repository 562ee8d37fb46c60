"""Running one scenario of an MQSim workload, with its flows side by side."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import option_error
from ssdtwin.common.native import Job
from ssdtwin.common.options import Input, Whole
from ssdtwin.common.output import PathLike
from ssdtwin.device_models.drive import Drive
from ssdtwin.device_models.long_run import MOVING_ON, REPEATING, Continuation
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import may_have_gaps
from ssdtwin.device_models.zones import refuse_zoned
from ssdtwin.simulator.drivers.driver import Driver, Stream, StreamRun
from ssdtwin.simulator.options import BlockLoadOptions, ModelDevice
from ssdtwin.simulator.results.namespace_service import service_of
from ssdtwin.simulator.results.perfetto import PerfettoExport
from ssdtwin.simulator.results.placement import handles_in
from ssdtwin.simulator.results.ranges import DriveShare
from ssdtwin.simulator.results.run import ranged_fields, result_fields, stream_fields
from ssdtwin.simulator.targets import check_run_outputs, resolve_model
from ssdtwin.simulator.tenants import AloneRun, Present, Sender, handle_notices, own_handles, with_tenant_figures
from ssdtwin.workloads.mqsim.drive_setup import Setup, set_up
from ssdtwin.workloads.mqsim.flows import MAX_SCENARIOS, Scenario, read_workload, trace_paths
from ssdtwin.workloads.mqsim.placement import regions_of
from ssdtwin.workloads.mqsim.results import FlowResult, ScenarioResult
from ssdtwin.workloads.mqsim.sources import GeneratedSource, Source, TracedSource, check_trace_exists, source_of
from ssdtwin.workloads.replay.preloading import preload_reads_of
from ssdtwin.workloads.synthetic.model_run import OpenAgain, prepare_on_model


@dataclass(frozen=True)
class _Run:
    driver: Driver
    flows: tuple[FlowResult, ...]
    continuation: Continuation


@dataclass(frozen=True)
class _ScenarioLoad:
    path: Path
    scenario: Scenario
    sources: Sequence[Source]
    setup: Setup
    ioengine = None

    def on(self, fit: Profile) -> "_ScenarioLoad":
        return replace(
            self, setup=replace(self.setup, regions=regions_of(self.scenario.flows, fit, None))
        ).with_handles()

    def with_handles(self) -> "_ScenarioLoad":
        """Each flow that writes has a placement handle of its own, as far as the drive has them."""
        demand = [each.writes for each in self.sources], handles_in(self.setup.profile)
        regions = [
            replace(region, handle=handle)
            for region, handle in zip(self.setup.regions, own_handles(*demand), strict=True)
        ]
        notices = (*self.setup.notices, *handle_notices(*demand))
        return replace(self, setup=replace(self.setup, regions=regions, notices=notices))

    def _flow_result(self, number: int, stream: Stream, run: StreamRun) -> FlowResult:
        source, region = self.sources[number], self.setup.regions[number]
        if run.began_ns < 0:
            raise source.flow.settings.error(
                "Stop_Time", "comes before the flow's first request; raise it or Bandwidth"
            )
        return FlowResult(
            **stream_fields(stream.statistics, run.began_ns, run.ended_ns),
            flow=number,
            load=source.words,
            priority=source.flow.priority,
            base_bytes=region.start_bytes,
            size_bytes=region.size_bytes,
        )

    def _continuation(self, flows: Sequence[FlowResult]) -> Continuation:
        writers = [(self.sources[each.flow], each) for each in flows if each.bytes_written]
        generated = [(source, each) for source, each in writers if isinstance(source, GeneratedSource)]
        if len(generated) < len(writers):
            return MOVING_ON if generated else REPEATING
        written_bytes = sum(each.bytes_written for each in flows)
        return Continuation(
            [
                replace(pattern, handles=(self.setup.regions[each.flow].handle,))
                for source, each in generated
                for pattern in source.patterns(self.setup.regions[each.flow], each.bytes_written / written_bytes)
            ]
        )

    def _play(
        self, drive: Drive, requests_descriptor: int, numbers: Sequence[int]
    ) -> tuple[Driver, list[Stream], list[StreamRun]]:
        """Runs the flows of these numbers, on a drive that has the data of them all."""
        placed = list(zip(self.sources, self.setup.regions, strict=True))
        origin_ns = min(each.first_ns for each in self.sources)
        for source, region in placed:
            if isinstance(source, TracedSource) and source.info.reads and may_have_gaps(drive.profile):
                with ExitStack() as stack:
                    preload_reads_of(source.stream(region, drive, origin_ns, stack).source, drive, drive.job)
        driver = Driver(drive, drive.job, requests_descriptor, logs_sources=True)
        drive.job.begin(f"Running scenario {self.scenario.number}")
        with ExitStack() as stack, driver.phases() as run_phase:
            streams = [
                source.stream(region, drive, origin_ns, stack) for source, region in map(placed.__getitem__, numbers)
            ]
            return driver, streams, run_phase(streams)

    def _alone(self, open_again: OpenAgain, present: Present) -> AloneRun:
        with open_again() as drive:
            driver, streams, runs = self._play(drive, -1, numbers := sorted(present))
        served = [
            service_of(each.statistics, run.ended_ns - run.began_ns) for each, run in zip(streams, runs, strict=True)
        ]
        return AloneRun(driver.statistics, dict(zip(numbers, served, strict=True)))

    def with_tenants(self, result: ScenarioResult, alone: bool | None, open_again: OpenAgain) -> ScenarioResult:
        senders = [
            Sender(
                at,
                frozenset([at] if result.namespaces else []),
                frozenset([self.setup.regions[at].handle] if source.writes else []),
                isinstance(source, GeneratedSource) and not source.load.mean_gap_ns,
            )
            for at, source in enumerate(self.sources)
        ]
        return with_tenant_figures(result, "tenants", senders, alone, partial(self._alone, open_again))

    def _run(self, drive: Drive, requests_descriptor: int) -> _Run:
        driver, streams, runs = self._play(drive, requests_descriptor, range(len(self.sources)))
        flows = tuple(map(self._flow_result, range(len(runs)), streams, runs))
        return _Run(driver, flows, self._continuation(flows))

    def trial(self, drive: Drive) -> Continuation:
        return self._run(drive, -1).continuation

    def measure(self, drive: Drive, requests_descriptor: int) -> ScenarioResult:
        done = self._run(drive, requests_descriptor)
        placed = zip(self.sources, self.setup.regions, strict=True)
        of_flows = (
            each for source, region in placed if isinstance(source, TracedSource) for each in source.notices(region)
        )
        notices = tuple(dict.fromkeys((*self.scenario.notices, *self.setup.notices, *of_flows)))
        return ScenarioResult(
            **result_fields(done.driver.statistics, drive, notices=notices, continuation=done.continuation),
            job_file=str(self.path),
            scenario=self.scenario.number,
            tenants=done.flows,
        )

    def ranged_fields(self, drive: Drive) -> Mapping[str, Any]:
        done = self._run(drive, -1)
        return ranged_fields(done.driver.statistics, drive, continuation=done.continuation) | {"tenants": done.flows}

    def drive_share(self, result: ScenarioResult) -> Mapping[str, DriveShare]:
        shares = {f"tenants.{each.flow}": self.sources[each.flow].drive_share(each) for each in result.tenants}
        whole = DriveShare(max(each.elapsed for each in shares.values()), max(each.rates for each in shares.values()))
        return shares | {"": whole}


class ScenarioOptions(BlockLoadOptions):
    """Run one scenario of an MQSim workload file on a modelled drive, with its flows as tenants.

    `scenario` counts from 1, and is needed if the file has several.
    """

    job_file: Annotated[PathLike, Input("file")] = Field(kw_only=False)
    device: ModelDevice = Field(kw_only=False)
    scenario: Annotated[int | None, Whole(1, MAX_SCENARIOS)] = None


def prepare_scenario(
    options: BlockLoadOptions, path: Path, scenario: Scenario, profile: Profile
) -> Prepared[ScenarioResult]:
    refuse_zoned(profile, "MQSim's flows write anywhere")
    for flow in scenario.flows:
        check_trace_exists(flow)
    check_run_outputs(profile, options.outputs, [path, *trace_paths([scenario])])
    # Whether a trace writes is known only once it has been read, but it changes nothing that could be refused.
    export = PerfettoExport(options, set_up(scenario.flows, profile, writes=False).profile)

    def run() -> ScenarioResult:
        job = Job(options.progress)
        sources = job.run(lambda: [source_of(flow, job) for flow in scenario.flows])
        setup = set_up(scenario.flows, profile, any(each.writes for each in sources))
        return prepare_on_model(
            options, setup.profile, export, _ScenarioLoad(path, scenario, sources, setup).with_handles()
        ).run()

    return Prepared(run)


def chosen_scenario(scenarios: Sequence[Scenario], number: int | None, path: Path) -> Scenario:
    if (number or len(scenarios)) > (len(scenarios) if number else 1):
        raise option_error("--scenario", f"{path} has scenarios 1 to {len(scenarios)}; choose one", value=number)
    return scenarios[(number or 1) - 1]


def prepare(options: ScenarioOptions) -> Prepared[ScenarioResult]:
    path = Path(options.job_file)
    scenario = chosen_scenario(read_workload(path), options.scenario, path)
    return prepare_scenario(options, path, scenario, resolve_model(options.device, options.overrides, options.state))


run_scenario = as_function("run_scenario", ScenarioOptions, prepare)
