"""A scenario of an MQSim workload as a finding and tables."""

from ssdtwin.common.units import format_count
from ssdtwin.rendering.run_tables import (
    detail_tables,
    drive_rows,
    format_iops,
    latency_words,
    metric_text,
    run_headline,
    stream_table,
)
from ssdtwin.rendering.tenant_tables import tenant_tables
from ssdtwin.rendering.text import Summary, TextTable
from ssdtwin.workloads.mqsim.results import FlowResult, ScenarioResult


def named_flows(result: ScenarioResult) -> dict[str, FlowResult]:
    shows_priority = len({each.priority for each in result.tenants}) > 1
    return {f"{each.flow}: {each.load}" + f", {each.priority}" * shows_priority: each for each in result.tenants}


def flow_table(result: ScenarioResult) -> TextTable:
    return stream_table(result, "tenants", "flow", named_flows(result))._replace(title="Flows")


def scenario_summary(result: ScenarioResult) -> Summary:
    finding = "The drive took no time."
    if result.iops is not None:
        finding = f"The drive reached {metric_text(result, 'iops', format_iops)} with {latency_words(result)}."
    workload = f"{result.job_file} (scenario {result.scenario}, {format_count(len(result.tenants), 'flow')})"
    tables = [TextTable("", (), [("Workload", workload), *drive_rows(result)]), flow_table(result)]
    tables += tenant_tables(result, named_flows(result))
    return Summary("MQSim scenario", finding, [*tables, *detail_tables(result)], result.notices, run_headline(result))
